"""Native code values to a working RGB, and changes in that RGB back to code values."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache

import cv2
import numpy as np

from oldfilm.imaging.picture import Picture
from oldfilm.imaging.resampling import resample, uncovered, within

RED_BLUE_WEIGHTS = {
    "bt709": (0.2126, 0.0722),
    "fcc": (0.30, 0.11),
    "bt470bg": (0.299, 0.114),
    "smpte170m": (0.299, 0.114),
    "smpte240m": (0.212, 0.087),
    "bt2020nc": (0.2627, 0.0593),
}

GAMMA = 2.2
"""Floating-point scans hold linear light, and are worked on through this curve."""
_BRIGHTEST = 30


@cache
def _to_rgb_matrix(picture: Picture) -> np.ndarray:
    """The affine map `(3, colours + 1)` from code values to RGB in 0-1 (ITU-T H.273)."""
    peak, step = picture.peak, 2.0 ** (picture.bit_depth - 8)
    limited = picture.range == "limited" or (picture.range != "full" and picture.model == "yuv")
    black, span, chroma_span = (16 * step, 219 * step, 224 * step) if limited else (0, peak, peak)
    if picture.model == "yuv":
        red, blue = RED_BLUE_WEIGHTS.get(picture.matrix) or RED_BLUE_WEIGHTS[picture.usual_matrix]
        y = np.array([red, 1 - red - blue, blue])
        cb, cr = ([0, 0, 1] - y) / (2 - 2 * blue), ([1, 0, 0] - y) / (2 - 2 * red)
        linear = np.linalg.inv([y * span, cb * chroma_span, cr * chroma_span])
        zero = np.array([black, 128 * step, 128 * step])
    else:
        linear = (np.eye(3) if picture.model == "rgb" else np.ones((3, 1))) / span
        zero = np.full(picture.colours, black)
    return np.column_stack([linear, -linear @ zero]).astype(np.float32)


def to_rgb(frame: np.ndarray, picture: Picture) -> np.ndarray:
    """A native frame as float32 RGB `(y, x, 3)`, 0 at black and 1 at white, unclipped.

    An integer scan's transfer curve is left as it is: log stays log.
    """
    values = frame[..., : picture.colours].astype(np.float32)
    if picture.floating:
        values = _power(np.nan_to_num(values).clip(-1, _BRIGHTEST), 1 / GAMMA)
    return cv2.transform(values, _to_rgb_matrix(picture))


def _power(values: np.ndarray, exponent: float) -> np.ndarray:
    return np.copysign(np.abs(values) ** np.float32(exponent), values)


def in_colour(picture: Picture) -> Picture:
    """A picture that can hold colour: RGB at the same depth, if it is grey."""
    if picture.model != "grey":
        return picture
    depth = f"{'f' * picture.floating}{picture.bit_depth}le" if picture.bit_depth > 8 else ""
    return replace(picture, model="rgb", pixel_format=f"gbr{'a' * picture.alpha}p{depth}")


def widened(frame: np.ndarray, picture: Picture) -> np.ndarray:
    """A native frame with the channels of `picture`, which may be its own `in_colour`."""
    return frame if frame.shape == picture.shape else frame[..., [0, 0, 0, 1][: picture.channels]]


def luma(rgb: np.ndarray) -> np.ndarray:
    """BT.601 luma `(y, x)` of a float32 RGB frame."""
    return cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY)


def is_neutral(rgb: np.ndarray) -> bool:
    """Whether a frame is grey, to within the rounding of a chroma sample."""
    stride = max(len(rgb) // 90, 1)
    red, green, blue = cv2.split(rgb[::stride, ::stride])
    return bool(max(cv2.absdiff(red, green).max(), cv2.absdiff(blue, green).max()) < 0.01)


def shrink(image: np.ndarray, side: int) -> np.ndarray:
    """`image` averaged down, if need be, until neither dimension is over `side`."""
    height, width = image.shape[:2]
    scale = min(side / max(height, width), 1)
    size = max(round(width * scale), 1), max(round(height * scale), 1)
    return cv2.resize(image, size, interpolation=cv2.INTER_AREA)


def thumbnail(frame: np.ndarray, picture: Picture, side: int) -> np.ndarray:
    """A native frame as RGB, no larger than `side`."""
    if picture.floating:  # One NaN would spread over all that it is averaged with.
        return shrink(to_rgb(frame, picture), side)
    return to_rgb(np.atleast_3d(shrink(frame, side)), picture)


def add_change(
    frame: np.ndarray, change: np.ndarray, picture: Picture, *, chroma_only: bool = False
) -> np.ndarray:
    """A native frame plus an RGB difference `(y, x, 3)`, rounded once.

    Only the difference is converted, so a pixel whose difference is zero keeps its code values.
    The exception is subsampled chroma, which takes the mean difference of its block. With
    `chroma_only`, a YUV frame keeps its Y whatever its matrix.
    """
    to_codes = np.linalg.pinv(_to_rgb_matrix(picture)[:, :-1])
    if chroma_only and picture.model == "yuv":
        to_codes[0] = 0
    codes = cv2.transform(change, to_codes).reshape(*frame.shape[:2], -1)
    if picture.chroma_block != (1, 1):
        codes[..., 1:] = _block_means(codes, picture.chroma_block)[..., 1:]
    result = frame.copy()
    colours = result[..., : picture.colours]
    if picture.floating:
        moved = (codes != 0) & (np.abs(colours) < _BRIGHTEST)
        colours[moved] = _power(
            _power(colours[moved].astype("f4"), 1 / GAMMA) + codes[moved], GAMMA
        )
    else:
        codes += colours
        colours[:] = np.rint(codes.clip(0, picture.peak, codes), codes)
    return result


def move(
    frame: np.ndarray, terms: Sequence[float] | None, picture: Picture, inside: tuple[slice, slice]
) -> np.ndarray:
    """A native frame whose part `inside` is resampled, if there are `terms`.

    They are the six of an affine map, then four margins that stay. A pixel that is uncovered keeps
    the value that it had.
    """
    if not terms:
        return frame
    part, matrix = frame[inside], np.reshape(np.asarray(terms[:6], float), (2, 3))
    values, result = part.astype("f4"), frame.copy()
    if picture.floating:  # In linear light, a highlight would ring far into the shadows.
        moved = _power(resample(_power(np.nan_to_num(values), 1 / GAMMA), matrix), GAMMA)
    else:
        moved = resample(values, matrix)
    kept = uncovered(matrix, within(terms[6:], part.shape[1::-1]))
    edges = np.divmod(np.flatnonzero(kept), part.shape[1])
    moved[edges] = part[edges]
    if picture.chroma_block != (1, 1):
        moved[..., 1:3] = _block_means(moved, picture.chroma_block)[..., 1:3]
    result[inside] = (
        moved if picture.floating else np.rint(moved.clip(0, picture.peak, moved), moved)
    )
    return result


def _block_means(image: np.ndarray, block: tuple[int, int]) -> np.ndarray:
    (height, width), (rows, columns) = image.shape[:2], block
    padded = cv2.copyMakeBorder(image, 0, -height % rows, 0, -width % columns, cv2.BORDER_REPLICATE)
    size = padded.shape[1] // columns, padded.shape[0] // rows
    means = cv2.resize(padded, size, interpolation=cv2.INTER_AREA)
    return means.repeat(rows, 0).repeat(columns, 1)[:height, :width]
