"""The steps from scan to archive, as plain functions that need no server."""
