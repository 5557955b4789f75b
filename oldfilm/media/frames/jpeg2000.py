"""JPEG 2000 frames, which are only read, through OpenJPEG: FFmpeg scales 10 and 12 bits to 16."""

import struct
from dataclasses import replace
from pathlib import Path

import numpy as np

from oldfilm.imaging.picture import Picture
from oldfilm.media import pixels
from oldfilm.media.frames import still
from oldfilm.media.header import (
    Header,
    check_dimensions,
    check_supported,
    cut_short,
    damaged,
    head_of,
    outline,
    readable,
)

_START, _END = b"\xff\x4f\xff\x51", b"\xff\xd9"
_CINEMA_PROFILES = 3, 4


def _picture(path: Path) -> Picture:
    head, size = head_of(path, 1 << 16)
    if (start := head.find(_START)) < 0 or len(head) < start + 54:
        raise damaged(path, "it has no JPEG 2000 codestream")
    profile, right, bottom, left, top = struct.unpack_from(">HIIII", head, start + 6)
    (channels,) = struct.unpack_from(">H", head, start + 40)
    parts = set(struct.iter_unpack("BBB", head[start + 42 :][: 3 * min(max(channels, 1), 4)]))
    depth = min(parts)[0] + 1
    check_dimensions(path, right - left, bottom - top)
    check_supported(
        path,
        (not 1 <= channels <= 4, f"{channels} channels"),
        (parts != {(depth - 1, 1, 1)}, "subsampled or unlike channels"),
        (depth not in (8, 10, 12, 14, 16), "signed samples" if depth > 128 else f"{depth} bits"),
    )
    with readable(path), path.open("rb") as file:
        file.seek(max(size - (1 << 16 if start else 64), start))
        if _END not in file.read():
            raise cut_short(path)
    picture = pixels.picture_for((bottom - top, right - left, channels), depth)
    is_cinema = profile in _CINEMA_PROFILES and (channels, depth) == (3, 12)
    return replace(picture, primaries="smpte428", transfer="smpte428") if is_cinema else picture


def check(path: Path) -> str:
    return outline(_picture(path))


def read(path: Path) -> tuple[np.ndarray, Header]:
    import imagecodecs  # Only here, so that other formats start sooner.

    picture = _picture(path)
    try:
        array = imagecodecs.jpeg2k_decode(bytes(still.load(path)), planar=False)
        return array.reshape(picture.shape).astype(picture.dtype, copy=False), Header(picture)
    except (RuntimeError, ValueError) as error:
        raise damaged(path, "its picture does not decode") from error
