"""DPX frames (SMPTE 268M). FFmpeg decodes the pixels, and the header is read here."""

import math
import struct
from dataclasses import dataclass, replace
from pathlib import Path

import av
import numpy as np

from oldfilm.errors import ScanError
from oldfilm.imaging.picture import Picture
from oldfilm.media import pixels, still
from oldfilm.media.header import (
    Header,
    check_dimensions,
    cut_short,
    damaged,
    file_size,
    readable,
    unsupported,
)

DEPTHS = (8, 10, 12, 16)

_BYTE_ORDERS = {b"SDPX": ">", b"XPDS": "<"}
_CHANNELS = {1: 1, 2: 1, 3: 1, 4: 1, 6: 1, 50: 3, 51: 4}
_LOG_TRANSFERS = {1: "printing-density", 3: "logarithmic"}
_GENERIC_HEADER, _FULL_HEADER = 1664, 2048


@dataclass(frozen=True)
class _Fields:
    order: str
    offset: int
    width: int
    height: int
    channels: int
    depth: int
    packing: int
    orientation: int
    transfer: int
    rate: float | None
    aspect: tuple[int, int] | None
    timecode: str | None

    def oriented(self, array: np.ndarray) -> np.ndarray:
        """Stored order to top row and left column first, or back."""
        return array[:: -1 if self.orientation & 2 else 1, :: -1 if self.orientation & 1 else 1]


def _fields(path: Path, head: bytes, size: int) -> _Fields:
    order = _BYTE_ORDERS.get(head[:4])
    if order is None:
        raise damaged(path, "it does not start as a DPX file does")
    if size < _GENERIC_HEADER:
        raise cut_short(path)
    offset, stated_size = struct.unpack_from(f"{order}4xI8xI", head)
    # The film and television headers are optional, and what is not stated is all ones.
    head = head[: min(max(offset, _GENERIC_HEADER), _FULL_HEADER)].ljust(_FULL_HEADER, b"\xff")

    def at(position: int, layout: str) -> tuple:
        return struct.unpack_from(order + layout, head, position)

    orientation, images, width, height = at(768, "HHII")
    descriptor, transfer, _, depth, packing, encoding = at(800, "BBBBHH")
    check_dimensions(path, width, height)
    for refused, what in (
        (depth not in DEPTHS, f"{depth}-bit samples"),
        (descriptor not in _CHANNELS, f"DPX descriptor {descriptor}"),
        (1 < images <= 8, f"{images} image elements"),
        (3 < orientation <= 7, "rows and columns swapped"),
        (encoding == 1, "run-length encoding"),
        (depth == 10 and packing not in (1, 2), "10-bit samples that are not filled to words"),
    ):
        if refused:
            raise unsupported(path, what)

    channels = _CHANNELS[descriptor]
    bits = 32 / 3 if depth == 10 else 16 if depth == 12 and packing else depth
    # Rows may or may not be padded to whole words, and a padded file that lost its last bytes
    # would be decoded askew as an unpadded one. The size field tells them apart, but also lies.
    row = round(width * channels * bits, 3) / 8
    if size < offset + height * (4 * math.ceil(row / 4) if stated_size > size else math.floor(row)):
        raise cut_short(path)

    rates = (rate for rate in at(1724, "f") + at(1940, "f") if 0 < rate < math.inf)
    aspect, (timecode,) = at(1628, "II"), at(1920, "I")
    digits = f"{timecode:08x}"
    return _Fields(
        order=order,
        offset=offset,
        width=width,
        height=height,
        channels=channels,
        depth=depth,
        packing=packing,
        orientation=orientation if orientation <= 3 else 0,
        transfer=transfer,
        rate=next(rates, None),
        aspect=aspect if 0 < max(aspect) < min(10 * min(aspect), 2**31) else None,
        timecode=":".join(digits[i : i + 2] for i in (0, 2, 4, 6)) if digits.isdigit() else None,
    )


def check(path: Path) -> str:
    size = file_size(path)
    with readable(path), path.open("rb") as file:
        fields = _fields(path, file.read(_FULL_HEADER), size)
    return f"{fields.width}x{fields.height} {fields.depth}-bit {fields.channels}-channel"


