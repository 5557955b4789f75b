"""Damage that is large, or lasts a few frames: blotches, lost emulsion and splices.

Frames are float32 RGB thumbnails `(y, x, 3)` in 0-1, about a quarter as wide as standard video.
"""

import cv2
import numpy as np
from numpy.random import Generator

from oldfilm.training.contaminants import dirt_tone
from oldfilm.training.defects import blot, clouds, log_uniform

_DRAWN = 64
"""Pixels across a shape, before it is scaled into place."""


def add_large_marks(rng: Generator, frames: list[np.ndarray], count: int) -> np.ndarray:
    """Draw `count` marks on square frames, and return their opacity `(frame, y, x)`."""
    side = len(frames[0])
    opacity = np.zeros((len(frames), side, side), np.float32)
    for _ in range(count):
        spliced = rng.random() < 0.17
        alpha, tone = (_splice if spliced else _blotch)(rng, side), dirt_tone(rng, 0.5)
        if rng.random() < 0.3:  # The dyes, or the dirt, are not even.
            tone = (tone + log_uniform(rng, 0.01, 0.08) * clouds(rng, side, 0.9)[..., None]).clip(
                0, 1
            )
        layers = [(alpha, tone)]
        if not spliced and rng.random() < 0.2:  # What was torn away lies heaped around the hole.
            rim = cv2.GaussianBlur(alpha, (0, 0), rng.uniform(0.7, 2.5))
            rim = (rim * (2 + 3 * clouds(rng, side, 1.1)) - 0.2).clip(0, 1)
            layers.insert(0, (rim, 1 - tone))
        life = rng.choice([1, 2, 3], p=[0.5, 0.27, 0.23])
        start, drift = rng.integers(1 - life, len(frames)), log_uniform(rng, 0.05, 1.5)
        for step in range(max(start, 0), min(start + life, len(frames))):
            pose = np.column_stack([np.eye(2), rng.normal(0, drift, 2)])
            fade = rng.uniform(0.4, 1) if life > 1 and rng.random() < 0.2 else 1
            for shape, colour in layers:
                moved = cv2.warpAffine(shape, pose, (side, side), borderMode=cv2.BORDER_REPLICATE)
                moved = moved * np.float32(fade)
                frames[step] += moved[..., None] * (colour - frames[step])
                np.maximum(opacity[step], moved, out=opacity[step])
    return opacity


def _blotch(rng: Generator, side: int) -> np.ndarray:
    """One patch, from a hard hole with a torn edge to a soft stain."""
    height = blot(rng, _DRAWN) + log_uniform(rng, 0.015, 0.2) * clouds(rng, _DRAWN, 1.1)
    axis = np.linspace(-1, 1, _DRAWN, dtype=np.float32)
    height = np.minimum(height, 0.97 - np.hypot(axis, axis[:, None]))
    shape = (height * log_uniform(rng, 2, 40)).clip(0, 1)
    if rng.random() < 0.25:
        shape *= (1 + rng.uniform(0, 0.4) * clouds(rng, _DRAWN, 0.8)).clip(0, 1)
    across, stretch = log_uniform(rng, 6, 1.1 * side), log_uniform(rng, 1, 2)
    size = [max(round(across * share), 3) for share in (stretch, 1 / stretch)]
    shape = cv2.resize(shape.astype(np.float32), size, interpolation=cv2.INTER_AREA)
    angle = rng.uniform(0, 360) if rng.random() < 0.6 else 90 * rng.integers(4)
    pose: np.ndarray = cv2.getRotationMatrix2D((size[0] / 2, size[1] / 2), float(angle), 1)
    pose[:, 2] += rng.uniform(0, side, 2) - np.divide(size, 2)
    depth = 1 if rng.random() < 0.5 else rng.uniform(0.2, 1)
    return cv2.warpAffine(shape, pose, (side, side)) * np.float32(depth)


def _splice(rng: Generator, side: int) -> np.ndarray:
    """A line across the frame, at times with a band of cement or tape beside it. Or a crack."""
    columns = np.arange(side)
    cracked = rng.random() < 0.25
    wobble = rng.normal(0, log_uniform(rng, 0.2, 0.8) if cracked else 0.04, side).cumsum()
    line = rng.uniform(0, side) + rng.normal(0, 0.5 if cracked else 0.015) * (columns - side / 2)
    line += rng.normal(0, rng.uniform(0, 0.3), side)
    offset = columns[:, None] - line - wobble
    half = log_uniform(rng, 0.25, 2.2) * (1 + rng.uniform(0, 0.3) * clouds(rng, side, 1))
    alpha = (half + 0.5 - np.abs(offset)).clip(0, np.minimum(2 * half, 1).clip(0))
    alpha *= rng.uniform(0.4, 1)
    if not cracked and rng.random() < 0.4:
        band = (offset * rng.choice([-1, 1]) / rng.uniform(3, 30)).clip(0, 1) % 1 > 0
        cement = rng.uniform(0.1, 0.4) + rng.uniform(0.05, 0.25) * clouds(rng, side, 1.1)
        alpha = np.maximum(alpha, band * cement.clip(0, 1))
    return np.ascontiguousarray(alpha.T if cracked and rng.random() < 0.6 else alpha, np.float32)
