"""A way of looking at a scan in which the film runs down, with its perforations at the left."""

from typing import NamedTuple

import numpy as np

from oldfilm.imaging.overscan.perforations import Hole


class View(NamedTuple):
    """Frames are cropped to `box`, have their tones stretched, and are transposed and mirrored."""

    box: tuple[int, int, int, int]
    """Left, top, right and bottom."""
    transposed: bool = False
    mirrored: bool = False
    tones: tuple[float, float] = (0, 1)
    """The tones that become 0 and 1."""

    @property
    def _columns(self) -> int:
        return self.box[2 + self.transposed] - self.box[self.transposed]

    def show(self, grey: np.ndarray) -> np.ndarray:
        (left, top, right, bottom), (dark, bright) = self.box, self.tones
        shown = (grey[top:bottom, left:right] - dark) / (bright - dark)
        shown = shown.T if self.transposed else shown
        return np.ascontiguousarray(shown[:, ::-1] if self.mirrored else shown)

    def show_hole(self, hole: Hole) -> Hole:
        """A hole that was found in the cropped frame."""
        left, top, right, bottom = hole[:4]
        if self.transposed:
            left, top, right, bottom = top, left, bottom, right
        if self.mirrored:
            left, right = self._columns - right, self._columns - left
        return Hole(left, top, right, bottom, hole.tone, hole.rounded)

    def sides_in_frame(self, sides: np.ndarray) -> np.ndarray:
        """Left, top, right and bottom in the frame, and within the box."""
        left, top, right, bottom = sides
        if self.mirrored:
            left, right = self._columns - right, self._columns - left
        if self.transposed:
            left, top, right, bottom = top, left, bottom, right
        first, last = self.box[:2] * 2, self.box[2:] * 2
        return np.clip(np.add(first, (left, top, right, bottom)), first, last)

    def positions_in_frame(self, positions: np.ndarray) -> np.ndarray:
        """Rows of x, y and angle. Each reflection reverses the angle."""
        if self.mirrored:
            positions = positions * (-1, 1, -1)
        return positions[:, [1, 0, 2]] * (1, 1, -1) if self.transposed else positions
