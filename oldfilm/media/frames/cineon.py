"""Cineon frames (Kodak, version 4.5): printing densities, as 10-bit RGB in 32-bit words."""

import math
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from oldfilm.errors import OldfilmError
from oldfilm.imaging.picture import Picture
from oldfilm.media import pixels
from oldfilm.media.frames import still
from oldfilm.media.frames.packing import (
    FILLED_HIGH,
    FILLED_LOW,
    FULL_HEADER,
    Packing,
    open_head,
    oriented,
)
from oldfilm.media.header import (
    Header,
    Origin,
    check_dimensions,
    check_supported,
    cut_short,
    head_of,
    outline,
    unlike_source,
)
from oldfilm.media.timecode import keycode_text

DEPTHS = (10,)

_MAGIC = b"\x80\x2a\x5f\xd7"
_METHODS = {5: FILLED_HIGH, 6: FILLED_LOW}
_GENERIC_HEADER = 1024


@dataclass(frozen=True)
class _Fields:
    header: Header
    offset: int
    packing: Packing
    orientation: int

    def oriented(self, array: np.ndarray) -> np.ndarray:
        """Cineon numbers the two flips the other way round from DPX."""
        return oriented(
            array, upwards=self.orientation in (1, 3), leftwards=self.orientation in (2, 3)
        )


def _fields(path: Path, content: bytes | memoryview, size: int) -> _Fields:
    head = open_head(path, content, "Cineon", _MAGIC, _GENERIC_HEADER)
    at, offset = head.at, head.offset
    orientation, channels = at(192, "BB")
    depth, width, height = first = at(198, "BxII")
    interleave, method, signed, _, row_padding = at(680, "BBBBI")
    method &= 0x7F  # The top bit says "as many samples to a word as fit", which is three.
    check_dimensions(path, width, height)
    check_supported(
        path,
        ((depth, channels) != (10, 3), f"{channels} Cineon channels of {depth} bits"),
        (any(at(start, "BxII") != first for start in (226, 254)), "channels of unequal size"),
        (
            interleave in (1, 2) or method not in _METHODS,
            "a Cineon layout other than a word a pixel",
        ),
        (row_padding not in (0, 2**32 - 1), "padded rows"),
        (signed == 1, "signed samples"),
        (3 < orientation <= 7, "rows and columns swapped"),
    )
    packing = Packing(head.order, depth, _METHODS[method], channels)
    if size < offset + packing.size(width, height):
        raise cut_short(path)

    maker, stock, perforations, prefix, count = at(1024, "BBBxII")
    (rate,) = at(1072, "f")
    header = Header(
        replace(pixels.picture_for((height, width, channels), depth), transfer="printing-density"),
        rate if 1 <= rate < math.inf else None,
        keycode=keycode_text(maker, stock, prefix, count, perforations),
    )
    return _Fields(header, offset, packing, orientation)


def check(path: Path) -> str:
    return outline(_fields(path, *head_of(path, FULL_HEADER)).header.picture)


def read(path: Path) -> tuple[np.ndarray, Header]:
    content = memoryview(still.load(path))
    fields = _fields(path, content, len(content))
    picture = fields.header.picture
    array = fields.packing.unpack(content[fields.offset :], picture.width, picture.height)
    return np.ascontiguousarray(fields.oriented(array)), fields.header


def write(path: Path, array: np.ndarray, picture: Picture, source: Origin) -> None:
    """Write the source file with these pixels in the place of its own."""
    if not isinstance(source, Path):
        raise OldfilmError(f"{path} can be written only from a Cineon scan: write DPX.")
    content = bytes(still.load(source))
    fields = _fields(source, content, len(content))
    if outline(fields.header.picture) != outline(picture):
        raise unlike_source(source)
    packed = fields.packing.pack(fields.oriented(array).reshape(picture.height, -1))
    path.write_bytes(content[: fields.offset] + packed + content[fields.offset + len(packed) :])
