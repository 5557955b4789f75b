"""Restore a film scan unattended, check the result, and archive it."""
