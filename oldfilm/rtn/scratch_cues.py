"""The scratch detector's inputs: column profiles of a frame, in bands of a few rows.

A fine scratch is fainter than the grain at any one pixel, and plain in the mean down a column.
"""

from collections.abc import Sequence

import cv2
import numpy as np

from oldfilm.imaging.motion import warp

REACH = 3
"""Frames on each side over which a scratch that stands still adds up."""

BAND = 8
"""Rows in a band."""


def banded(image: np.ndarray) -> np.ndarray:
    """The mean of each band of rows."""
    size = image.shape[1], max(len(image) // BAND, 1)
    return cv2.resize(image, size, interpolation=cv2.INTER_AREA)


def profiles(image: np.ndarray) -> np.ndarray:
    """A luma's ridges and slopes across each band, and how busy it is: `(3, band, x)`.

    Quiet rows weigh most, since a scratch shows best where there is no detail.
    """
    ridge = cv2.subtract(image, cv2.blur(image, (7, 1)))
    # Differences down a column hold the grain and the detail, and nothing of a scratch.
    noise = cv2.blur(cv2.absdiff(ridge, cv2.blur(ridge, (1, 5))), (5, 3)) + np.float32(0.002)
    weight = 1 / (noise * noise)
    slope = cv2.Sobel(image, -1, 1, 0, ksize=1)
    total = banded(weight)
    means = np.stack([banded(weight * ridge), banded(weight * slope) / 2]) / total
    return np.concatenate([np.arcsinh(70 * means), np.log(total[None]) / 2 - 4.5])


def scratch_cues(
    luma: np.ndarray, others: Sequence[np.ndarray], flows: np.ndarray, around: Sequence[np.ndarray]
) -> np.ndarray:
    """Float32 `(channel, band, x)` for a luma, from its two neighbours and the `flows` to them.

    `around` has the `profiles` of the luma itself, then those of other frames within `REACH`.
    """
    fields = [cv2.resize(field, luma.shape[::-1]) for field in flows]
    moved = [
        profiles(luma - warp(other, field, extend=True))
        for other, field in zip(others, fields, strict=True)
    ]
    size = around[0].shape[:0:-1]
    speed = cv2.resize(np.abs(flows[..., 0]).mean(0), size)
    still = np.mean(around, 0)
    scatter = np.std([profile[0] for profile in around], 0)
    level = banded(luma)
    ridge = np.arcsinh(20 * (level - cv2.blur(level, (11, 1))))
    rest = np.stack([2 * scatter, np.arcsinh(speed), 4 * level - 2, ridge])
    return np.concatenate([around[0], *moved, still[:2], rest])
