"""Hyperspectral cubes in the ENVI format."""
