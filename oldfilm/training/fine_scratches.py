"""Fine scratches, from one tramline to the dense rain of a much-projected print."""

import cv2
import numpy as np
from numpy.random import Generator

from oldfilm.training.defects import log_uniform


def fine_scratches(rng: Generator, length: int, side: int) -> np.ndarray:
    """The opacities `(frame, 2, y, x)` of a square clip's dark and bright scratches."""
    opacity = np.zeros((length, 2, side, side), np.float32)
    bright, deepest = rng.choice([0.05, 0.5, 0.5, 0.95]), log_uniform(rng, 0.1, 0.6)
    for _ in range(rng.poisson(log_uniform(rng, 0.004, 0.08) * side)):
        life = rng.choice([1, int(rng.integers(2, 7)), 2 * length], p=[0.35, 0.15, 0.5])
        start = 0 if life > length else rng.integers(1 - life, length)
        frames = opacity[max(start, 0) : start + life, int(rng.random() < bright)]
        _draw(rng, frames, deepest * log_uniform(rng, 0.2, 1.3))
    if rng.random() < 0.35:
        opacity[:, int(rng.random() < 0.3)] += _rain(rng, length, side)
    return opacity.clip(max=0.95)


def _draw(rng: Generator, frames: np.ndarray, depth: float) -> None:
    """One scratch, on each of the opacity maps that it lasts for."""
    side = frames.shape[1]
    rows, x = np.arange(side), rng.uniform(0, side)
    wander = log_uniform(rng, 0.1, 5) * (rng.random() < 0.6)
    slant = rng.normal(0, 0.008) * (rng.random() < 0.2)
    radius = log_uniform(rng, 0.4, 1.5 if rng.random() < 0.85 else 3)
    unevenness, pitch = rng.uniform(0.05, 0.35), log_uniform(rng, 12, 150)
    unchanging, broken = rng.random() < 0.12, rng.random() < 0.2
    knots, along = np.arange(-pitch, side + pitch, pitch), None
    for frame in frames:
        x += rng.normal(0, wander)
        if along is None or not unchanging:
            heights = rng.normal(0.8, unevenness, len(knots)).clip(0, 1.2)
            along = np.interp(rows, knots + rng.uniform(0, pitch), heights)
            if broken:
                along *= ((rng.uniform(0.15, 0.6) - np.abs(rows / side - rng.random())) * 15).clip(
                    0, 1
                )
        centre = x + slant * (rows - side / 2)
        reach = 3 * radius + 1
        left, right = np.clip([centre.min() - reach, centre.max() + reach], 0, side).astype(int)
        profile = np.exp(-np.square((np.arange(left, right) - centre[:, None]) / radius))
        frame[:, left:right] += depth * along[:, None] * profile


def _rain(rng: Generator, length: int, side: int) -> np.ndarray:
    """Countless faint streaks, too many to draw one by one, which carry on from frame to frame.

    Their mean cannot be told from the picture, so it is taken out, and some opacities are negative.
    """
    rows, blur = int(log_uniform(rng, 2, 14)), log_uniform(rng, 0.5, 1.7)
    rarity, depth = rng.uniform(-1, 1.5), log_uniform(rng, 0.012, 0.06)
    whole, kept = rng.uniform(0, 1.2), 1 - log_uniform(rng, 0.03, 1)

    def fresh() -> np.ndarray:
        return rng.standard_normal((rows, side)) + whole * rng.standard_normal(side)

    field, frames = fresh(), []
    for _ in range(length):
        field = kept * field + (1 - kept**2) ** 0.5 * fresh()
        streaks: np.ndarray = cv2.GaussianBlur((field - rarity).clip(0).astype("f4"), (11, 1), blur)
        streaks -= cv2.blur(streaks, (17, 1))
        streaks *= depth / (streaks.std() + 1e-6)
        frames.append(cv2.resize(streaks, (side, side), interpolation=cv2.INTER_CUBIC))
    return np.array(frames)
