"""Measures of a result against its input, which show faults and ignore honest restoration."""

from typing import NamedTuple

import cv2
import numpy as np
from scipy.ndimage import uniform_filter1d

from oldfilm.imaging.colour import luma, shrink, thumbnail, to_rgb
from oldfilm.imaging.picture import Picture

_SIDE = 160
_CENTRE = 128


class FrameStats(NamedTuple):
    """The little of a frame that the measures need."""

    rgb: np.ndarray
    detail: np.ndarray
    """Local contrast, which exposure does not change."""
    centre: np.ndarray
    """Luma from the middle of the frame, at full size."""
    level: float
    contrast: float
    highlight: float
    """How bright the brightest part is, specks and scratches aside."""


def frame_stats(frame: np.ndarray, picture: Picture) -> FrameStats:
    rgb = thumbnail(frame, picture, _SIDE)
    grey = luma(rgb)
    top, left = (max(side - _CENTRE, 0) // 2 for side in frame.shape[:2])
    return FrameStats(
        rgb,
        _detail(grey),
        luma(to_rgb(frame[top : top + _CENTRE, left : left + _CENTRE], picture)),
        float(grey.mean()),
        float(grey.std()),
        float(np.quantile(cv2.medianBlur(grey, 3), 0.995)),
    )


def _detail(grey: np.ndarray) -> np.ndarray:
    surround = cv2.GaussianBlur(grey, (0, 0), 2)
    return (grey - surround) / (np.abs(surround) + 0.1)


def patched(given: FrameStats, result: FrameStats, clear: np.ndarray) -> FrameStats:
    """The input with its defects filled in, or their contrast would spill into the clear parts."""
    gain = (given.rgb[clear].sum() + 1e-3) / (abs(result.rgb[clear].sum()) + 1e-3)
    return given._replace(detail=_detail(np.where(clear, luma(given.rgb), gain * luma(result.rgb))))


def undamaged(defects: np.ndarray) -> np.ndarray:
    """Which pixels of a thumbnail lie clear of a full-size defect mask."""
    return cv2.dilate(shrink(defects, _SIDE), np.ones((3, 3))) == 0


def _apart(a: FrameStats, b: FrameStats, where: np.ndarray) -> float:
    return float(np.abs(a.detail - b.detail)[where].sum() / max(where.sum(), 1))


def is_black(result: FrameStats, given: FrameStats, around: list[FrameStats]) -> bool:
    """Whether a result is black where its input has a lasting picture, not dirt on black leader."""
    lasting = min(given.highlight, max(other.highlight for other in around or [given]))
    return lasting > 0.1 and result.highlight < 0.3 * lasting


def movement(pair: list[FrameStats], clear: np.ndarray) -> float:
    """How much the picture changes between two frames, exposure aside."""
    return _apart(pair[0], pair[1], clear)


def is_frozen(results: np.ndarray, givens: np.ndarray) -> np.ndarray:
    """Which of a shot's results stand still although their inputs move, given each `movement`.

    A transfer's repeats differ by its noise, which is far less than its film frames do.
    """
    return (givens > max(0.004, 0.3 * np.quantile(givens, 0.75))) & (results < 0.02 * givens)


def is_out_of_step(
    result: FrameStats, given: FrameStats, around: list[FrameStats], clear: np.ndarray
) -> bool:
    """Whether a result is much more like a neighbour of its input than like the input."""
    own = _apart(result, given, clear)
    apart = [_apart(given, other, clear) for other in around]
    # A transfer's repeat may take after its original, which it differs from only by noise.
    distinct = (other for other, far in zip(around, apart, strict=True) if far > 0.3 * max(apart))
    return any(own > 2 * _apart(result, other, clear) + 0.002 for other in distinct)


def shift(result: FrameStats, given: FrameStats) -> float:
    """How many pixels the picture has moved, or 0 where no movement explains the difference."""
    a, b = (cv2.GaussianBlur(s.centre, (0, 0), 1) for s in (given, result))
    if min(a.shape) < 16 or min(a.std(), b.std()) < 0.004:
        return 0
    window = cv2.createHanningWindow(a.shape[::-1], cv2.CV_32F)
    offset, _ = cv2.phaseCorrelate(given.centre * window, result.centre * window)
    view = np.column_stack([np.eye(2), offset])
    moved = cv2.warpAffine(a, view, a.shape[::-1], borderMode=cv2.BORDER_REFLECT)

    def residual(candidate: np.ndarray) -> float:
        return float(np.median(np.abs(cv2.Laplacian(b - candidate, -1))))

    return float(np.linalg.norm(offset)) if residual(moved) < 0.5 * residual(a) else 0


def change(result: FrameStats, given: FrameStats, clear: np.ndarray) -> float:
    """The mean difference outside defects, once a gain that flicker could explain is taken out."""
    if not clear.any():
        return 0
    after, before = result.rgb[clear], given.rgb[clear]
    gain = np.clip((after.mean() + 0.01) / (abs(before.mean()) + 0.01), 0.6, 1.6)
    return float(np.abs(after - gain * before).mean())


def flicker(levels: np.ndarray) -> np.ndarray:
    """How much a shot's brightness jumps about, over the nine frames around each."""
    if len(levels) < 3:
        return np.zeros(len(levels))
    jumps = np.pad(np.diff(levels, 2), 1, mode="edge")
    return np.sqrt(uniform_filter1d(jumps**2, 9).clip(0) / 6)
