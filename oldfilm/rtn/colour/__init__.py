"""Colourisation from key frames (section 3.3 of the paper)."""
