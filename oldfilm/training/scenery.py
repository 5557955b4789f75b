"""Drawn footage, for the demo and the tests."""

import cv2
import numpy as np
from numpy.random import Generator

from oldfilm.training.defects import clouds


def town(rng: Generator, length: int, height: int, width: int) -> list[np.ndarray]:
    """A pan along a street of coloured houses as a tram goes by: float32 RGB frames in 0-1."""
    speed = int(rng.choice([-2, -1, 1, 2]))
    span, street = width + 2 * length, int(height * rng.uniform(0.7, 0.85))
    texture = clouds(rng, max(span, height), 0.8)[:height, :span, None]
    sky = np.array([0.5, 0.66, 0.85]) + 0.07 * texture
    scene = np.ascontiguousarray(sky, np.float32)
    scene[street:] = rng.uniform(0.3, 0.45) + 0.03 * texture[street:]
    left = 0
    while left < span:
        size = (rng.uniform((0.18, 0.25), (0.4, 0.62)) * height).astype(int)
        wall, pane = rng.uniform(0.25, 0.85, 3), max(int(height * rng.uniform(0.03, 0.05)), 1)
        house = np.s_[street - size[1] : street, left : left + size[0]]
        scene[house] = wall + 0.025 * texture[house]
        for y in range(pane, size[1] - 2 * pane, 3 * pane):
            for x in range(pane, size[0] - pane, 2 * pane):
                scene[house][y : y + 2 * pane, x : x + pane] = wall * rng.uniform(0.15, 0.5)
        left += size[0] + rng.integers(height // 12 + 1)
    livery, frames = rng.uniform(0.1, 0.8, 3).tolist(), []
    for time in range(length):
        offset = (time if speed > 0 else time - length) * speed
        frame = scene[:, offset : offset + width].copy()
        x, unit = width // 4 + 2 * time, max(height // 14, 1)
        cv2.rectangle(frame, (x, street - 2 * unit), (x + 7 * unit, street + unit), livery, -1)
        for window in range(x + unit // 2, x + 6 * unit, 5 * unit // 3):
            cv2.rectangle(
                frame, (window, street - 3 * unit // 2, unit, unit), (0.85, 0.85, 0.7), -1
            )
        frames.append(cv2.GaussianBlur(frame, (0, 0), 0.8).clip(0.03, 0.95))
    return frames
