"""The few Matroska fields (RFC 9559) that PyAV can neither read nor set."""

import io
import struct
import zlib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO

import av
from av.stream import Stream

SEGMENT, TRACKS, TRACK_ENTRY, NAME, VOID, CRC = 0x18538067, 0x1654AE6B, 0xAE, 0x536E, 0xEC, 0xBF
TRACK_NUMBER, VIDEO, COLOUR = 0xD7, 0xE0, 0x55B0
CLUSTER, BLOCK_GROUP, BLOCK, SIMPLE_BLOCK = 0x1F43B675, 0xA0, 0xA1, 0xA3
DISPLAY_WIDTH, DISPLAY_HEIGHT, DISPLAY_UNIT = 0x54B0, 0x54BA, 0x54B2
CHROMA_SITING_ACROSS, CHROMA_SITING_DOWN = 0x55B7, 0x55B8
CROP = 0x54CC, 0x54BB, 0x54DD, 0x54AA
"""Left, top, right and bottom."""
MAX_CLL, MAX_FALL, MASTERING = 0x55BC, 0x55BD, 0x55D0
MASTERING_FIELDS = (*range(0x55D1, 0x55D9), 0x55DA, 0x55D9)
"""In the order of `geometry.MASTERING`."""
AS_RATIO = 3
"""The display unit in which width and height give only a shape."""

_LACED = 0b110
"""The flags of a block that holds several frames."""

ROOM = " " * 300
"""Appended to a track's title to reserve the bytes that `amend_picture` needs."""


def _number(file: BinaryIO) -> tuple[int, int]:
    """A variable-length integer with its length marker still on, and that marker."""
    first = file.read(1)
    length = 9 - int.from_bytes(first).bit_length()
    return int.from_bytes(first + file.read(length - 1)), 1 << 7 * length


def elements(file: BinaryIO) -> Iterator[tuple[int, int | None]]:
    """Each element's ID and size (None if unknown), with the file placed at its content."""
    while identifier := _number(file)[0]:
        coded, marker = _number(file)
        size, start = coded ^ marker, file.tell()
        yield identifier, None if size == marker - 1 else size
        file.seek(start + size)


def _children(content: bytes) -> list[tuple[int, bytes]]:
    file = io.BytesIO(content)
    return [(identifier, file.read(size or 0)) for identifier, size in elements(file)]


def _element(identifier: int, content: bytes, size_length: int = 0) -> bytes:
    length = size_length or (len(content) + 1).bit_length() // 7 + 1
    size = (1 << 7 * length | len(content)).to_bytes(length)
    return identifier.to_bytes((identifier.bit_length() + 7) // 8) + size + content


def _tracks(file: BinaryIO) -> bytes:
    for wanted in SEGMENT, TRACKS:
        size = next(size for identifier, size in elements(file) if identifier == wanted)
    return file.read(size or 0)


def _entries(tracks: bytes) -> list[bytes]:
    return [content for identifier, content in _children(tracks) if identifier == TRACK_ENTRY]


def _blocks(file: BinaryIO, end: int, parents: tuple[int, ...]) -> Iterator[tuple[int, int]]:
    """Each block's track and flags. Raises ValueError unless the elements fill their parent."""
    for identifier, size in elements(file):
        if size is None or (stop := file.tell() + size) > end:
            break
        if identifier in parents[:1]:
            yield from _blocks(file, stop, parents[1:])
        elif identifier in (BLOCK, SIMPLE_BLOCK):
            coded, marker = _number(file)
            yield coded ^ marker, int.from_bytes(file.read(3)[2:])
        if stop == end:
            return
    raise ValueError("an element has no size, or the wrong one")


def count_pictures(path: Path) -> int | None:
    """The frames of a file's one video track, or None if only FFmpeg can tell.

    FFmpeg would read every picture to count it, and an hour of 2K is most of a terabyte.
    """
    count = 0
    with path.open("rb") as file, suppress(ValueError, OverflowError, StopIteration, KeyError):
        entries = (dict(_children(entry)) for entry in _entries(_tracks(file)))
        is_video = {int.from_bytes(entry[TRACK_NUMBER]): VIDEO in entry for entry in entries}
        end = file.seek(0, io.SEEK_END)
        file.seek(0)
        for track, flags in _blocks(file, end, (SEGMENT, CLUSTER, BLOCK_GROUP)):
            if track not in is_video or (is_video[track] and flags & _LACED):
                return None
            count += is_video[track]
        return count
    return None


def track_fields(stream: Stream) -> dict[int, int]:
    """The integer fields of the track that FFmpeg would write for a copy of this stream.

    Raises ValueError if Matroska cannot hold its codec.
    """
    file = io.BytesIO()
    with av.open(file, "w", format="matroska") as container:
        container.add_stream_from_template(stream, opaque=True)
        container.start_encoding()
    file.seek(0)
    fields, pending = {}, _children(_tracks(file))
    while pending:
        identifier, content = pending.pop()
        if identifier in (TRACK_ENTRY, VIDEO, COLOUR):
            pending += _children(content)
        else:
            fields[identifier] = int.from_bytes(content)
    return fields


def holds(stream: Stream) -> bool:
    """Whether a stream's packets can be copied into Matroska."""
    try:
        return bool(stream.codec_context and track_fields(stream))
    except ValueError, av.FFmpegError:
        return False


def _with_fields(content: bytes, fields: dict[int, Any]) -> bytes:
    """A parent's content with these integers, floats and parents of further fields."""
    children = _children(content)

    def coded(identifier: int, value: Any) -> bytes:
        if isinstance(value, dict):
            return _with_fields(dict(children).get(identifier, b""), value)
        return struct.pack(">d", value) if isinstance(value, float) else value.to_bytes(8)

    kept = (_element(*child) for child in children if child[0] not in fields)
    added = (_element(identifier, coded(identifier, value)) for identifier, value in fields.items())
    return b"".join((*kept, *added))


def _amended(entry: bytes, fields: dict[int, Any]) -> bytes:
    """A track entry of the same length, with the fields in the place of the title's `ROOM`."""
    children = dict(_children(entry))
    children.pop(VOID, None)
    if title := children.pop(NAME).removesuffix(ROOM.encode()):
        children[NAME] = title
    children[VIDEO] = _with_fields(children[VIDEO], fields)
    content = b"".join(_element(*child) for child in children.items())
    return content + _element(VOID, bytes(len(entry) - len(content) - 3), size_length=2)


def amend_picture(path: Path, fields: dict[int, Any]) -> None:
    """Set fields of the picture, which is the first track of a closed file."""
    with path.open("r+b") as file:
        tracks = _tracks(file)
        entry = _entries(tracks)[0]
        # FFmpeg opens the element with a six-byte CRC-32 of the rest.
        rest = tracks[6:].replace(entry, _amended(entry, fields))
        file.seek(-len(tracks), io.SEEK_CUR)
        file.write(_element(CRC, zlib.crc32(rest).to_bytes(4, "little")) + rest)
