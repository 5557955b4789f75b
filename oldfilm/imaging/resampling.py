"""Moving a frame by a fraction of a pixel, without softening its grain.

A short kernel loses most detail at half a pixel and none at a whole one, so grain would pump.
"""

from collections.abc import Sequence
from itertools import pairwise

import cv2
import numpy as np

_REACH = 8
"""Half the taps of the Kaiser-windowed sinc."""
_BAND_ERROR = 1 / 40
"""How far, in pixels, a line may lie from its place, because it shares its band's shift."""


def rigid(x: float, y: float, angle: float, size: tuple[int, int]) -> np.ndarray:
    """The affine map `(2, 3)` that turns a frame of `(width, height)` slightly, and shifts it.

    The turn is a shear along each axis in turn, which `resample` makes with its long kernel.
    """
    linear = np.array([[1, -angle], [angle, 1 - angle**2]])
    centre = (np.array(size) - 1) / 2
    return np.column_stack([linear, centre - linear @ centre + (x, y)])


def within(margins: Sequence[float], size: tuple[int, int]) -> np.ndarray:
    """The 8-bit mask `(y, x)` of a frame less its left, top, right and bottom margins."""
    left, top, right, bottom = map(int, margins)
    mask = np.zeros(size[::-1], np.uint8)
    mask[top : size[1] - bottom, left : size[0] - right] = 1
    return mask


def uncovered(transform: np.ndarray, inner: np.ndarray) -> np.ndarray:
    """The mask of the pixels that lie outside the mask `inner`, or would come from outside it."""
    moved = cv2.warpAffine(inner, transform, inner.shape[::-1], None, cv2.INTER_NEAREST)
    return (moved & inner) == 0


def resample(image: np.ndarray, transform: np.ndarray) -> np.ndarray:
    """A float32 image `(y, x, channel)` under an affine map `(2, 3)`, mirrored beyond its edges."""
    (xx, xy, x), (yx, yy, y) = transform
    if xx != 1 or abs(yy - yx * xy - 1) > 1e-12:  # It scales as well.
        flags, size = cv2.INTER_LANCZOS4, image.shape[1::-1]
        return cv2.warpAffine(image, transform, size, None, flags, cv2.BORDER_REFLECT).reshape(
            image.shape
        )
    return _sheared(_sheared(image, 1, x, xy), 0, y - yx * x, yx)


def _sheared(image: np.ndarray, axis: int, shift: float, shear: float) -> np.ndarray:
    """Each line along `axis`, moved along itself by `shift`, and by `shear` times its number."""
    lines, length = image.shape[1 - axis], image.shape[axis]
    result = np.empty_like(image)
    bands = min(int(abs(shear) * lines / (2 * _BAND_ERROR)) + 1, lines)
    for start, stop in pairwise(lines * number // bands for number in range(bands + 1)):
        whole, fraction = divmod(shift + shear * (start + stop - 1) / 2, 1)
        distances = np.arange(-_REACH, _REACH) + fraction
        taps = np.sinc(distances) * np.i0(4 * np.sqrt(1 - (distances / _REACH) ** 2))
        kernel = np.expand_dims(taps / taps.sum(), 1 - axis).astype(np.float32)
        band = np.s_[start:stop] if axis else np.s_[:, start:stop]
        moved = cv2.filter2D(image[band], -1, kernel, borderType=cv2.BORDER_REFLECT)
        # A whole number of pixels is only a copy. What it uncovers is the caller's to fill.
        moved, step = (
            moved.reshape(image[band].shape).swapaxes(0, axis),
            int(np.clip(whole, -length, length)),
        )
        target = result[band].swapaxes(0, axis)
        target[max(step, 0) : length + min(step, 0)] = moved[max(-step, 0) : length - max(step, 0)]
        target[: max(step, 0)], target[length + min(step, 0) :] = moved[0], moved[-1]
    return result
