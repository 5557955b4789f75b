"""Pictures as data URLs that keep to a size."""

import base64
import math
import struct
import zlib

import cv2
import numpy as np

from oldfilm.imaging.colour import shrink
from oldfilm.schemas.scan import ScanInfo

_SMALLEST = 16


def _url(kind: str, encoded: bytes) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(encoded).decode()}"


def in_red(mask: np.ndarray) -> bytes:
    """An 8-bit mask as a PNG: red at its edges, tinted within, so that a fill shows through.

    It has two bits a pixel and a palette, which OpenCV cannot write.
    """
    bits = cv2.merge([cv2.erode(mask, np.ones((3, 3), np.uint8)), mask]).reshape(len(mask), -1)
    rows = np.pad(np.packbits(bits > 0, axis=1), [(0, 0), (1, 0)])  # Each starts with its filter.
    chunks = {
        b"IHDR": struct.pack(">IIBBBBB", *mask.shape[::-1], 2, 3, 0, 0, 0),
        b"PLTE": bytes([255, 0, 0] * 4),
        b"tRNS": bytes([0, 255, 0, 90]),
        b"IDAT": zlib.compress(rows.data, 3),
        b"IEND": b"",
    }
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        struct.pack(">I", len(data)) + name + data + struct.pack(">I", zlib.crc32(name + data))
        for name, data in chunks.items()
    )


def orientation(info: ScanInfo) -> np.ndarray:
    """The quarter turn or mirroring `(2, 2)` that a stored `[x, y]` is multiplied by on display."""
    matrix = np.reshape(info.display_matrix or np.eye(3), (3, 3))[:2, :2].astype(float)
    is_turned = abs(matrix[0, 1]) > abs(matrix[0, 0])
    return np.where(matrix < 0, -1, 1) * np.eye(2, dtype=int)[:: -1 if is_turned else 1]


def upright(image: np.ndarray, info: ScanInfo) -> np.ndarray:
    """A frame or a mask, turned as a player would show it."""
    matrix = orientation(info)
    across, down = matrix.sum(0)
    return np.ascontiguousarray((image if matrix[0, 0] else image.swapaxes(0, 1))[::down, ::across])


def pixel_aspect(info: ScanInfo) -> float:
    """The width of an `upright` pixel over its height."""
    wide, high = (side or 1 for side in info.sample_aspect or (1, 1))
    return wide / high if orientation(info)[0, 0] else high / wide


def eight_bit(rgb: np.ndarray) -> np.ndarray:
    return np.rint(255 * rgb.clip(0, 1)).astype(np.uint8)


def jpegs(pictures: list[np.ndarray], budget: int) -> list[str]:
    """8-bit RGB pictures in `budget` characters, at one size and quality, so that they compare."""
    side = max((max(picture.shape[:2]) for picture in pictures), default=0)
    quality = 88 if budget > 40_000 else 60
    settings = cv2.IMWRITE_JPEG_QUALITY, quality, cv2.IMWRITE_JPEG_OPTIMIZE, 1
    swapped = [cv2.cvtColor(picture, cv2.COLOR_RGB2BGR) for picture in pictures]
    while True:
        encoded = (cv2.imencode(".jpg", shrink(each, side), settings)[1] for each in swapped)
        urls = [_url("jpeg", each.tobytes()) for each in encoded]
        size = sum(map(len, urls))
        if size <= budget or side <= _SMALLEST:
            return urls
        side = max(int(0.93 * side * math.sqrt(max(budget, 0) / size)), _SMALLEST)


def marks(mask: np.ndarray, side: int) -> str:
    """A mask `(y, x)` no larger than `side`, grown so that even one pixel of it still shows."""
    height, width = mask.shape
    scale = max(max(height, width) / side, 1)
    reach = math.ceil(scale / 2) if scale > 1 else 0
    reach += round(max(height, width) / 800)
    grown = cv2.dilate(mask, np.ones((2 * reach + 1,) * 2, np.uint8))
    size = max(round(width / scale), 1), max(round(height / scale), 1)
    small = cv2.resize(grown, size, interpolation=cv2.INTER_NEAREST_EXACT)
    return _url("png", in_red(small))
