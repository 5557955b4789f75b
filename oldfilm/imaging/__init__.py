"""Colour, motion, cuts and flicker: arrays in, arrays out."""
