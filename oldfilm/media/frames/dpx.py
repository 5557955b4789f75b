"""DPX frames (SMPTE 268M). FFmpeg decodes the pixels, and the header is read here."""

import math
import struct
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from oldfilm.errors import ScanError
from oldfilm.imaging.picture import Picture
from oldfilm.media import pixels
from oldfilm.media.frames import still
from oldfilm.media.frames.packing import (
    FILLED_HIGH,
    FULL_HEADER,
    PACKED,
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
    damaged,
    head_of,
    unlike_source,
)
from oldfilm.media.timecode import keycode_numbers, keycode_text, timecode_text, timecode_word

DEPTHS = (8, 10, 12, 16)

_MAGIC = b"SDPX"
_CHANNELS = {1: 1, 2: 1, 3: 1, 4: 1, 6: 1, 50: 3, 51: 4}
_DESCRIPTORS = {1: 6, 3: 50, 4: 51}
# 13 is the Academy's printing density, ADX.
_LOG_TRANSFERS = {13: "printing-density", 1: "printing-density", 3: "logarithmic"}
_TRANSFER_CODES = {name: code for code, name in _LOG_TRANSFERS.items()} | {"linear": 2, "bt709": 6}
_PRIMARIES_CODES = {"bt709": 6, "bt470bg": 7, "smpte170m": 8}
_GENERIC_HEADER = 1664
# The position and length of each part of the keycode, in the order in which it is read out.
_KEYCODE = ((1664, 2), (1666, 2), (1670, 6), (1676, 4), (1668, 2))
# Text that is not stated is zeros, and numbers are all ones.
_TEXT = ((36, 660), (664, 768), (820, 852), (1432, 1620), (1664, 1712), (1732, 1920))


@dataclass(frozen=True)
class _Fields:
    offset: int
    width: int
    height: int
    packing: Packing
    orientation: int
    transfer: int
    rate: float | None
    aspect: tuple[int, int] | None
    timecode: str | None
    keycode: str | None

    def oriented(self, array: np.ndarray) -> np.ndarray:
        return oriented(
            array, upwards=self.orientation in (2, 3), leftwards=self.orientation in (1, 3)
        )


def _fields(path: Path, content: bytes | memoryview, size: int) -> _Fields:
    head = open_head(path, content, "DPX", _MAGIC, _GENERIC_HEADER)
    at, offset = head.at, head.offset
    (stated_size,) = at(16, "I")
    orientation, images, width, height = at(768, "HHII")
    descriptor, transfer, _, depth, method, encoding = at(800, "BBBBHH")
    check_dimensions(path, width, height)
    check_supported(
        path,
        (depth not in DEPTHS, f"{depth}-bit samples"),
        (descriptor not in _CHANNELS, f"DPX descriptor {descriptor}"),
        (1 < images <= 8, f"{images} image elements"),
        (3 < orientation <= 7, "rows and columns swapped"),
        (encoding == 1, "run-length encoding"),
        (depth in (10, 12) and method > 2, f"DPX packing {method}"),
    )

    packing = Packing(head.order, depth, method, _CHANNELS[descriptor])
    # Rows may or may not be padded to whole words, and a padded file that lost its last bytes
    # would be decoded askew as an unpadded one. The size field tells them apart, but also lies.
    padded, bare = packing.size(width, height), height * math.floor(packing.row_bytes(width))
    if size < offset + (padded if stated_size > size or _beyond_ffmpeg(packing) else bare):
        raise cut_short(path)
    if method == PACKED and padded < size - offset == replace(packing, method=FILLED_HIGH).size(
        width, height
    ):
        raise damaged(path, "it says that its samples are packed, but has the size of filled ones")

    rate = next((rate for rate in at(1724, "f") + at(1940, "f") if 0 < rate < math.inf), None)
    aspect = at(1628, "II")
    parts = [at(start, f"{length}s")[0].strip(b"\0\xff ") or b"0" for start, length in _KEYCODE]
    return _Fields(
        offset=offset,
        width=width,
        height=height,
        packing=packing,
        orientation=orientation,
        transfer=transfer,
        rate=rate,
        aspect=aspect if 0 < max(aspect) < min(10 * min(aspect), 2**31) else None,
        timecode=timecode_text(at(1920, "I")[0], rate),
        keycode=keycode_text(*map(int, parts)) if b"".join(parts).isdigit() else None,
    )


def _beyond_ffmpeg(packing: Packing) -> bool:
    return (packing.depth, packing.method) == (10, PACKED)


def check(path: Path) -> str:
    fields = _fields(path, *head_of(path, FULL_HEADER))
    packing = fields.packing
    return f"{fields.width}x{fields.height} {packing.depth}-bit {packing.channels}-channel"


