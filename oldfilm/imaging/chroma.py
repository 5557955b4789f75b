"""Chroma, as RGB less its luma `(y, x, 3)`: judging it, enlarging it, and laying it on a frame."""

from contextlib import suppress
from pathlib import Path

import cv2
import numpy as np

from oldfilm.errors import OldfilmError
from oldfilm.imaging.colour import luma, shrink

PICTURE_SUFFIXES = ".png", ".jpg", ".jpeg", ".tif", ".tiff"
"""Of the stills that a folder of key frames, dirt or footage is searched for."""

_VISIBLE = 0.03
_BEYOND_TINT = 0.012
"""The least in a frame of full colour."""


def _thrice(grey: np.ndarray) -> np.ndarray:
    return cv2.cvtColor(grey, cv2.COLOR_GRAY2RGB)


def chroma_of(rgb: np.ndarray) -> np.ndarray:
    return rgb - _thrice(luma(rgb))


def read_key(path: Path) -> np.ndarray:
    """A key frame as float32 RGB, upright, and no larger than matching can use."""
    if not path.is_file():
        raise OldfilmError(f"There is no key frame at {path}: check the path.")
    picture = None
    with suppress(cv2.error):  # It raises past 2^30 pixels.
        picture = (
            cv2.imdecode(np.memmap(path, mode="r"), cv2.IMREAD_COLOR_RGB | cv2.IMREAD_ANYDEPTH)
            if path.stat().st_size
            else None
        )
    if picture is None or picture.dtype.kind != "u":
        raise OldfilmError(
            f"The key frame {path} cannot be read: give a whole PNG, JPEG or TIFF of 8 or 16 bits."
        )
    rgb = shrink(picture, 1024).astype(np.float32) / np.float32(256**picture.itemsize - 1)
    if np.quantile(np.abs(chroma_of(shrink(rgb, 256))).max(2), 0.998) < _VISIBLE:
        raise OldfilmError(f"The key frame {path} is grey: give one that is in colour.")
    return rgb


def is_full_colour(rgb: np.ndarray) -> bool:
    """Tinting and toning give each brightness one colour. Full colour does not."""
    return beyond_tint(shrink(rgb, 64)) > _BEYOND_TINT


def beyond_tint(rgb: np.ndarray) -> float:
    """The root mean square of the chroma that brightness does not explain, in a small picture."""
    tones, chroma = luma(rgb).ravel(), chroma_of(rgb).reshape(-1, 3)
    curves = np.stack([np.interp(tones, np.linspace(0, 1, 12), knot) for knot in np.eye(12)], 1)
    rest = chroma - curves @ np.linalg.lstsq(curves, chroma)[0]
    return float(np.sqrt(np.square(rest).mean()))


def along_edges(colour: np.ndarray, grey: np.ndarray, *, smooth: bool = False) -> np.ndarray:
    """`colour` at the size of a luma, with its finer edges: the guided filter of He et al.

    With `smooth`, detail of its own that the luma does not explain is taken for noise.
    """

    def mean(image: np.ndarray) -> np.ndarray:
        return cv2.blur(image, (3, 3))

    def spread(image: np.ndarray) -> np.ndarray:
        return cv2.merge([image] * colour.shape[2])

    guide = spread(cv2.resize(grey, colour.shape[1::-1], interpolation=cv2.INTER_AREA))
    level, local = mean(guide), mean(colour)
    slope = (mean(guide * colour) - level * local) / (mean(guide * guide) - level * level + 3e-3)
    rest = mean(local - slope * level) if smooth else colour - mean(slope) * guide
    slope, rest = (cv2.resize(image, grey.shape[::-1]) for image in (mean(slope), rest))
    return slope * spread(grey) + rest


def painted(grey: np.ndarray, chroma: np.ndarray) -> np.ndarray:
    """RGB of exactly this luma. Chroma is paled where it would clip, which would change that."""
    red, green, blue = cv2.split(chroma)
    above, below = cv2.max(cv2.max(red, green), blue), -cv2.min(cv2.min(red, green), blue)
    room = cv2.min((1 - grey) / above.clip(1e-6), grey / below.clip(1e-6)).clip(0, 1)
    return _thrice(grey) + _thrice(room) * chroma
