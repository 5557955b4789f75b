"""Cineon frames (Kodak, version 4.5): printing densities, as 10-bit RGB in 32-bit words."""

import math
import struct
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from oldfilm.errors import OldfilmError
from oldfilm.imaging.picture import Picture
from oldfilm.media import codes, pixels, still
from oldfilm.media.header import (
    Header,
    check_dimensions,
    check_supported,
    cut_short,
    damaged,
    head_of,
    outline,
    unlike_source,
)
from oldfilm.media.packing import FILLED_HIGH, FILLED_LOW, Packing, oriented

DEPTHS = (10,)

_BYTE_ORDERS = {b"\x80\x2a\x5f\xd7": ">", b"\xd7\x5f\x2a\x80": "<"}
_METHODS = {5: FILLED_HIGH, 6: FILLED_LOW}
_GENERIC_HEADER, _FULL_HEADER = 1024, 2048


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
    head = bytes(content[:_FULL_HEADER])
    order = _BYTE_ORDERS.get(head[:4])
    if order is None:
        raise damaged(path, "it does not start as a Cineon file does")
    if size < _GENERIC_HEADER:
        raise cut_short(path)
    (offset,) = struct.unpack_from(f"{order}I", head, 4)
    if offset < _GENERIC_HEADER:
        raise damaged(path, "its picture starts inside its header")
    head = head[:offset].ljust(_FULL_HEADER, b"\xff")

    def at(position: int, layout: str) -> tuple:
        return struct.unpack_from(order + layout, head, position)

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
    packing = Packing(order, depth, _METHODS[method], channels)
    if size < offset + packing.size(width, height):
        raise cut_short(path)

    maker, stock, perforations, prefix, count = at(1024, "BBBxII")
    (rate,) = at(1072, "f")
    header = Header(
        replace(pixels.picture_for((height, width, channels), depth), transfer="printing-density"),
        rate if 1 <= rate < math.inf else None,
        keycode=codes.keycode_text(maker, stock, prefix, count, perforations),
    )
    return _Fields(header, offset, packing, orientation)


def check(path: Path) -> str:
    return outline(_fields(path, *head_of(path, _FULL_HEADER)).header.picture)


def read(path: Path) -> tuple[np.ndarray, Header]:
    content = memoryview(still.load(path))
    fields = _fields(path, content, len(content))
    picture = fields.header.picture
    array = fields.packing.unpack(content[fields.offset :], picture.width, picture.height)
    return np.ascontiguousarray(fields.oriented(array)), fields.header


def write(
    path: Path,
    array: np.ndarray,
    picture: Picture,
    source: Path | None,
    stated: Header | None = None,
) -> None:
    """Write the source file with these pixels in the place of its own."""
    if source is None:
        raise OldfilmError(f"{path} can be written only from a Cineon scan: write DPX.")
    content = bytes(still.load(source))
    fields = _fields(source, content, len(content))
    if outline(fields.header.picture) != outline(picture):
        raise unlike_source(source)
    packed = fields.packing.pack(fields.oriented(array).reshape(picture.height, -1))
    path.write_bytes(content[: fields.offset] + packed + content[fields.offset + len(packed) :])
