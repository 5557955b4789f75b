"""Whether a few frames show the film around the picture, and where the picture lies on it."""

from collections.abc import Iterator
from itertools import product
from typing import Literal, NamedTuple

import cv2
import numpy as np

from oldfilm.imaging.overscan.aperture import Aperture, find_aperture
from oldfilm.imaging.overscan.borders import find_borders
from oldfilm.imaging.overscan.follow import Follower, Landmarks, box_edges, motion_matrix
from oldfilm.imaging.overscan.gauges import Strip, find_strips
from oldfilm.imaging.overscan.lines import skew
from oldfilm.imaging.overscan.perforations import find_holes
from oldfilm.imaging.overscan.unperforated import find_unperforated
from oldfilm.imaging.overscan.view import View

_LEAST_SIDE = 100
"""In a smaller frame, a perforation cannot be told from a window."""
_LEAST_CONTRAST = 0.06


class Film(NamedTuple):
    view: View
    sides: np.ndarray
    """The picture's left, top, right and bottom in the view, with the film as in the reference."""
    landmarks: Landmarks


def find_film(greys: list[np.ndarray]) -> Film | Literal["none", "unclear"]:
    """The film in luma frames `(y, x)` from all over a reel."""
    views, few = list(_crops(greys)), greys[:: 1 + len(greys) // 6]
    candidates = [found for view in views for found in _strips(few, view)]
    candidates.sort(key=lambda found: (found[0].signs, found[0].holes[0].width), reverse=True)
    doubt = 0
    for strip, view, reference in candidates[:6]:
        if strip.signs < doubt:
            break
        film = _beside(strip, view, reference, greys)
        if isinstance(film, Film):
            return film
        if film == "unclear":
            doubt = strip.signs
    if doubt:
        return "unclear"
    for view, transposed in product(views, (False, True)):
        view = view._replace(transposed=transposed)
        if seen := find_unperforated(np.array([view.show(grey) for grey in few])):
            reference, aperture = seen
            edges = box_edges(aperture.sides.clip(0), aperture.strengths > 0)
            return Film(view, _inset(aperture, 0, reference.shape), Landmarks(reference, edges))
    return "none"


def _crops(greys: list[np.ndarray]) -> Iterator[View]:
    """The whole frame, and then what lies within any blank surround."""
    rows, columns = greys[0].shape
    if min(rows, columns) < _LEAST_SIDE:
        return
    for left, top, right, bottom in dict.fromkeys(
        [(0, 0, 0, 0), tuple(find_borders(greys, lightest=np.inf).tolist())]
    ):
        view = View((left, top, columns - right, rows - bottom))
        if min(columns - left - right, rows - top - bottom) >= _LEAST_SIDE:
            ranges = [np.quantile(view.show(grey)[::3, ::3], (0.002, 0.998)) for grey in greys]
            dark, bright = np.quantile(ranges, (0.25, 0.75), 0).diagonal().tolist()
            if bright - dark > _LEAST_CONTRAST:
                yield view._replace(tones=(dark, bright))


def _strips(greys: list[np.ndarray], crop: View) -> Iterator[tuple[Strip, View, np.ndarray]]:
    """Every column of holes along any side of any frame."""
    for grey in greys:
        holes = find_holes(crop.show(grey))
        for transposed, mirrored in product((False, True), repeat=2):
            view = crop._replace(transposed=transposed, mirrored=mirrored)
            shown = view.show(grey)
            for strip in find_strips(shown, [view.show_hole(hole) for hole in holes]):
                if strip.signs:
                    yield strip, view, shown


def _beside(
    strip: Strip, view: View, reference: np.ndarray, greys: list[np.ndarray]
) -> Film | Literal["none", "unclear"]:
    """The picture beside a column of holes, if they stay through the reel and are film's."""
    rows, columns = reference.shape
    centre = np.array([columns - 1, rows - 1]) / 2
    outlines = [e for hole in strip.holes + strip.opposite for e in box_edges(hole[:4], [True] * 4)]
    pitch = strip.gauge.pitch * strip.scale if strip.gauge else np.inf
    angle = skew(reference)
    # The holes' places once the frame is turned upright about its centre.
    inner = max(h.right + angle * ((h.top + h.bottom) / 2 - centre[1]) for h in strip.holes)
    strip = strip._replace(phase=strip.phase - angle * (strip.holes[0].right - centre[0]))

    def measure(located: list[tuple[np.ndarray, np.ndarray]]) -> tuple[Aperture | None, Landmarks]:
        upright = [_warp(shown, at + np.r_[0, 0, angle], centre) for shown, at in located]
        aperture = find_aperture(np.array(upright), strip, inner)
        lines = box_edges(aperture.sides, aperture.strengths > 0, True) if aperture else []
        return aperture, Landmarks(reference, outlines + lines, pitch)

    # The reference's own frame lines tell one perforation from the next in the other frames.
    follower = Follower(measure([(reference, np.zeros(3))])[1], centre)
    if not follower.usable:
        return "none"
    located = [(shown, follower.locate(shown)) for shown in map(view.show, greys)]
    located = [(shown, position) for shown, position in located if np.isfinite(position).all()]
    if len(located) < min(len(greys), 2):
        return "none"
    aperture, landmarks = measure(located)
    if aperture is not None and strip.signs + _support(aperture, rows) >= 3.8:
        if len(located) < len(greys) / 3:
            return "unclear"
        return Film(view, _inset(aperture, angle, reference.shape), landmarks)
    # With nothing else to show, a lone hole must be rounded, and where Super 8's is.
    lone = len(strip.holes) == 1
    likely = strip.rounded and abs(strip.phase / rows - 0.5) < 0.15 if lone else strip.signs > 2
    return "unclear" if likely and strip.blank and len(located) >= len(greys) / 2 else "none"


def _support(aperture: Aperture, rows: int) -> float:
    """The signs of film that the picture adds: its frame lines, and its edge beside the holes."""
    near, top, _, bottom = np.minimum(2 * aperture.strengths, 1)
    # A frame line that lies beyond the frame is half a sign.
    beyond = aperture.sides[1] < 0.02 * rows, aperture.sides[3] > 0.98 * rows
    return float(near + max(top, beyond[0] / 2) + max(bottom, beyond[1] / 2))


def _warp(grey: np.ndarray, position: np.ndarray, centre: np.ndarray) -> np.ndarray:
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    matrix = motion_matrix(position, centre)
    return cv2.warpAffine(grey, matrix, grey.shape[::-1], None, flags, cv2.BORDER_REPLICATE)


def _inset(aperture: Aperture, angle: float, shape: tuple[int, ...]) -> np.ndarray:
    """The upright rectangle within a turned picture, clear of the blur of its edges."""
    size = np.array(shape[::-1] * 2)
    sides = aperture.sides.clip(0, size)
    inwards = np.array([1, 1, -1, -1])
    x, y = (sides - size / 2).reshape(2, 2).T
    lean = np.array([-angle * y, angle * x] * 2) * inwards[:, None]
    cut = (sides == 0) | (sides == size)
    return np.where(cut, -inwards * np.inf, sides + inwards * (lean.max(1) + 1.5))
