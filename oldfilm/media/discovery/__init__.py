"""Finding reels, their sidecars and their checksum lists by file name."""
