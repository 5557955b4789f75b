"""Quality control: measuring each layer, judging it, and waivers."""
