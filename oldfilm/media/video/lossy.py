"""What H.264 and ProRes share: turning any native frame into YUV, and checking the result."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

import av
import numpy as np
from av.container import OutputContainer

from oldfilm.imaging.colour import to_rgb
from oldfilm.imaging.display import for_display, is_display_ready
from oldfilm.imaging.picture import Picture
from oldfilm.media import pixels
from oldfilm.media.header import unlike_written
from oldfilm.media.scan import open_scan
from oldfilm.media.video import encoding
from oldfilm.media.video.pieces import Joined
from oldfilm.schemas.scan import ScanInfo

_IMPLIED_PRIMARIES = {"smpte170m": "smpte170m", "bt470bg": "bt470bg", "bt2020nc": "bt2020"}


def as_yuv(picture: Picture, depth: int, block: tuple[int, int]) -> Picture:
    if picture.model != "yuv":
        picture = replace(picture, model="yuv", matrix="bt709", range="limited")
    return replace(encoding.resolved(picture), bit_depth=depth, chroma_block=block, alpha=False)


def for_players(info: ScanInfo, depth: int, block: tuple[int, int]) -> Picture:
    """Limited-range YUV that is padded to whole chroma blocks, with every colour tag stated."""
    coded = as_yuv(info.picture, depth, block)
    rows = block[0] * (2 if info.field_order in encoding.FIRST_FIELD else 1)
    coded = replace(
        coded,
        width=coded.width + -coded.width % block[1],
        height=coded.height + -coded.height % rows,
        range="limited",
    )
    if coded.primaries == "unspecified":
        coded = replace(coded, primaries=_IMPLIED_PRIMARIES.get(coded.matrix, "bt709"))
    # Scanners and FFmpeg write "linear" into DPX headers by default, and players would obey it.
    if coded.transfer in ("unspecified", "linear"):
        coded = replace(coded, transfer="bt709")
    return coded


def rendered(frames: encoding.Frames, info: ScanInfo) -> tuple[encoding.Frames, ScanInfo]:
    """The frames as a screen should show them, and what they then are."""
    picture = info.picture
    if is_display_ready(picture):
        return frames, info

    def shown(array: np.ndarray) -> np.ndarray:
        rgb = for_display(to_rgb(array, picture), picture)[..., : picture.colours]
        return np.rint(rgb * 65535).astype("<u2")

    render: Callable[[np.ndarray], np.ndarray] = shown
    channels = picture.colours
    is_converted = picture.is_xyz or picture.is_hdr
    if not (picture.floating or is_converted or picture.model == "yuv"):
        codes = np.arange(picture.peak + 1, dtype=picture.dtype)
        table = shown(np.dstack([codes] * channels))[0, :, 0]

        def render(array: np.ndarray) -> np.ndarray:
            return table[array[..., :channels]]

    result = pixels.picture_for((picture.height, picture.width, channels), 16)
    result = replace(
        result, primaries="bt709" if is_converted else picture.primaries, transfer="iec61966-2-1"
    )
    if not isinstance(frames, Joined):
        frames = (render(pixels.check_native(array, picture)) for array in frames)
    return frames, info.model_copy(update={"picture": result})


def within_aperture(frames: encoding.Frames, info: ScanInfo) -> tuple[encoding.Frames, ScanInfo]:
    """The frames cut to their clean aperture, and what they then are."""
    if not info.crop:
        return frames, info
    picture, (left, top, right, bottom) = encoding.resolved(info.picture), info.crop
    width, height = picture.width - left - right, picture.height - top - bottom
    # An odd line would swap the fields, and part of a block would shift the chroma.
    rows = picture.chroma_block[0] * (2 if info.field_order in encoding.FIRST_FIELD else 1)
    top, left = top - top % rows, left - left % picture.chroma_block[1]
    if not isinstance(frames, Joined):
        frames = (array[top : top + height, left : left + width] for array in frames)
    shown = replace(picture, width=width, height=height)
    return frames, info.model_copy(update={"picture": shown, "crop": None})


def add_coded(
    output: OutputContainer,
    codec: str,
    options: dict[str, str],
    frames: encoding.Frames,
    info: ScanInfo,
    coded: Picture,
) -> tuple[av.VideoStream, Iterator[av.Packet]]:
    """Add a stream of `coded` YUV to the output now, and return it with the packets to mux."""
    picture = info.picture
    padding = ((0, coded.height - picture.height), (0, coded.width - picture.width), (0, 0))
    source = replace(
        encoding.resolved(picture), width=coded.width, height=coded.height, alpha=coded.alpha
    )
    # swscale takes all grey and RGB for full range, so grey goes in as YUV, and RGB is stretched.
    if picture.model == "grey":
        source = replace(source, model="yuv", matrix=coded.matrix, chroma_block=coded.chroma_block)
    stretch = (picture.model, picture.range) == ("rgb", "limited")
    if stretch:
        source = replace(source, range="full")

    def prepared(array: np.ndarray) -> np.ndarray:
        array, alpha = np.split(pixels.check_native(array, picture), [picture.colours], -1)
        if stretch:
            array = np.rint(to_rgb(array, picture).clip(0, 1) * picture.peak).astype(array.dtype)
        if picture.model == "grey":
            array = np.dstack(
                [array, np.full((*array.shape[:2], 2), 1 << picture.bit_depth - 1, array.dtype)]
            )
        if coded.alpha:
            array = np.dstack([array, alpha])
        if array.shape[:2] != source.shape[:2]:
            array = np.pad(array, padding, "edge")
        return array

    stream = encoding.add_picture(output, codec, options, coded, info)
    convert = encoding.converter(source, coded, info)
    return stream, encoding.encode(stream, frames, lambda array: convert(prepared(array)), info)


def check_copy(copy: Path, info: ScanInfo, frames: int, sound_tracks: int) -> None:
    """Decode all of a lossy copy, and raise OldfilmError unless it has what was put into it."""
    scan = open_scan(copy, alone=True)
    found, picture = (
        scan.info,
        (within_aperture((), info)[1] if copy.suffix == ".mp4" else info).picture,
    )
    padding = found.picture.width - picture.width, found.picture.height - picture.height
    for what, agrees in (
        ("size", all(0 <= added < 4 for added in padding)),
        ("frame rate", found.fps == info.fps),
        ("sound", len(found.sound) == sound_tracks),
        ("frame count", sum(1 for _ in scan.frames()) == frames),
    ):
        if not agrees:
            raise unlike_written(copy, what)
