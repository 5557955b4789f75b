"""The camera's own path, within a measured one that also has weave.

A camera holds still, moves steadily, or speeds up evenly, so its path's first three differences
are mostly zero (Grundmann et al., 2011). Their penalty here is logarithmic and not L1, so that a
real move, once it is plain, is not bent towards stillness.
"""

import numpy as np
from scipy.linalg import solveh_banded
from scipy.ndimage import median_filter

_DIFFERENCES = (-1, 1), (1, -2, 1), (-1, 3, -3, 1)
_PENALTIES = 0.5, 1.5, 2.0
_AT_FIRST = 0.0, 30.0, 300.0
_KNEES = 0.02, 0.01, 0.005
"""As shares of the weave: differences above these cost little more for being larger."""

_STEADY = 1.2e-4
"""As a share of the width: less jitter than this cannot be told from the error in measuring it."""
_VISIBLE, _WIDEST_SWAY = 8e-4, 6e-3


def trend(path: np.ndarray, weave: float) -> np.ndarray:
    """The camera's path `(frame, axis)`, given the weave's spread. A splice's jump is ignored."""
    measured, length = path / weave, len(path)
    trust, weights = (
        np.ones(length),
        [np.full(max(length - n, 0), w) for n, w in enumerate(_AT_FIRST, 1)],
    )
    for turn in range(40):
        bands = np.zeros((4, length))
        bands[0] = trust
        for taps, weight in zip(_DIFFERENCES, weights, strict=True):
            for one, other in zip(*np.triu_indices(len(taps)), strict=True):
                bands[other - one, one : one + len(weight)] += taps[one] * taps[other] * weight
        smooth = solveh_banded(bands[:length], trust[:, None] * measured, lower=True)
        brief = measured - smooth - median_filter(measured - smooth, (7, 1), mode="mirror")
        trust = 1 / (1 + np.square(np.square(brief).mean(1) / 9))
        if turn > 1:  # The first turns are plain smoothing, which finds the splices.
            sizes = (np.linalg.norm(np.diff(smooth, n, axis=0), axis=1) for n in (1, 2, 3))
            weights = [
                penalty / ((size + knee) * (size + knee / 100))
                for size, penalty, knee in zip(sizes, _PENALTIES, _KNEES, strict=True)
            ]
    return smooth * weave


def jitter(path: np.ndarray) -> float:
    """The spread of what changes from frame to frame, in each axis of a path `(frame, axis)`."""
    gain = np.linalg.norm(_DIFFERENCES[2])
    spreads = np.median(np.abs(np.diff(path, 3, axis=0)), 0) / (0.6745 * gain)
    return float(np.sqrt(np.square(spreads).mean()))


def about_rest(path: np.ndarray, width: float) -> np.ndarray:
    """A path `(frame, axis)` in pixels, less its median. It is zero where nothing moves visibly."""
    away = path - np.median(path, 0)
    if np.median(np.abs(away), 0).max() > 2 * _STEADY * width:
        return away
    return away * (np.abs(away).max(1, keepdims=True) > _VISIBLE * width)


def weave_in(path: np.ndarray, width: float) -> np.ndarray:
    """The weave in a path `(frame, 3)` of x, y and angle, all as pixels. Steady film has none."""
    if len(path) < 4:
        return np.zeros_like(path)
    parts, slow = (path[:, :2], path[:, 2:]), _slow_weave(path, width)
    if slow or max(map(jitter, parts)) > _STEADY * width:
        spreads = (max(1.3 * jitter(part), 2 * slow, _VISIBLE * width) for part in parts)
        return path - np.hstack(list(map(trend, parts, spreads)))
    # The film is steady but for any splice, whose frames jump away and come back.
    steps = np.diff(path, axis=0)
    jolts = steps - median_filter(steps, (9, 1), mode="nearest")
    jumps = np.vstack([0 * path[0], np.cumsum(jolts * (np.abs(jolts) > _VISIBLE * width), 0)])
    jumps -= median_filter(jumps, (9, 1), mode="mirror")
    return jumps * (np.abs(jumps).max(1, keepdims=True) > _VISIBLE * width)


def _slow_weave(path: np.ndarray, width: float) -> float:
    """The spread of a small sway to and fro about an even move, or 0 if there is none."""
    basis = np.vander(np.linspace(-1, 1, len(path)), 3)
    sway = max((path - basis @ np.linalg.lstsq(basis, path)[0]).T, key=np.std)
    swings = np.count_nonzero(np.diff(sway[np.abs(sway) > sway.std() / 2] > 0))
    small = _VISIBLE * width < sway.std() and np.abs(sway).max() < _WIDEST_SWAY * width
    return float(sway.std()) if small and swings > 4 else 0