def read(path: Path) -> tuple[np.ndarray, Header]:
    content = still.load(path)
    fields = _fields(path, content, len(content))
    frame = still.decode("dpx", content, path)
    picture = pixels.picture_of(frame)
    picture = replace(picture, transfer=_LOG_TRANSFERS.get(fields.transfer, picture.transfer))
    header = Header(picture, fields.rate, sample_aspect=fields.aspect, timecode=fields.timecode)
    return np.ascontiguousarray(fields.oriented(pixels.to_array(frame))), header


def _groups(rows: np.ndarray, size: int) -> np.ndarray:
    """`(row, group, sample)`, with zeros to fill each row's last group."""
    if spare := -rows.shape[1] % size:
        rows = np.pad(rows, ((0, 0), (0, spare)))
    return rows.reshape(len(rows), -1, size)


def _pack(rows: np.ndarray, fields: _Fields) -> bytes:
    """Rows of samples as stored, each padded to a whole 32-bit word."""
    if fields.depth == 10:
        triples = _groups(rows, 3)
        # Colour fills a word from its top, and luma from its bottom.
        low, middle, high = np.moveaxis(triples, -1, 0)[:: 1 if fields.channels == 1 else -1]
        words = high.astype("u4") << 20 | middle.astype("u4") << 10 | low
        return (words << (2 if fields.packing == 1 else 0)).astype(f"{fields.order}u4").tobytes()
    if fields.depth == 12 and not fields.packing:
        first, second = np.moveaxis(_groups(rows, 2), -1, 0)
        octets = np.stack([first, first >> 8 | second << 4, second >> 4], -1).astype("u1")
        length = math.ceil(rows.shape[1] * 12 / 8)
        words = np.ascontiguousarray(_groups(octets.reshape(len(rows), -1)[:, :length], 4))
        return words.view("<u4").astype(f"{fields.order}u4").tobytes()
    shift = 4 if fields.depth == 12 and fields.packing == 1 else 0
    samples = _groups(rows << shift, 4 // rows.itemsize)
    return samples.astype(rows.dtype.newbyteorder(fields.order)).tobytes()  # type: ignore[arg-type]


def _template(picture: Picture) -> bytes:
    """A blank frame with FFmpeg's header, altered to this picture's depth."""
    encoder = av.CodecContext.create("dpx", "w")
    assert isinstance(encoder, av.VideoCodecContext)
    encoder.width, encoder.height = picture.width, picture.height
    encoder.pix_fmt = {1: "gray16be", 3: "rgb48be", 4: "rgba64be"}[picture.channels]
    blank = pixels.to_frame(np.zeros(picture.shape, "u2"), encoder.pix_fmt)
    head = bytearray(bytes(encoder.encode(blank)[0])[:_GENERIC_HEADER])
    head[801] = next((n for n, name in _LOG_TRANSFERS.items() if name == picture.transfer), 0)
    head[803], head[805] = picture.bit_depth, picture.bit_depth in (10, 12)
    samples_a_word = {8: 4, 10: 3}.get(picture.bit_depth, 2)
    size = 4 * picture.height * math.ceil(picture.width * picture.channels / samples_a_word)
    struct.pack_into(">I", head, 16, len(head) + size)
    return bytes(head) + bytes(size)


def write(path: Path, array: np.ndarray, picture: Picture, source: Path | None) -> None:
    """Write the source file with these pixels in the place of its own."""
    content = still.load(source) if source else _template(picture)
    fields = _fields(source or path, content, len(content))
    if (fields.height, fields.width, fields.channels, fields.depth) != (
        *picture.shape,
        picture.bit_depth,
    ):
        raise ScanError(f"{source} is not laid out as its restored frame is: write a .mkv file.")
    stored = fields.oriented(array)
    # No field says whether a scanner pads its rows, so the decoder is asked which way is right.
    for rows in stored.reshape(fields.height, -1), stored.reshape(1, -1):
        packed = _pack(rows, fields)
        end = fields.offset + len(packed)
        written = (content[: fields.offset] + packed + content[end:])[: len(content)]
        if np.array_equal(pixels.to_array(still.decode("dpx", written, path)), stored):
            path.write_bytes(written)
            return
    raise ScanError(
        f"{source or path} has a DPX packing that cannot be written: write a .mkv file."
    )
