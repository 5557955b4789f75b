"""The records that oldfilm reads and writes, and the expectations that a reel must meet."""
