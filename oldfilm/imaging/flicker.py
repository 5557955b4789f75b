"""Exposure flicker: measured between neighbours along their motion, and told apart from fades.

A frame's log gain is a sum of `TERMS` terms: a constant, a quadratic surface, and a slope
with brightness, because film's response to exposure is not linear.
"""

from functools import lru_cache

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.ndimage import gaussian_filter1d

from oldfilm.imaging.colour import luma
from oldfilm.imaging.motion import flow, warp

TERMS = 7
THUMBNAIL_SIDE = 240

VISIBLE = 0.006
"""Flicker below this fraction of the exposure is left alone. Steady footage measures below it."""

_ZIGZAG_OF_UNIT_NOISE = 1.60

_SHOULDER = 0.05
"""Corrections die away over this top part of the range."""

_DRIFT = 0.006
"""How far true exposure, and the error of chaining, typically move from one frame to the next."""


@lru_cache(2)
def _surfaces(height: int, width: int) -> np.ndarray:
    """Legendre polynomials up to degree two, each of unit mean square: `(y, x, 6)`."""
    y, x = np.meshgrid(np.linspace(-1, 1, height), np.linspace(-1, 1, width), indexing="ij")
    curved = (1.25**0.5 * (3 * axis**2 - 1) for axis in (x, y))
    return np.dstack([x * 0 + 1, 3**0.5 * x, 3**0.5 * y, 3 * x * y, *curved]).astype(np.float32)


def _tone(brightness: np.ndarray) -> np.ndarray:
    return 3 * brightness.clip(0, 1) - 1.3


def _texture(frame: np.ndarray) -> np.ndarray:
    """Luma over its surroundings, which flow can follow whatever the exposure."""
    grey = luma(frame).clip(0, 1) + 0.03
    return (0.5 + 0.6 * np.log(grey / cv2.blur(grey, (15, 15)))).clip(0, 1)


def exposure_step(previous: np.ndarray, frame: np.ndarray) -> np.ndarray:
    """The log gain `(TERMS,)` that takes one RGB thumbnail to the next.

    Warping softens one of the two, and that bias would add up along a shot: so measure both ways.
    """
    before, after = _texture(previous), _texture(frame)
    onward = _gain(warp(previous, flow(after, before)), frame)
    return (onward - _gain(warp(frame, flow(before, after)), previous)) / 2


def _gain(aligned: np.ndarray, frame: np.ndarray) -> np.ndarray:
    before, after = (cv2.blur(image, (3, 3))[::4, ::4] for image in (aligned, frame))
    terms = np.dstack([_surfaces(*after.shape[:2]), _tone(luma(before + after) / 2)])
    # Crushed and clipped channels say nothing of exposure, nor does what has left the picture.
    usable = (np.minimum(before, after) > 0.03) & (np.maximum(before, after) < 0.95)
    anywhere = usable.any(2)
    if anywhere.sum() < 4 * TERMS:
        return np.zeros(TERMS)
    before, after = ((image * usable).sum(2)[anywhere] for image in (before, after))
    terms, brightness, ratios = (
        terms[anywhere].astype(float),
        before + after,
        np.log(after / before),
    )
    gain = np.median(ratios) * np.eye(TERMS)[0]
    for _ in range(6):
        residual = (ratios - terms @ gain) * np.sqrt(brightness)
        weights = brightness / (1 + (residual / (2 * np.median(np.abs(residual)) + 1e-4)) ** 2) ** 2
        weighted = terms.T * weights / weights.sum()
        # The ridge keeps the surface flat where only a corner of the picture is usable.
        ridge = np.diag([0] + [0.003] * (TERMS - 1))
        gain = np.linalg.solve(weighted @ terms + ridge, weighted @ ratios)
    return gain


def jitter(series: np.ndarray) -> float:
    """The standard deviation of a series' frame-to-frame noise.

    Only zigzags count, and not the largest, so a fade of any shape or a rare jump measures zero.
    """
    bends = np.diff(series, 2)
    zigzags = np.minimum(np.abs(bends[1:]), np.abs(bends[:-1])) * (bends[1:] * bends[:-1] < 0)
    return float(np.quantile(zigzags, 0.7)) / _ZIGZAG_OF_UNIT_NOISE


def corrections(steps: np.ndarray) -> np.ndarray:
    """The log gains `(frame, TERMS)` that remove flicker, from each frame's `exposure_step`.

    They are exactly zero in a shot without visible flicker, or one too short to tell.
    """
    exposure = steps.cumsum(0)
    if len(steps) < 7 or jitter(exposure[:, 0]) < VISIBLE:
        return np.zeros_like(exposure)
    gains = np.column_stack([_correction(series) for series in exposure.T])
    gains[:, 0] += gains[:, 0].var() / 2  # The mean of the light is above that of its logarithm.
    return gains


def _correction(series: np.ndarray) -> np.ndarray:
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
    for smoother in lines, gaussian_filter1d(series, np.clip(noise / _DRIFT, 1.5, 20)):
        disagreement = gaussian_filter1d(smoother - trend, 1) / (1.25 * noise)
        trend += (smoother - trend) * np.exp(-(disagreement**4))
    return (trend - series).clip(-4 * noise, 4 * noise)


def apply_gain(frame: np.ndarray, gain: np.ndarray) -> np.ndarray:
    """An RGB frame under a log gain `(TERMS,)`. All channels move alike, which keeps the tint."""
    if not gain.any():
        return frame
    gain = gain.astype(np.float32)
    field = cv2.resize(_surfaces(48, 48) @ gain[:-1], frame.shape[1::-1])
    field = np.exp(field + gain[-1] * _tone(luma(frame)))
    # A burnt-out sky did not flicker, and would start to if it were dimmed with the rest.
    dimmest = np.minimum(np.minimum(frame[..., 0], frame[..., 1]), frame[..., 2])
    field = 1 + (field - 1) * ((1 - dimmest) / _SHOULDER).clip(0, 1)
    return frame * cv2.cvtColor(field, cv2.COLOR_GRAY2RGB)
