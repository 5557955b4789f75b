"""The public functions that need no server."""
