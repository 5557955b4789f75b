"""Packaging a validated reel, archiving it, and clearing its work store."""
