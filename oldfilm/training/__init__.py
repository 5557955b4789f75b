"""Synthetic damage, and the loop that teaches the network to undo it."""
