"""Whether a container is as long as it says. FFmpeg reads most cut files without complaint."""

import struct
from itertools import islice
from pathlib import Path
from typing import BinaryIO

from oldfilm.media.header import cut_short, file_size, readable
from oldfilm.media.video import matroska


def check_whole(path: Path) -> None:
    size = file_size(path)
    with readable(path), path.open("rb") as file:
        head = file.read(28)
        file.seek(0)
        if head.startswith(b"\x1a\x45\xdf\xa3"):
            stated = _matroska_length(file, size)
        elif head[4:8] in (b"ftyp", b"moov", b"mdat", b"wide", b"free"):
            stated = _quicktime_length(file, size)
        elif head.startswith(b"RIFF"):
            stated = _riff_length(file)
        elif head.startswith(b"FORM"):
            stated = 8 + int.from_bytes(head[4:8])
        elif head.startswith(b"riff"):  # Wave64, in which a size of all ones was never filled in.
            stated = int.from_bytes(head[16:24], "little") * (head[23:24] == b"\0")
        elif head.startswith((b"RF64", b"BW64")):
            stated = 8 + int.from_bytes(head[20:28], "little")
        else:
            return
    if stated > size:
        raise cut_short(path)


def _matroska_length(file: BinaryIO, size: int) -> int:
    for identifier, length in islice(matroska.elements(file), 4):
        end = file.tell() + (length or 0)
        if identifier == matroska.SEGMENT or length is None or end > size:
            return end
    return size + 1


def _quicktime_length(file: BinaryIO, size: int) -> int:
    end = 0
    while end < size:
        file.seek(end)
        length, kind, long_length = struct.unpack(">I4sQ", file.read(16).ljust(16, b"\0"))
        if end + 8 > size:
            return end + 8
        length = long_length if length == 1 else length
        # The last box may run to the end of the file, or be followed by a vendor's trailer.
        if length < 8 or not kind.isalnum():
            break
        end += length
    return end


def _riff_length(file: BinaryIO) -> int:
    end = 0
    # An AVI over a gigabyte is a chain of RIFF chunks.
    while (head := file.read(8)).startswith(b"RIFF"):
        length = int.from_bytes(head[4:], "little")
        if length == 0xFFFFFFFF:  # Written to a pipe, so never filled in.
            break
        end = file.tell() + length
        file.seek(end + length % 2)
    return end
