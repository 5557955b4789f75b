"""What is known about one reel: its plan, its timeline and its state."""
