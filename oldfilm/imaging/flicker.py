"""Exposure flicker: measured between neighbours along their motion, and told apart from fades.

A frame's log gain `(3, TERMS)` is, for each colour, a sum of terms: a constant, smooth surfaces,
and two curves over brightness, because film's response to exposure is not linear.
"""

from functools import lru_cache, reduce

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.ndimage import gaussian_filter1d

from oldfilm.imaging.colour import is_neutral, luma
from oldfilm.imaging.motion import flow, warp

_DEGREE = 5
_SURFACES = (_DEGREE + 1) * (_DEGREE + 2) // 2
TERMS = _SURFACES + 2
THUMBNAIL_SIDE = 240

VISIBLE = 0.005
"""Flicker below this fraction of the exposure is left alone. Steady footage measures below it."""

_ZIGZAG_OF_UNIT_NOISE = 1.60
_RIDGE = 0.003

_SHOULDER = 0.05
"""Corrections die away over this top part of the range."""

_DRIFT = 0.01
"""How far true exposure, and the error of chaining, typically move from one frame to the next."""
_SLOW_DRIFT = 0.003
"""The same for colour, and for the unevenness of exposure."""

_CACHED_PIXELS = 32_000
"""So many at a time stay in the processor's cache."""

_OPPONENT = np.array([[1 / 3, 1 / 3, 1 / 3], [0.5, 0, -0.5], [-0.3, 0.6, -0.3]])
"""Brightness and two differences of colour, from red, green and blue."""


@lru_cache(4)
def _surfaces(height: int, width: int) -> np.ndarray:
    """Cosines across and down, smoothest first, each of unit mean square: `(y, x, _SURFACES)`."""
    down, across = (
        np.cos(np.pi * np.outer(np.arange(_DEGREE + 1), (np.arange(side) + 0.5) / side))
        for side in (height, width)
    )
    orders = [(k, degree - k) for degree in range(_DEGREE + 1) for k in range(degree + 1)]
    surfaces = np.dstack([np.outer(down[y], across[x]) for y, x in orders])
    return (surfaces / np.sqrt(np.square(surfaces).mean((0, 1)))).astype(np.float32)


