"""Steadying one shot: the weave in each frame, the transform that undoes it, and its edges."""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from oldfilm.imaging import fields
from oldfilm.imaging.colour import luma, to_rgb
from oldfilm.imaging.lazy import spare_threads
from oldfilm.imaging.resampling import rigid, within
from oldfilm.imaging.shot_frames import ShotFrames
from oldfilm.imaging.threads import in_parallel
from oldfilm.imaging.weave import camera, tracking
from oldfilm.imaging.weave.edges import fill_edges, gate_margins

_NEIGHBOURS = -1, 1, -2, 2
_FARTHEST = 0.15
"""As a share of the frame: a shot that would have to move further cannot be locked off."""


class Steadied(NamedTuple):
    """One frame's correction. Without a transform it keeps its pixels."""

    transform: np.ndarray | None
    change: np.ndarray
    edges: np.ndarray
    notes: tuple[str, ...]
    margins: tuple[int, ...] = (0, 0, 0, 0)


def steady_shot(frames: ShotFrames, *, lock: bool = False) -> Iterator[Steadied]:
    """The correction of each frame. With `lock` the camera's moves go too."""
    length, film, thumbnail = len(frames), frames.film, frames.thumbnail
    size = frames.native(frames.numbers[0]).shape[1::-1]
    origins = np.zeros((length, 2)) if frames.origins is None else frames.origins
    total = np.zeros(thumbnail(0, tracking.SIDE).shape[:2], np.float32)
    scale, threads = np.divide(size, total.shape[::-1]), spare_threads(size[0] * size[1])

    def greys() -> Iterator[np.ndarray]:
        small = in_parallel(lambda index: thumbnail(index, tracking.SIDE), range(length), threads)
        for grey in map(luma, small):
            np.add(total, grey, total)
            yield grey

    starts, path, lost = tracking.track(greys(), origins / scale)
    path[:, :2] *= scale
    weave, notes = _weave(path, None if film is None else film[starts], size, lock)
    if weave.any() and _is_interlaced(frames, origins):
        weave, notes = 0 * weave, ["left unmoved, as it is interlaced and its fields would mix"]
    notes += [f"its movement could not be measured in {lost} frames"] * (lost > 0)
    margins = tuple(np.ceil(gate_margins(total / length) * np.tile(scale, 2)).astype(int).tolist())
    inner = within(margins, size)
    for index in range(length):
        own = int(np.searchsorted(starts, index, "right")) - 1
        if not weave[own].any():
            blank = np.zeros((*size[::-1], 3), np.float32)
            yield Steadied(None, blank, np.zeros(size[::-1], np.uint8), tuple(notes))
            continue
        neighbours = []
        for other in (own + n for n in _NEIGHBOURS if 0 <= own + n < len(starts)):
            x, y, angle = path[other] - path[own] - [*(origins[starts[other]] - origins[index]), 0]
            neighbours.append((starts[other], rigid(x, y, angle, size)))
        x, y, angle = -weave[own]
        transform = rigid(x, y, angle, size)
        yield Steadied(
            transform,
            *fill_edges(frames, index, inner, transform, neighbours),
            tuple(notes),
            margins,
        )


def _is_interlaced(frames: ShotFrames, origins: np.ndarray) -> bool:
    """Whether frames show two moments. A tag cannot tell: tape of film often has whole frames."""

    def columns(index: int) -> np.ndarray:
        some = fields.columns_of(frames.native(frames.numbers[index]))
        odd = int(origins[index, 1]) % 2
        return luma(to_rgb(some, frames.picture))[odd : len(some) - 1 + odd]

    pairs = pairwise(map(columns, [0, *range(len(frames))]))
    return fields.match_fields(np.array([fields.combing(*pair) for pair in pairs])) is not None


def _weave(
    path: np.ndarray, film: np.ndarray | None, size: tuple[int, int], lock: bool
) -> tuple[np.ndarray, list[str]]:
    """The x, y and angle to take out of each film frame, and what to say of how they were found."""
    notes, to_pixels = [], np.array([1, 1, np.hypot(*size) / 4])
    width = max(*size, 640)  # A smaller frame is tracked no more finely.
    if lock:
        if (np.ptp(path[:, :2], axis=0) < 2 * _FARTHEST * np.array(size)).all():
            return camera.about_rest(path * to_pixels, width) / to_pixels, ["locked off"]
        notes.append("the camera moves too far to be locked off")
    if film is not None and np.isfinite(film).all():
        notes.append("registered on the film outside the picture")
        return camera.about_rest(film * to_pixels, width) / to_pixels, notes
    return camera.weave_in(path * to_pixels, width) / to_pixels, notes