def _decode(path: Path, content: still.Content, fields: _Fields) -> tuple[np.ndarray, Picture]:
    """The samples in their stored order."""
    if _beyond_ffmpeg(fields.packing):
        stored = memoryview(content)[fields.offset :]
        array = fields.packing.unpack(stored, fields.width, fields.height)
        return array, pixels.picture_for(array.shape, 10)
    frame = still.decode("dpx", content, path)
    return pixels.to_array(frame), pixels.picture_of(frame)


def read(path: Path) -> tuple[np.ndarray, Header]:
    content = still.load(path)
    fields = _fields(path, memoryview(content), content.size)
    array, picture = _decode(path, content, fields)
    header = Header(
        replace(picture, transfer=_LOG_TRANSFERS.get(fields.transfer, picture.transfer)),
        fields.rate,
        sample_aspect=fields.aspect,
        timecode=fields.timecode,
        keycode=fields.keycode,
    )
    return np.ascontiguousarray(fields.oriented(array)), header


def _new_head(picture: Picture, stated: Header) -> bytes:
    head = bytearray(b"\xff" * FULL_HEADER)
    for start, stop in _TEXT:
        head[start:stop] = bytes(stop - start)

    def put(position: int, layout: str, *values: object) -> None:
        struct.pack_into(">" + layout, head, position, *values)

    depth = picture.bit_depth
    put(0, "4sI8sIIIII", _MAGIC, FULL_HEADER, b"V2.0", 0, 1, _GENERIC_HEADER, 384, 0)
    put(160, "7s", b"oldfilm")
    put(768, "HHII", 0, 1, picture.width, picture.height)
    limited = picture.range == "limited"
    black, white = (16 << depth - 8, 235 << depth - 8) if limited else (0, picture.peak)
    put(780, "II", 0, black)
    put(792, "I", white)
    put(
        801,
        "BB",
        _TRANSFER_CODES.get(picture.transfer, 0),
        _PRIMARIES_CODES.get(picture.primaries, 0),
    )
    put(803, "BHHI", depth, FILLED_HIGH if depth in (10, 12) else PACKED, 0, FULL_HEADER)
    if stated.sample_aspect:
        put(1628, "II", *stated.sample_aspect)
    if stated.rate:
        put(1724, "f", float(stated.rate))
        put(1940, "f", float(stated.rate))
    if (word := timecode_word(stated.timecode)) is not None:
        put(1920, "I", word)
    for (start, length), number in zip(
        _KEYCODE, keycode_numbers(stated.keycode) or (), strict=False
    ):
        put(start, f"{length}s", b"%0*d" % (length, number))
    return bytes(head)


def _blank(head: bytes, picture: Picture) -> bytes:
    """A black frame under this header, which is altered to the picture's channels."""
    order, content = ">" if head.startswith(_MAGIC) else "<", bytearray(head)
    (method,) = struct.unpack_from(f"{order}H", head, 804)
    size = Packing(order, picture.bit_depth, method, picture.channels).size(
        picture.width, picture.height
    )
    content[800] = _DESCRIPTORS[picture.channels]
    struct.pack_into(f"{order}I", content, 16, len(head) + size)
    struct.pack_into(f"{order}II", content, 812, 0, 0)  # No padding after rows or the picture.
    return bytes(content) + bytes(size)


def write(path: Path, array: np.ndarray, picture: Picture, source: Origin) -> None:
    """Write the source file with these pixels in the place of its own."""
    named = source if isinstance(source, Path) else path
    if isinstance(source, Path):
        content = bytes(still.load(source))
        fields = _fields(source, content, len(content))
        if (fields.height, fields.width, fields.packing.depth) != (
            *picture.shape[:2],
            picture.bit_depth,
        ):
            raise unlike_source(source)
        if fields.packing.channels != picture.channels:
            content = _blank(content[: fields.offset], picture)
    else:
        content = _blank(_new_head(picture, source or Header(picture)), picture)
    fields = _fields(named, content, len(content))
    stored = fields.oriented(array)
    # No field says whether a scanner pads its rows, so the decoder is asked which way is right.
    for rows in stored.reshape(fields.height, -1), stored.reshape(1, -1):
        packed = fields.packing.pack(rows)
        end = fields.offset + len(packed)
        written = (content[: fields.offset] + packed + content[end:])[: len(content)]
        if np.array_equal(_decode(path, written, fields)[0], stored):
            path.write_bytes(written)
            return
    raise ScanError(f"{named} has a DPX packing that cannot be written: write a .mkv file.")
