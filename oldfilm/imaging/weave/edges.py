"""Filling the edges that steadying uncovers, from the frames around."""

from collections.abc import Iterable

import cv2
import numpy as np

from oldfilm.imaging.resampling import uncovered
from oldfilm.imaging.shot_frames import ShotFrames

Neighbour = tuple[int, np.ndarray, float]
"""A frame's index, the affine map into it from this one, and its gain to match."""


def fill_edges(
    frames: ShotFrames,
    index: int,
    size: tuple[int, int],
    transform: np.ndarray,
    neighbours: Iterable[Neighbour],
) -> tuple[np.ndarray, np.ndarray]:
    """The change in RGB that fills what `transform` uncovers, and the 8-bit mask of that.

    An uncovered pixel starts as the frame's own, which it stays if no neighbour shows its place.
    Whole pixels are copied, so they keep their grain.
    """
    mask, change = uncovered(transform, size), np.zeros((*size[::-1], 3), np.float32)
    y, x = np.divmod(np.flatnonzero(mask), size[0])
    places = cv2.invertAffineTransform(transform) @ [x, y, np.ones_like(x)]
    for other, into, gain in neighbours:
        there = np.rint(into[:, :2] @ places + into[:, 2:]).astype(int)
        seen = ((there.T >= 0) & (size > there.T)).all(1)
        if seen.any():
            fill = gain * frames.pixels(other, *there[::-1, seen])
            change[y[seen], x[seen]] = fill - frames.pixels(index, y[seen], x[seen])
            y, x, places = y[~seen], x[~seen], places[:, ~seen]
    return change, mask.view(np.uint8) * np.uint8(255)
