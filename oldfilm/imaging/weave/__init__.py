"""Gate weave: measuring it, telling it from the camera's own movement, and covering its edges."""
