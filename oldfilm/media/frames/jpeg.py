"""JPEG frames, which are only read. They stay in their own YUV."""

import struct
from pathlib import Path

import numpy as np

from oldfilm.media import pixels
from oldfilm.media.frames import still
from oldfilm.media.header import (
    Header,
    check_dimensions,
    check_supported,
    cut_short,
    damaged,
    file_size,
    readable,
)

_FRAME_HEADERS = set(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}
_SCAN, _END = 0xDA, b"\xff\xd9"


def check(path: Path) -> str:
    size, found = file_size(path), b""
    with readable(path), path.open("rb") as file:
        if file.read(2) != b"\xff\xd8":
            raise damaged(path, "it does not start as a JPEG file does")
        while len(head := file.read(4)) == 4 and head[0] == 0xFF and head[1] != _SCAN:
            content = file.read(max(int.from_bytes(head[2:]) - 2, 0))
            found = content if head[1] in _FRAME_HEADERS else found
        start = file.tell()
        file.seek(max(size - 64, start))
        # Some cameras put more after the end.
        if _END not in file.read() and not (file.seek(start) and _END in file.read(1 << 28)):
            raise cut_short(path)
    if len(found) < 9:
        raise damaged(path, "it has no frame header")
    depth, height, width, channels = struct.unpack_from(">BHHB", found)
    check_dimensions(path, width, height)
    check_supported(path, (channels not in (1, 3), f"{channels} channels"))
    sampling = "/".join(f"{factors:02x}" for factors in found[7::3]) if channels > 1 else "grey"
    return f"{width}x{height} {depth}-bit JPEG ({sampling})"


def read(path: Path) -> tuple[np.ndarray, Header]:
    check(path)
    frame = still.decode("mjpeg", still.load(path), path)
    picture = pixels.picture_of(frame)
    siting = "center" if picture.model == "yuv" else "unspecified"
    header = Header(picture, chroma_location=siting, display_matrix=pixels.display_matrix(frame))
    return pixels.to_array(frame), header
