"""Taking reels in: the inbox, requests, and the checks made before any work."""
