"""Contaminant blending (section 3.2), with the running scratches that the paper lacks.

Each class draws its character once for a clip and varies it from frame to frame, which is the
paper's temporal rendering. Frames are float32 RGB `(y, x, 3)` in 0-1.
"""

import cv2
import numpy as np
from numpy.random import Generator

from oldfilm.training.defects import Template, log_uniform


def _blend(
    patch: np.ndarray,
    opacity: np.ndarray,
    alpha: np.ndarray,
    tone: np.ndarray,
    additive: bool = False,
) -> None:
    """The paper's addition and subtraction, or covering, which with black is its multiplication."""
    patch += alpha[..., None] * (tone - 0.5 if additive else tone - patch)
    np.maximum(opacity, alpha, out=opacity)


def _around(x: int, y: int, reach: int) -> tuple[tuple[slice, slice], int, int]:
    """The region within `reach` of a place, and the place's x and y in it."""
    left, top = max(x - reach, 0), max(y - reach, 0)
    return np.s_[top : y + reach, left : x + reach], x - left, y - top


def dirt_tone(rng: Generator, bright: float) -> np.ndarray:
    """Dirt on a print is dark, and on its negative bright. Damaged dye layers leave a colour."""
    depth = rng.uniform(0, 0.35) * rng.integers(2)
    tint = rng.uniform(0, 0.6, 3) if rng.random() < 0.08 else np.zeros(3)
    return np.abs((rng.random() < bright) - depth - tint).astype(np.float32)


class Scratch:
    """A near-vertical line that lasts for many frames, standing still or wandering."""

    def __init__(self, rng: Generator, width: int, zoom: float) -> None:
        self.x = rng.uniform(0, width)
        self.wander = log_uniform(rng, 0.05, 8)
        self.slant = rng.normal(0, 0.015) * (rng.random() < 0.3)
        self.radius = log_uniform(rng, 0.4, 2.4) * zoom
        self.strength = log_uniform(rng, 0.12, 1)
        self.unevenness, self.pitch = rng.uniform(0.1, 0.5), log_uniform(rng, 4, 120)
        self.presence = rng.choice([1, 1, 0.8, 0.3])
        self.tone = dirt_tone(rng, 0.5)

    def draw(self, rng: Generator, frame: np.ndarray, opacity: np.ndarray) -> None:
        self.x += rng.normal(0, self.wander)
        height, width = opacity.shape
        rows = np.arange(height)
        centre = self.x + self.slant * rows
        reach = 3 * self.radius + 1
        start, stop = np.clip([centre.min() - reach, centre.max() + reach], 0, width).astype(int)
        if start == stop or rng.random() > self.presence:
            return
        knots = np.arange(0, height + self.pitch, self.pitch)
        depth = np.interp(rows, knots, rng.normal(0.9, self.unevenness, len(knots))).clip(0, 1)
        profile = np.exp(-np.square((np.arange(start, stop) - centre[:, None]) / self.radius))
        alpha = (self.strength * depth[:, None] * profile).astype(np.float32)
        _blend(frame[:, start:stop], opacity[:, start:stop], alpha, self.tone)


class Contaminants:
    """One clip's dirt and scratches. With `zoom` they are as a finer scan would show them."""

    def __init__(
        self, rng: Generator, templates: list[Template], height: int, width: int, zoom: float = 1
    ) -> None:
        self.rng, self.templates, self.zoom = rng, templates, zoom
        self.per_pixel = log_uniform(rng, 3e-5, 6e-4)
        self.bright = rng.choice([0.05, 0.5, 0.5, 0.95])
        self.softness = log_uniform(rng, 0.15, 1.3) * zoom
        self.faintest = rng.choice([0.15, 0.35, 0.6, 0.8])
        count = rng.poisson(rng.choice([0, 0.004, 0.012], p=[0.4, 0.45, 0.15]) * width)
        self.scratches = [Scratch(rng, width, zoom) for _ in range(count)]
        self.pinholes = log_uniform(rng, 5e-5, 6e-4) * (rng.random() < 0.35)
        self.area = height * width

    def soil(self, frame: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The next frame with its dirt, and that dirt's opacity `(y, x)`."""
        rng, frame = self.rng, frame.copy()
        opacity = np.zeros(frame.shape[:2], np.float32)
        for index in rng.integers(
            len(self.templates), size=rng.poisson(self.per_pixel * self.area)
        ):
            self._stamp(self.templates[index], frame, opacity)
        for _ in range(rng.poisson(self.pinholes * self.area)):
            self._punch(frame, opacity)
        for scratch in self.scratches:
            scratch.draw(rng, frame, opacity)
        return frame.clip(0, 1), opacity

    def _punch(self, frame: np.ndarray, opacity: np.ndarray) -> None:
        """A hard, opaque spot. Without these, anything round would be taken for a ball."""
        rng = self.rng
        x, y = rng.integers(opacity.shape[::-1]).tolist()
        radius = int(log_uniform(rng, 1, 9))
        region, x, y = _around(x, y, 2 * radius + 4)
        spot = np.zeros(opacity[region].shape, np.uint8)
        if rng.random() < 0.8:
            cv2.circle(spot, (x, y), radius, 255, -1, int(rng.choice([cv2.LINE_8, cv2.LINE_AA])))
        else:
            cv2.rectangle(spot, (x, y, *(rng.integers(2 * radius, size=2) + 1).tolist()), 255, -1)
        _blend(frame[region], opacity[region], spot / np.float32(255), dirt_tone(rng, self.bright))

    def _stamp(self, template: Template, frame: np.ndarray, opacity: np.ndarray) -> None:
        rng = self.rng
        side = log_uniform(rng, template.smallest, template.largest) * self.zoom
        size = max(round(side), 1), max(round(side * rng.uniform(0.5, 1)), 1)
        filter_ = cv2.INTER_AREA if side < len(template.opacity) else cv2.INTER_LINEAR
        shape = cv2.resize(template.opacity, size, interpolation=filter_)
        reach = int(side * 0.65) + 4
        x, y = (int(rng.integers(-reach // 2, n + reach // 2)) for n in opacity.shape[::-1])
        region, x, y = _around(x, y, reach)
        turn: np.ndarray = cv2.getRotationMatrix2D(
            (size[0] / 2, size[1] / 2), rng.uniform(0, 360), 1
        )
        turn[:, 2] += x - size[0] / 2, y - size[1] / 2
        alpha = cv2.warpAffine(shape, turn, opacity[region].shape[::-1])
        alpha = cv2.GaussianBlur(alpha, (0, 0), self.softness * rng.uniform(0.7, 1.3))
        alpha = np.minimum(alpha * log_uniform(rng, 1, 2.5), 1) * rng.uniform(self.faintest, 1)
        tone = dirt_tone(rng, self.bright)
        if side > 12 and rng.random() < 0.12:  # Lifted emulsion gathers in a rim of the other tone.
            rim = cv2.GaussianBlur(alpha, (0, 0), rng.uniform(1, 4)) * rng.uniform(0.5, 2)
            _blend(frame[region], opacity[region], np.minimum(rim, 1), 1 - tone)
        _blend(frame[region], opacity[region], alpha, tone, additive=rng.random() < 0.2)
