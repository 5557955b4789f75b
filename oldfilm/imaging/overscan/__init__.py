"""Finding the picture in a scan that also shows borders, or the film around the picture."""

from oldfilm.imaging.overscan.area import PictureArea, Rectangle
from oldfilm.imaging.overscan.find import SIDE, find_picture

__all__ = ["SIDE", "PictureArea", "Rectangle", "find_picture"]
