"""Averages over places, for fields with more channels than OpenCV takes."""

from collections.abc import Callable

import cv2
import numpy as np


def by_channels(operation: Callable[[np.ndarray], np.ndarray], field: np.ndarray) -> np.ndarray:
    """An OpenCV `operation` on a field `(y, x, ...)`, as float32."""
    flat = field.reshape(*field.shape[:2], -1).astype(np.float32, copy=False)
    result = np.dstack([operation(flat[..., n : n + 4]) for n in range(0, flat.shape[2], 4)])
    return result.reshape(*result.shape[:2], *field.shape[2:])


def averaged(field: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """`field` at the size `shape`, each pixel the mean of those that it covers."""
    return by_channels(lambda x: cv2.resize(x, shape[1::-1], interpolation=cv2.INTER_AREA), field)


def blurred(field: np.ndarray, sigma: float) -> np.ndarray:
    """A Gaussian blur; `sigma` is a share of the longer side."""
    if sigma > 0.5:
        return np.broadcast_to(field.mean((0, 1)), field.shape)
    pixels = sigma * max(field.shape[:2])
    return by_channels(lambda x: cv2.GaussianBlur(x, (0, 0), pixels), field)


def scaled(shape: tuple[int, ...], scale: float) -> tuple[int, int]:
    return max(round(shape[0] * scale), 1), max(round(shape[1] * scale), 1)


def filled(image: np.ndarray) -> np.ndarray:
    """`image` with its NaNs replaced by the mean of the pixels around."""
    known = np.isfinite(image)
    if known.all():
        return image
    total, count = (cv2.blur(x, (9, 9)) for x in (np.where(known, image, 0), known.astype("f4")))
    return np.where(known, image, (total + 1e-4) / (count + 1e-4))
