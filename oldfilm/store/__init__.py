"""A reel's work store: layers of pixels, records, and the lease that guards them."""
