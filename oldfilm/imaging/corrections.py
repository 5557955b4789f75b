"""A restorer's corrections of finished frames: repairs withheld, forced, or painted elsewhere."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Literal, NamedTuple

import cv2
import numpy as np

from oldfilm.imaging.colour import luma, shrink, to_rgb
from oldfilm.imaging.filling import Holed, fill_holes, grown, spread_into
from oldfilm.imaging.flicker import apply_gain, gain_between
from oldfilm.imaging.grain import missing_grain
from oldfilm.imaging.shot_frames import ShotFrames

REACH = 6
"""The frames on each side that a fill may draw on."""
_MARGIN, _FLOW_SIDE = 48, 320
"""The least picture around a region from which its motion is measured, and the size for that."""
_SAMPLES = 40_000


class Mark(NamedTuple):
    """One correction of one frame."""

    action: Literal["keep", "repair", "replace"]
    mask: np.ndarray  # y, x: bool
    rgb: np.ndarray | None = None  # y, x, 3: the retouched frame


class Restoration(NamedTuple):
    """A frame on its way into restoration and out, as RGB, and the mask of what was repaired."""

    given: np.ndarray
    restored: np.ndarray
    defects: np.ndarray


@dataclass(frozen=True, kw_only=True)
class MarkedFrames(ShotFrames):
    """A shot's whole, finished frames. Both functions take a frame's number in the reel."""

    marks: Callable[[int], Sequence[Mark]]
    restoration: Callable[[int], Restoration | None]


def corrected(frames: MarkedFrames, index: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A frame's change under its marks, in their order, and masks of what is kept and replaced."""
    number, frame = frames.numbers[index], frames[index]
    result, (kept, replaced) = frame.copy(), np.zeros((2, *frame.shape[:2]), bool)
    unrepaired = cache(lambda: _unrepaired(frame, frames.restoration(number)))
    for action, mask, rgb in frames.marks(number):
        if not mask.any():
            continue
        if action == "keep":
            result[mask], kept[mask] = (each[mask] for each in unrepaired())
        elif action == "repair":
            result[mask] = _fill(frames, index, result, unrepaired()[0], mask)
        elif rgb is not None:
            result[mask] = rgb[mask]
        replaced[mask] = action != "keep"
    return result - frame, kept & ~replaced, replaced


def _unrepaired(frame: np.ndarray, made: Restoration | None) -> tuple[np.ndarray, np.ndarray]:
    """A finished frame as it would be with deflickering and colour but no repair, and where."""
    if made is None:
        return frame, np.zeros(frame.shape[:2], bool)
    given, restored, defects = made
    steady = apply_gain(given, gain_between(given, restored, ~grown(defects, 2)))
    difference = luma(cv2.absdiff(steady, restored))
    # Enhancing changes every pixel a little. What it changed far more, it took for damage.
    where = grown(defects | (difference > 6 * np.median(difference[::5, ::5]) + 1e-6), 1)
    colour, result = _colour_map(restored, frame), frame.copy()
    result[where] += colour(steady[where]) - colour(restored[where])
    return result, where


def _colour_map(before: np.ndarray, after: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    """What later stages did to a frame's colours, as a quadratic map of pixels `(n, 3)`."""

    def terms(rgb: np.ndarray) -> np.ndarray:
        inside = rgb.clip(0, 1)
        return np.column_stack([np.ones(len(rgb)), rgb, inside**2, inside * inside[:, [1, 2, 0]]])

    stride = max(round((before[..., 0].size / _SAMPLES) ** 0.5), 1)
    start, end = (frame[::stride, ::stride].reshape(-1, 3) for frame in (before, after))
    known = terms(start)
    # The ridge leaves alone the colours that the frame has none of.
    ridge = 1e-5 * len(known) * np.eye(known.shape[1])
    weights = np.linalg.solve(known.T @ known + ridge, known.T @ (end - start))
    return lambda rgb: rgb + (terms(rgb) @ weights).astype(np.float32)


def _fill(
    frames: MarkedFrames, index: int, frame: np.ndarray, unrepaired: np.ndarray, mask: np.ndarray
) -> np.ndarray:
    """The pixels `(n, 3)` under a mask: from other frames, or else from around it, with grain."""
    left, top, width, height = cv2.boundingRect(mask.view(np.uint8))
    margin = max(_MARGIN, min(width, height), frame.shape[1] // 16)
    box = np.s_[
        max(top - margin, 0) : top + height + margin, max(left - margin, 0) : left + width + margin
    ]
    own, hole = frame[box].copy(), mask[box].copy()
    around = grown(hole, margin // 4) & ~hole

    def holed(picture: np.ndarray, holes: np.ndarray) -> Holed:
        return Holed(picture, grown(shrink(holes.astype(np.float32), _FLOW_SIDE) > 0, 1))

    @cache
    def matched(other: int) -> np.ndarray:
        """The same part of another frame, at this one's exposure."""
        picture = to_rgb(frames.native(frames.numbers[other])[box], frames.picture)
        levels = [abs(each[around].mean()) + 0.02 if around.any() else 1 for each in (own, picture)]
        return picture * np.float32(levels[0] / levels[1])

    beside = [luma(matched(n)) for n in (index - 1, index + 1) if 0 <= n < len(frames)]
    has_mark = around.any() and _lasting(luma(unrepaired[box]), beside, hole, around)

    def references(step: int) -> Iterator[Holed]:
        for other in range(index + step, index + step * (REACH + 1), step):
            if not 0 <= other < len(frames):
                return
            holes = hole & bool(has_mark and has_mark(luma(matched(other))))
            for mark in frames.marks(frames.numbers[other]):
                holes |= mark.mask[box] & (mark.action == "repair")
            yield holed(matched(other), holes)

    fill = fill_holes(holed(own, hole), references(-1), references(1))
    known = ~hole
    found = fill.known & hole[fill.box]
    own[fill.box][found], known[fill.box][found] = fill.picture[found], True
    if not known.any():
        return frame[mask]
    pixels, grey = spread_into(own, known)[hole], luma(frame)
    grey[mask] = luma(pixels[None])[0]
    (y, x), grain_size = np.nonzero(mask), min(5 + 2 * (frame.shape[1] // 1000), 11)
    return pixels + missing_grain(grey, y, x, grain_size)[:, None]


def _lasting(
    own: np.ndarray, beside: Sequence[np.ndarray], hole: np.ndarray, around: np.ndarray
) -> Callable[[np.ndarray], bool]:
    """A test of whether a luma has the mark that `own` has in a hole, as with a hair in the gate.

    Still picture is in other frames too. So the mark must stand out from what is `around` it, and
    the more so if something in the hole sets this frame apart from those `beside` it.
    """

    def residual(grey: np.ndarray) -> np.ndarray:
        return (grey - spread_into(grey[..., None], ~hole)[..., 0])[hole]

    mark = residual(own)
    plainest = np.abs(mark) >= np.quantile(np.abs(mark), 0.9)
    detail = np.abs(own - cv2.blur(own, (5, 5)))
    aparts = (np.abs(cv2.blur(own - other, (3, 3))) for other in beside)
    passes = all(a[hole].max() > 1.5 * np.quantile(a[around], 0.995) + 0.02 for a in aparts)
    if np.quantile(detail[hole], 0.97) <= (2.5 if passes else 1.4) * np.quantile(
        detail[around], 0.98
    ):
        return lambda other: False
    least = 0.6 * mark[plainest] @ mark[plainest]
    return lambda other: bool(mark[plainest] @ residual(other)[plainest] > least)
