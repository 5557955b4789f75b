"""The picture area of a reel, from its frames."""

from collections.abc import Sequence

import numpy as np

from oldfilm.imaging.colour import luma
from oldfilm.imaging.overscan.area import PictureArea, Rectangle
from oldfilm.imaging.overscan.borders import blank_margins, find_borders
from oldfilm.imaging.overscan.film import Film, find_film
from oldfilm.imaging.overscan.follow import Follower

SIDE = 768
"""Frames are shrunk to this, which also quiets their grain."""
_SAMPLES = 9
"""How many frames, spread over the reel, are searched."""


def find_picture(frames: Sequence[np.ndarray], width: int, height: int) -> PictureArea:
    """The picture area of a `width` x `height` scan.

    `frames` are all of the reel's, as float32 working RGB `(y, x, 3)` no larger than `SIDE`. Only
    a few are read, unless there is film to follow or a border to confirm.
    """
    whole = Rectangle(0, 0, width, height)
    sample = np.unique((np.arange(_SAMPLES) + 0.5) * len(frames) // _SAMPLES).astype(int).tolist()
    greys = [_grey(frames[number]) for number in sample]
    size = np.array(greys[0].shape[::-1])
    scale = (width, height) / size
    film, margins = find_film(greys), find_borders(greys)
    if film == "unclear":
        return PictureArea(whole, "unclear")
    if isinstance(film, Film):
        sides, positions = _follow(film, frames)
        sides = sides.clip(np.tile(margins[:2], 2), np.tile(size - margins[2:], 2))
        if positions is not None:
            positions[:, :2] *= scale
        return PictureArea(_rectangle(sides, scale), "overscan", positions)

    if margins.any():
        # Every frame of a short reel, and at least two a second of a long one.
        others = range(len(frames) - 1, -1, -min(len(frames) // 250 + 1, 12))
        margins = blank_margins((_grey(frames[n]) for n in others if n not in sample), margins)
    if not margins.any():
        return PictureArea(whole, "none")
    return PictureArea(_rectangle(np.r_[margins[:2], size - margins[2:]], scale), "borders")


def _grey(frame: np.ndarray) -> np.ndarray:
    grey = luma(frame)
    return (grey if np.isfinite(grey).all() else np.nan_to_num(grey)).clip(0, 4)


def _follow(film: Film, frames: Sequence[np.ndarray]) -> tuple[np.ndarray, np.ndarray | None]:
    """The picture's sides at the film's median position, and each frame's position against it."""
    view, size = film.view, film.landmarks.reference.shape[::-1]
    centre = film.sides.clip(0, size * 2).reshape(2, 2).mean(0) - 0.5
    follower = Follower(film.landmarks, centre)
    if follower.usable:
        positions = np.array([follower.locate(view.show(_grey(frame))) for frame in frames])
        if np.isfinite(positions).any():
            median = np.nanmedian(positions, 0)
            sides = film.sides + np.tile(median[:2], 2)
            return view.sides_in_frame(sides), view.positions_in_frame(positions - median)
    return view.sides_in_frame(film.sides), None


def _rectangle(sides: np.ndarray, scale: np.ndarray) -> Rectangle:
    """A shrunk frame's left, top, right and bottom, rounded inwards to the scan's pixels."""
    left, top = np.ceil(sides[:2] * scale - 1e-6).astype(int).tolist()
    right, bottom = np.floor(sides[2:] * scale + 1e-6).astype(int).tolist()
    return Rectangle(left, top, right - left, bottom - top)
