"""Quality degradation (section 3.2), and the grain of film stock.

Each class draws its parameters once for a clip and perturbs them for each frame. Frames are
float32 RGB `(y, x, 3)` in 0-1.
"""

import cv2
import numpy as np
from numpy.random import Generator

from oldfilm.imaging.colour import luma
from oldfilm.training.defects import log_uniform


def grey(frame: np.ndarray) -> np.ndarray:
    return cv2.cvtColor(luma(frame), cv2.COLOR_GRAY2RGB)


def jpeg(frame: np.ndarray, quality: float) -> np.ndarray:
    codes = cv2.convertScaleAbs(frame.clip(0, 1), alpha=255)
    packed = cv2.imencode(".jpg", codes, [cv2.IMWRITE_JPEG_QUALITY, int(quality)])[1]
    return np.asarray(cv2.imdecode(packed, cv2.IMREAD_COLOR), np.float32) / 255


def _noise(rng: Generator, frame: np.ndarray, coloured: bool) -> np.ndarray:
    return rng.standard_normal((*frame.shape[:2], 3 if coloured else 1), np.float32)


class Grain:
    """Clumped noise that is strongest in the mid-tones, or even across them."""

    def __init__(self, rng: Generator, coloured: bool) -> None:
        self.rng, self.coloured = rng, coloured and rng.random() < 0.4
        self.sigma, self.size = log_uniform(rng, 0.002, 0.045), log_uniform(rng, 0.3, 1.3)
        self.tonal = rng.random() < 0.5

    def expose(self, frame: np.ndarray) -> np.ndarray:
        grain = cv2.GaussianBlur(_noise(self.rng, frame, self.coloured), (0, 0), self.size)
        grain = np.atleast_3d(grain) * np.float32(self.sigma / max(grain.std(), 1e-3))
        if self.tonal:
            grain = grain * (0.3 + 3 * frame * (1 - frame))
        return (frame + grain).clip(0, 1)


class Duplication:
    """What generations of copying do: blur, resampling, noise and compression.

    The paper's blur has sigma up to 1. Real prints are softer, so this goes to 3.
    """

    def __init__(self, rng: Generator, coloured: bool) -> None:
        self.rng, self.coloured = rng, coloured and rng.random() < 0.5
        self.blur = rng.uniform(0.1, rng.choice([1, 2, 3, 3]), 2)
        if rng.random() < 0.3:
            self.blur[1] = self.blur[0]
        self.angle = rng.uniform(0, np.pi)
        self.scale = rng.choice([1, rng.uniform(0.12, 1), rng.uniform(1, 2)], p=[0.3, 0.6, 0.1])
        self.down, self.up = rng.choice([cv2.INTER_LINEAR, cv2.INTER_CUBIC, cv2.INTER_AREA], 2)
        self.noise = log_uniform(rng, 2, 50 if rng.random() < 0.3 else 15) / 255
        self.speckle = rng.choice([0, 0.5, 1])
        self.quality = rng.uniform(40, 100)

    def _kernel(self) -> np.ndarray:
        sigmas = self.blur * self.rng.uniform(0.93, 1.07)
        radius = int(np.ceil(3 * sigmas.max()))
        y, x = np.mgrid[-radius : radius + 1, -radius : radius + 1]
        cos, sin = np.cos(self.angle), np.sin(self.angle)
        along, across = (x * cos + y * sin) / sigmas[0], (y * cos - x * sin) / sigmas[1]
        kernel = np.exp(-(along**2 + across**2) / 2)
        return (kernel / kernel.sum()).astype(np.float32)

    def copy(self, frame: np.ndarray) -> np.ndarray:
        rng, size = self.rng, frame.shape[1::-1]
        small = [max(round(side * self.scale), 1) for side in size]
        frame = cv2.filter2D(frame, -1, self._kernel())
        frame = cv2.resize(frame, small, interpolation=int(self.down))
        noise = _noise(rng, frame, self.coloured) * np.float32(self.noise * rng.uniform(0.85, 1.15))
        frame = frame + (noise * frame if rng.random() < self.speckle else noise)
        frame = jpeg(frame, np.clip(self.quality + rng.normal(0, 8), 40, 100))
        return cv2.resize(frame, size, interpolation=int(self.up)).clip(0, 1)


class Flicker:
    """The paper's colour jitter: brightness within 0.8 to 1.2, and contrast within 0.9 to 1."""

    def __init__(self, rng: Generator) -> None:
        self.rng, self.strength = rng, min(rng.uniform(0, 1.5), 1)

    def expose(self, frame: np.ndarray) -> tuple[np.ndarray, float]:
        """The next frame, and the gain that it was given."""
        gain = float(1 + self.strength * self.rng.uniform(-0.2, 0.2))
        contrast = float(1 - self.strength * self.rng.uniform(0, 0.1))
        frame = (frame * gain).clip(0, 1)
        return frame * contrast + frame.mean() * (1 - contrast), gain