def _tones(brightness: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A slope, and a curve that lifts the shadows as fog does."""
    brightness = brightness.clip(0, 1)
    return 3 * brightness - 1.3, 0.6 / (brightness + 0.12) + 1.9 * brightness - 2.15


def _texture(frame: np.ndarray) -> np.ndarray:
    """Luma over its surroundings, which flow can follow whatever the exposure."""
    grey = luma(frame).clip(0, 1) + 0.03
    return (0.5 + 0.6 * np.log(grey / cv2.blur(grey, (15, 15)))).clip(0, 1)


def exposure_step(previous: np.ndarray, frame: np.ndarray) -> np.ndarray:
    """The log gains `(4, TERMS)` that take one RGB thumbnail to the next: of all colours, and each.

    Warping softens one of the two, and that bias would add up along a shot: so measure both ways.
    """
    first, second = _texture(previous), _texture(frame)
    pairs = (
        (warp(previous, flow(second, first)), frame),
        (previous, warp(frame, flow(first, second))),
    )
    before, after = (
        np.concatenate([cv2.blur(pair[k], (3, 3))[1::4, 1::4].reshape(-1, 3) for pair in pairs])
        for k in (0, 1)
    )
    places = _surfaces(*first[1::4, 1::4].shape).reshape(-1, _SURFACES)
    terms = np.column_stack([np.tile(places, (2, 1)), *_tones((before + after).mean(1) / 2)])
    # Crushed and clipped channels say nothing of exposure, nor does what has left the picture.
    usable = (np.minimum(before, after) > 0.03) & (np.maximum(before, after) < 0.95)
    before, after = before * usable, after * usable
    common = _fit(terms, before.sum(1), after.sum(1), None)
    if is_neutral(frame):
        return np.stack([common] * 4)
    return np.stack(
        [
            common,
            *(
                _fit(terms[::2], *pair, common)
                for pair in zip(before[::2].T, after[::2].T, strict=True)
            ),
        ]
    )


def gain_between(before: np.ndarray, after: np.ndarray, usable: np.ndarray) -> np.ndarray:
    """The log gain `(3, TERMS)` that took an RGB frame to `after`, from its `usable` pixels."""
    stride = max(round((usable.size / 30_000) ** 0.5), 1)
    grid = np.s_[stride // 2 :: stride, stride // 2 :: stride]
    first, second = (np.ascontiguousarray(frame[grid]) for frame in (before, after))
    chosen = usable[grid] & (np.minimum(first, second).min(-1) > 0.03)
    chosen &= np.maximum(first, second).min(-1) < 1 - _SHOULDER
    tones = (tone[chosen] for tone in _tones(luma(first)))
    terms = np.column_stack([_surfaces(*chosen.shape)[chosen], *tones])
    pairs = zip(first[chosen].T, second[chosen].T, strict=True)
    return np.stack([_fit(terms, *pair, None) for pair in pairs])


def _fit(
    terms: np.ndarray, before: np.ndarray, after: np.ndarray, prior: np.ndarray | None
) -> np.ndarray:
    """The log gain `(TERMS,)` between two lists of brightnesses, by robust least squares."""
    usable = before > 0
    gain = np.zeros(TERMS, np.float32) if prior is None else prior.copy()
    if usable.sum() < 4 * TERMS:
        return gain
    terms, brightness = terms[usable], (before + after)[usable]
    ratios = np.log(after[usable] / before[usable]) - terms @ gain
    trim = np.median(ratios) * np.eye(TERMS, dtype=np.float32)[0]
    # The ridge keeps the surface flat where only a corner of the picture is usable.
    ridge = np.diag(np.array([0] + [_RIDGE] * (TERMS - 1), np.float32))
    for _ in range(5 if prior is None else 3):
        residual = np.abs(ratios - terms @ trim) * np.sqrt(brightness)
        weights = brightness / (1 + (residual / (2 * np.median(residual[::3]) + 1e-4)) ** 2) ** 2
        weighted = terms.T * (weights / weights.sum())
        trim = np.linalg.solve(weighted @ terms + ridge, weighted @ ratios)
    return gain + trim


def jitter(series: np.ndarray) -> float:
    """The standard deviation of a series' frame-to-frame noise.

    Only zigzags count, and not the largest, so a fade of any shape or a rare jump measures zero.
    """
    bends = np.diff(series, 2)
    zigzags = np.minimum(np.abs(bends[1:]), np.abs(bends[:-1])) * (bends[1:] * bends[:-1] < 0)
    return float(np.quantile(zigzags, 0.7)) / _ZIGZAG_OF_UNIT_NOISE


def corrections(steps: np.ndarray, visible: float = VISIBLE) -> np.ndarray:
    """The log gains `(frame, 3, TERMS)` that remove flicker, from each frame's `exposure_step`.

    They are exactly zero in a shot without `visible` flicker, or one too short to tell. They are
    the same for each colour unless the colours flicker apart.
    """
    exposure, gains = steps.cumsum(0, dtype=float), np.zeros((len(steps), 3, TERMS))
    if len(steps) < 7:
        return gains
    opponent = _OPPONENT @ exposure[:, 1:]
    parts = [(exposure[:, 0], np.ones(3), _DRIFT)]
    if _flickers(opponent[:, 1], visible) or _flickers(opponent[:, 2], visible):
        drifts = _DRIFT, _SLOW_DRIFT, _SLOW_DRIFT
        parts = list(zip(opponent.swapaxes(0, 1), np.linalg.inv(_OPPONENT).T, drifts, strict=True))
    elif not _flickers(exposure[:, 0], visible):
        return gains
    for terms, colours, drift in parts:
        each = np.column_stack([*map(_correction, terms.T, [drift] + [_SLOW_DRIFT] * (TERMS - 1))])
        gains += colours[:, None] * each[:, None]
    gains[..., 0] += gains[..., 0].var(0) / 2  # The mean of light is above that of its logarithm.
    return gains


def _flickers(exposure: np.ndarray, visible: float) -> bool:
    """Whether the broadest terms of an exposure `(frame, TERMS)` together jitter visibly."""
    level, *uneven = map(jitter, exposure.T[:6])
    # Water and dirt make the uneven terms jitter a little in steady film too.
    return bool(np.hypot(level, np.linalg.norm(uneven) / 2) >= visible)


def _correction(series: np.ndarray, drift: float) -> np.ndarray:
    """Pull a series to the smoothest trend that does not stray from what it really does.

    A running median follows a lamp switched on, a local line follows a fade, and a wide mean
    removes the most flicker. Each gives way to the next only where the two agree.
    """
    noise = max(jitter(series), 0.6 * float(np.median(np.abs(np.diff(series, 2)))), 1e-6)
    radius = min((len(series) - 1) // 2, 6)
    windows = sliding_window_view(series, 2 * radius + 1)
    # Fades are straight in light, not in its logarithm. The ends lie on the last whole line.
    light, offsets = np.exp(windows - windows[:, :1]), np.arange(-radius, radius + 1)
    fitted = light.mean(1, keepdims=True) + np.outer(light @ offsets / (offsets @ offsets), offsets)
    fitted = np.log(fitted.clip(1e-3)) + windows[:, :1]
    head, tail = fitted[0, :radius], fitted[-1, radius + 1 :]
    trend = np.concatenate([head, np.median(windows, axis=1), tail])
    lines = np.concatenate([head, fitted[:, radius], tail])
    for smoother in lines, gaussian_filter1d(series, np.clip(noise / drift, 3, 20)):
        disagreement = gaussian_filter1d(smoother - trend, 1) / (1.25 * noise)
        trend += (smoother - trend) * np.exp(-(disagreement**4))
    most = 4 * noise + min(4 * noise, 0.02)  # Slight flicker has outliers, and they matter most.
    return (trend - series).clip(-most, most)


def apply_gain(frame: np.ndarray, gain: np.ndarray) -> np.ndarray:
    """An RGB frame under a log gain `(3, TERMS)`. Where its rows are alike, the tint is kept."""
    if not gain.any():
        return frame
    gain = gain.astype(np.float32)[: 3 if np.ptp(gain, axis=0).any() else 1]
    surfaces = [cv2.resize(_surfaces(48, 48) @ g[:_SURFACES], frame.shape[1::-1]) for g in gain]
    result, step = np.empty(frame.shape, np.float32), max(_CACHED_PIXELS // frame.shape[1], 1)
    for rows in (slice(top, top + step) for top in range(0, len(frame), step)):
        slope, lift = _tones(luma(frame[rows]))
        # A burnt-out sky did not flicker, and would start to if it were dimmed with the rest.
        share = ((1 - reduce(cv2.min, cv2.split(frame[rows]))) / _SHOULDER).clip(0, 1)
        factors = [
            1 + share * (cv2.exp(surface[rows] + cv2.addWeighted(slope, a, lift, b, 0)) - 1)
            for surface, (a, b) in zip(surfaces, gain[:, _SURFACES:].tolist(), strict=True)
        ]
        np.multiply(frame[rows], cv2.merge(factors * (3 // len(factors))), result[rows])
    return result
