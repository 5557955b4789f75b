"""Filling the edges that steadying uncovers, from the frames around."""

from collections.abc import Iterable

import cv2
import numpy as np

from oldfilm.imaging.resampling import uncovered
from oldfilm.imaging.shot_frames import ShotFrames

type Neighbour = tuple[int, np.ndarray]
"""A frame's index, and the affine map into it from this one."""


_WIDEST_MARGIN = 0.04
_CELLS = 24
"""Along each side, for matching exposure."""


def gate_margins(mean: np.ndarray) -> np.ndarray:
    """The left, top, right and bottom widths of a shot's mean luma that are the gate's own edge.

    Moved inwards, that dark or bright rim would be a line across the picture.
    """
    margins = []
    for lines in mean.T, mean, mean.T[::-1], mean[::-1]:
        # An edge that runs the whole length is far steeper than any in the picture.
        profile, reach = lines.mean(1), int(_WIDEST_MARGIN * len(lines))
        steps = np.abs(np.diff(profile, append=profile[-1]))
        steep = steps[:reach] > 0.002 + 2 * np.quantile(steps, 0.85)
        is_rim = abs(profile[0] - profile[reach]) > 0.25 * min(profile[0], profile[reach])
        margins.append(np.flatnonzero(steep & is_rim).max(initial=-3) + 3)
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
    left, top, width, height = cv2.boundingRect(inner)
    first, last = np.array([[left], [top]]), np.array([[left + width - 1], [top + height - 1]])
    for other, into in neighbours:
        there = np.rint(into[:, :2] @ places + into[:, 2:]).astype(int)
        if not (seen := ((there >= first) & (there <= last)).all(0)).any():
            continue
        # Flicker is uneven, so exposure is matched on the nearest picture that both frames show.
        near = np.rint(places[:, seen]).astype(int).clip(first, last)
        near_there = (near + there[:, seen] - np.rint(places[:, seen]).astype(int)).clip(
            first, last
        )
        cells = (y[seen] * _CELLS // size[1]) * _CELLS + x[seen] * _CELLS // size[0]
        apart = frames.pixels(index, *near[::-1]) - frames.pixels(other, *near_there[::-1])
        lighter = np.bincount(cells, apart.mean(1))[cells] / np.bincount(cells)[cells]
        fill = frames.pixels(other, *there[::-1, seen]) + lighter[:, None]
        change[y[seen], x[seen]] = fill - frames.pixels(index, y[seen], x[seen])
        y, x, places = y[~seen], x[~seen], places[:, ~seen]
    return change, mask * np.uint8(255)
