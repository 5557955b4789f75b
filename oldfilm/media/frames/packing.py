"""What DPX and Cineon share: how a header opens, and how samples lie in 32-bit words."""

import math
import struct
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from oldfilm.media.header import cut_short, damaged

PACKED, FILLED_HIGH, FILLED_LOW = 0, 1, 2
"""DPX's numbers: no spare bits, or samples at the top or the bottom of a word."""

FULL_HEADER = 2048


@dataclass(frozen=True)
class Head:
    """A header's bytes, with all ones, which state nothing, for any part that it lacks."""

    content: bytes
    order: str
    offset: int
    """Where the picture starts."""

    def at(self, position: int, layout: str) -> tuple:
        return struct.unpack_from(self.order + layout, self.content, position)


def open_head(
    path: Path, content: bytes | memoryview, format: str, magic: bytes, least: int
) -> Head:
    """`magic` starts a big-endian file, and `least` is the size of the part that it must have."""
    head = bytes(content[:FULL_HEADER])
    order = {magic: ">", magic[::-1]: "<"}.get(head[:4])
    if order is None:
        raise damaged(path, f"it does not start as a {format} file does")
    if len(head) < least:
        raise cut_short(path)
    (offset,) = struct.unpack_from(f"{order}I", head, 4)
    if offset < least:
        raise damaged(path, "its picture starts inside its header")
    return Head(head[:offset].ljust(FULL_HEADER, b"\xff"), order, offset)


@dataclass(frozen=True)
class Packing:
    order: str
    """`<` or `>`."""
    depth: int
    method: int
    channels: int

    def row_bytes(self, width: int) -> float:
        """Before any padding."""
        bits = {10: 32 / 3, 12: 16}.get(self.depth, self.depth) if self.method else self.depth
        return round(width * self.channels * bits, 3) / 8

    def size(self, width: int, height: int) -> int:
        """Bytes of a picture whose rows are padded to whole words."""
        return height * 4 * math.ceil(self.row_bytes(width) / 4)

    def pack(self, rows: np.ndarray) -> bytes:
        """Rows of samples as stored, each padded to a whole word."""
        if self.depth == 10 and self.method:
            triples = np.moveaxis(_groups(rows, 3), -1, 0)
            words = np.zeros(triples.shape[1:], "u4")
            for samples, shift in zip(triples, self._shifts, strict=True):
                words |= samples.astype("u4") << shift
        elif self.depth in (10, 12) and not self.method:
            fours = np.moveaxis(_groups(rows, 4), -1, 0)
            joined = np.zeros(fours.shape[1:], "<u8")
            for place, samples in enumerate(fours):
                joined |= samples.astype("u8") << place * self.depth
            octets = joined[..., None].view("u1")[..., : self.depth // 2].reshape(len(rows), -1)
            length = math.ceil(rows.shape[1] * self.depth / 8)
            words = np.ascontiguousarray(_groups(octets[:, :length], 4)).view("<u4")
        else:
            shift = 4 if self.depth == 12 and self.method == FILLED_HIGH else 0
            samples = _groups(rows << shift, 4 // rows.itemsize)
            return samples.astype(f"{self.order}u{rows.itemsize}").tobytes()
        return words.astype(f"{self.order}u4").tobytes()

    def unpack(self, content: memoryview, width: int, height: int) -> np.ndarray:
        """The inverse of `pack` at 10 bits, as `(y, x, channel)`."""
        count = width * self.channels
        stored = np.frombuffer(content[: self.size(width, height)], f"{self.order}u4")
        words = stored.astype("<u4").reshape(height, -1)
        shifts = self._shifts
        if not self.method:
            fives = _groups(words.view("u1"), 5)
            words = np.pad(fives, ((0, 0), (0, 0), (0, 3))).view("<u8")[..., 0]
            shifts = (0, 10, 20, 30)
        samples = np.empty((*words.shape, len(shifts)), "<u2")
        for place, shift in enumerate(shifts):
            np.right_shift(words, shift, out=samples[..., place], casting="unsafe")
        samples &= 1023
        return samples.reshape(height, -1)[:, :count].reshape(height, width, self.channels)

    @property
    def _shifts(self) -> tuple[int, ...]:
        """Colour fills a word from its top, and luma from its bottom."""
        shifts = (2, 12, 22) if self.method == FILLED_HIGH else (0, 10, 20)
        return shifts if self.channels == 1 else shifts[::-1]


def oriented(array: np.ndarray, *, upwards: bool, leftwards: bool) -> np.ndarray:
    """Stored order to top row and left column first, or back."""
    return array[:: -1 if upwards else 1, :: -1 if leftwards else 1]


def _groups(rows: np.ndarray, size: int) -> np.ndarray:
    """`(row, group, sample)`, with zeros to fill each row's last group."""
    if spare := -rows.shape[1] % size:
        rows = np.pad(rows, ((0, 0), (0, spare)))
    return rows.reshape(len(rows), -1, size)
