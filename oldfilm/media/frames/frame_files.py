"""Writing a reel as frame files, and reading them back."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import count, zip_longest
from pathlib import Path
from typing import Literal

import numpy as np

from oldfilm.errors import OldfilmError
from oldfilm.imaging.picture import Picture
from oldfilm.imaging.threads import in_parallel
from oldfilm.media import pixels
from oldfilm.media.frames import sequence
from oldfilm.media.header import Header, Origin, unlike_written
from oldfilm.media.kinds import frame_format, stem_of
from oldfilm.media.video import encoding
from oldfilm.schemas.scan import ScanInfo
from oldfilm.schemas.timecode import timecode_after

type Format = Literal["dpx", "tiff", "exr", "png", "cineon"]


def sequence_loss(format: str, picture: Picture) -> str | None:
    """What frame files of this format cannot hold of a picture, in words."""
    if picture.floating:
        return None if format in ("exr", "tiff") else "the floating-point samples"
    if format == "exr":
        return "the integer code values"
    if format == "dpx" and picture.alpha and picture.model == "grey":
        return "the alpha channel"
    return None


def write_sequence(
    folder: Path,
    format: Format,
    frames: Iterable[np.ndarray],
    info: ScanInfo,
    sources: Sequence[Path] = (),
) -> list[Path]:
    """Write native frames into a folder, and return the files in order.

    `sources` are the scan's frame files, which give their names and header metadata. Without
    them, frames are numbered from 000001.
    """
    if loss := sequence_loss(format, info.picture):
        raise OldfilmError(
            f"{folder} cannot hold {loss} as {format.upper()}: choose another format."
        )
    folder.mkdir(exist_ok=True)
    suffix = next(suffix for suffix, name in sequence.FORMATS.items() if name == format)
    if not sources:
        numbered = ((folder / f"{number:06}{suffix}", None) for number in count(1))
        return write_frames(format, zip(frames, numbered, strict=False), info)
    places = (
        (folder / (source.name if _is(format, source) else stem_of(source) + suffix), source)
        for source in sources
    )
    return write_frames(format, zip(frames, places, strict=True), info)


def write_frames(
    format: str, jobs: Iterable[tuple[np.ndarray, tuple[Path, Path | None]]], info: ScanInfo
) -> list[Path]:
    """Write each frame to its path, with the metadata of the file that it came from."""
    writer = sequence.format_named(format)
    picture, convert = _storable(info, writer.DEPTHS)

    def origin(index: int, source: Path | None) -> Origin:
        if source and _is(format, source):
            return source
        timecode, keycode = timecode_after(info.timecode, index, info.fps), None
        # Of the formats that state these, only Cineon is ever written as another.
        if source and _is("cineon", source):
            keycode = sequence.format_of(source).read(source)[1].keycode
        return Header(picture, info.fps, info.sample_aspect, timecode=timecode, keycode=keycode)

    def write(job: tuple[int, np.ndarray, Path, Path | None]) -> Path:
        index, array, path, source = job
        writer.write(path, array, picture, origin(index, source))
        return path

    converted = ((index, convert(array), *place) for index, (array, place) in enumerate(jobs))
    return list(in_parallel(write, converted))


def read_sequence(files: Sequence[Path], info: ScanInfo) -> Iterator[np.ndarray]:
    """The frames that `write_sequence` stored in these files."""
    return sequence.read_all(files, _storable(info, sequence.format_of(files[0]).DEPTHS)[0])


def check_sequence(files: Sequence[Path], frames: Iterable[np.ndarray], info: ScanInfo) -> None:
    """Raise OldfilmError unless the files hold, bit for bit, what these native frames give."""
    convert = _storable(info, sequence.format_of(files[0]).DEPTHS)[1]
    for index, (found, frame) in enumerate(zip_longest(read_sequence(files, info), frames)):
        # As bytes, because NaN does not equal itself.
        if found is None or frame is None or found.tobytes() != convert(frame).tobytes():
            raise unlike_written(files[0].parent, f"frame {index}")


def _is(format: str, path: Path) -> bool:
    return frame_format(path) == format


def _storable(
    info: ScanInfo, depths: tuple[int, ...]
) -> tuple[Picture, Callable[[np.ndarray], np.ndarray]]:
    """The nearest grey or RGB picture of one of these depths, and the conversion to it."""
    picture = info.picture
    bits = picture.bit_depth

    def native(array: np.ndarray) -> np.ndarray:
        return pixels.check_native(array, picture)

    if picture.model == "yuv":
        depth = 8 if bits == 8 else 16
        rgb = replace(picture, model="rgb", bit_depth=depth, chroma_block=(1, 1), range="full")
        convert = encoding.converter(encoding.resolved(picture), rgb, info)
        return rgb, lambda array: pixels.to_array(convert(native(array)))
    if picture.floating or bits in depths:
        return picture, native
    # Repeating the top bits keeps white white, and a shift gives the code values back.
    return replace(picture, bit_depth=16), lambda a: native(a) << 16 - bits | a >> 2 * bits - 16
