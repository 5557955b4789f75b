"""PNG frames."""

import io
import struct
from pathlib import Path

import numpy as np

from oldfilm.errors import ScanError
from oldfilm.imaging.picture import Picture
from oldfilm.media import pixels
from oldfilm.media.frames import still
from oldfilm.media.header import (
    Header,
    Origin,
    check_dimensions,
    cut_short,
    damaged,
    file_size,
    readable,
)

DEPTHS = (8, 16)

_SIGNATURE = b"\x89PNG\r\n\x1a\n"
_AFTER_IHDR = 33
_KINDS = {0: "grey", 2: "rgb", 3: "palette", 4: "grey with alpha", 6: "rgb with alpha"}
_CARRIED = (b"gAMA", b"cHRM", b"sRGB", b"iCCP", b"cICP", b"pHYs", b"tEXt", b"zTXt", b"iTXt")


def _leading_chunks(path: Path) -> list[tuple[bytes, bytes]]:
    """The name and bytes of each chunk before the pixels, in a file that has its ending."""
    size = file_size(path)
    with readable(path), path.open("rb") as file:
        if not _SIGNATURE.startswith(file.read(8)):
            raise damaged(path, "it does not start as a PNG file does")
        chunks = []
        while (head := file.read(8))[4:] != b"IDAT":
            length = int.from_bytes(head[:4]) + 4
            if file.tell() + length > size:
                raise cut_short(path)
            if not head[4:].isalpha():
                raise damaged(path, "a chunk has no name")
            chunks.append((head[4:], head + file.read(length)))
        file.seek(-min(size, 1024), io.SEEK_END)
        if b"IEND\xae\x42\x60\x82" not in file.read():
            raise cut_short(path)
    return chunks


def check(path: Path) -> str:
    chunks = dict(_leading_chunks(path))
    if len(chunks.get(b"IHDR", b"")) != 25:
        raise damaged(path, "it has no image header")
    if b"acTL" in chunks:
        raise ScanError(f"{path} is an animated PNG: save each frame as a file of its own.")
    width, height, depth, kind = struct.unpack_from(">IIBB", chunks[b"IHDR"], 8)
    check_dimensions(path, width, height)
    return f"{width}x{height} {max(depth, 8)}-bit {_KINDS.get(kind, 'unknown')}"


def read(path: Path) -> tuple[np.ndarray, Header]:
    check(path)
    frame = still.decode("png", still.load(path), path)
    return pixels.to_array(frame), Header(pixels.picture_of(frame))


def write(path: Path, array: np.ndarray, picture: Picture, source: Origin) -> None:
    """Write a frame, with the source file's colour profile, resolution and text."""
    import imagecodecs  # Only here, so that reading starts sooner.

    content = imagecodecs.png_encode(
        # The encoder checks the stride of a lone channel too, which `ascontiguousarray` leaves.
        array.ravel().reshape(array.shape),
        level=1,  # Grain leaves little for a slow search to find.
        strategy=imagecodecs.PNG.STRATEGY.RLE,
        filter=imagecodecs.PNG.FILTER.SUB,
    )
    chunks = _leading_chunks(source) if isinstance(source, Path) else []
    # A grey profile is not valid in a colour file.
    was_grey = any(name == b"IHDR" and chunk[17] in (0, 4) for name, chunk in chunks)
    kept = set(_CARRIED) - ({b"iCCP"} if was_grey and picture.model == "rgb" else set())
    carried = b"".join(chunk for name, chunk in chunks if name in kept)
    path.write_bytes(b"".join((content[:_AFTER_IHDR], carried, content[_AFTER_IHDR:])))
