"""Filling the edges that steadying uncovers, from the frames around."""

from collections.abc import Iterable

import cv2
import numpy as np

from oldfilm.imaging.resampling import uncovered
from oldfilm.imaging.shot_frames import ShotFrames

Neighbour = tuple[int, np.ndarray, float]
"""A frame's index, the affine map into it from this one, and its gain to match."""


_WIDEST_MARGIN = 0.04


def gate_margins(mean: np.ndarray) -> np.ndarray:
    """The left, top, right and bottom widths of a shot's mean luma that are the gate's own edge.

    Moved inwards, that dark or bright rim would be a line across the picture.
    """
    margins = []
    for lines in mean.T, mean, mean.T[::-1], mean[::-1]:
        # An edge that runs the whole length is far steeper than any in the picture.
        steps = np.abs(np.diff(lines.mean(1), append=lines[-1].mean()))
        steep = steps[: int(_WIDEST_MARGIN * len(lines))] > 0.002 + 2 * np.quantile(steps, 0.85)
        margins.append(np.flatnonzero(steep).max(initial=-3) + 3)
    return np.array(margins)


def fill_edges(
    frames: ShotFrames,
    index: int,
    inner: np.ndarray,
    transform: np.ndarray,
    neighbours: Iterable[Neighbour],
) -> tuple[np.ndarray, np.ndarray]:
    """The change in RGB that fills what `transform` uncovers of `inner`, and the mask of that.

    An uncovered pixel starts as the frame's own, which it stays if no neighbour shows its place.
    Whole pixels are copied, so they keep their grain.
    """
    mask = uncovered(transform, inner).view(np.uint8) & inner
    change, size = np.zeros((*inner.shape, 3), np.float32), inner.shape[::-1]
    y, x = np.divmod(np.flatnonzero(mask), size[0])
    places = cv2.invertAffineTransform(transform) @ [x, y, np.ones_like(x)]
    for other, into, gain in neighbours:
        there = np.rint(into[:, :2] @ places + into[:, 2:]).astype(int)
        seen = ((there.T >= 0) & (size > there.T)).all(1)
        seen[seen] = inner[*there[::-1, seen]]
        if seen.any():
            fill = gain * frames.pixels(other, *there[::-1, seen])
            change[y[seen], x[seen]] = fill - frames.pixels(index, y[seen], x[seen])
            y, x, places = y[~seen], x[~seen], places[:, ~seen]
    return change, mask * np.uint8(255)
