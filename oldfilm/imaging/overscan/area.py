"""The picture area of a scan, and what surrounds it."""

from typing import Literal, NamedTuple

import numpy as np

from oldfilm.imaging.picture import Picture


class Rectangle(NamedTuple):
    left: int
    top: int
    width: int
    height: int

    @property
    def slices(self) -> tuple[slice, slice]:
        """Rows and columns."""
        return slice(self.top, self.top + self.height), slice(self.left, self.left + self.width)

    def fills(self, picture: Picture) -> bool:
        return (self.width, self.height) == (picture.width, picture.height)


class PictureArea(NamedTuple):
    rectangle: Rectangle
    """In the scan's pixels, with the film at position zero. All of it if none or unclear."""
    surround: Literal["none", "borders", "overscan", "unclear"]
    positions: np.ndarray | None = None
    """The film's displacement `(frame, 3)` from its median position, in an overscan.

    Each row is x and y in the scan's pixels, and radians from +x towards +y about the rectangle's
    centre. It is NaN where the film was not located.
    """
