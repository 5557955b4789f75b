"""H.264: the viewing copy, and exports at the scan's own size and depth."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
from av.container import InputContainer, OutputContainer

from oldfilm.imaging.picture import Picture
from oldfilm.media import encoding, pixels
from oldfilm.media.container import open_input, open_output, packets, watched
from oldfilm.media.sound import interleave
from oldfilm.schemas.scan import ScanInfo

_AAC_RATES = (32000, 44100, 48000)


def write_viewing_copy(
    target: Path, frames: Iterable[np.ndarray], info: ScanInfo, sound: Path | None
) -> None:
    """Write 8-bit 4:2:0 that plays anywhere, with the first track of `sound` as AAC."""
    encoding.frame_rate(target, info)
    picture = info.picture
    rows = 4 if info.field_order in encoding.FIRST_FIELD else 2
    width, height = picture.width + picture.width % 2, picture.height + -picture.height % rows
    coded = replace(_as_yuv(picture, 8, (2, 2)), width=width, height=height, range="limited")
    # Scanners and FFmpeg write "linear" into DPX headers by default, and players would obey it.
    if coded.transfer == "linear":
        coded = replace(coded, transfer="unspecified")
    with ExitStack() as stack:
        output = stack.enter_context(open_output(target, "mp4", movflags="+faststart"))
        options = {"preset": "veryfast", "crf": "20"}
        tracks = [_encode_picture(output, frames, info, coded, options)]
        if sound:
            tracks.append(_encode_sound(output, sound, stack.enter_context(open_input(sound))))
        output.start_encoding()
        interleave(output, *tracks)


def write_h264(
    target: Path, format: str, frames: Iterable[np.ndarray], info: ScanInfo, sounds: Sequence[Path]
) -> None:
    """Write frames of up to 10 bits at high quality, with no less chroma than they have."""
    picture = info.picture
    block = (2, 2) if picture.model == "grey" else picture.chroma_block
    if block not in ((2, 2), (1, 2)) or picture.height % block[0] or picture.width % block[1]:
        block = (1, 1)
    coded = _as_yuv(picture, 8 if picture.bit_depth == 8 else 10, block)
    with open_output(target, format, movflags="+faststart") as output:
        coded_packets = _encode_picture(
            output, frames, info, coded, {"preset": "fast", "crf": "12"}
        )
        encoding.mux_with_sound(output, coded_packets, sounds)


def _as_yuv(picture: Picture, depth: int, block: tuple[int, int]) -> Picture:
    if picture.model != "yuv":
        picture = replace(picture, model="yuv", matrix="bt709", range="limited")
    return replace(encoding.resolved(picture), bit_depth=depth, chroma_block=block, alpha=False)


def _encode_picture(
    output: OutputContainer,
    frames: Iterable[np.ndarray],
    info: ScanInfo,
    coded: Picture,
    options: dict[str, str],
) -> Iterator[av.Packet]:
    picture = info.picture
    padding = ((0, coded.height - picture.height), (0, coded.width - picture.width), (0, 0))
    source = replace(
        encoding.resolved(picture), width=coded.width, height=coded.height, alpha=False
    )
    # swscale takes all grey for full range, so grey goes in as YUV.
    if picture.model == "grey":
        source = replace(source, model="yuv", matrix=coded.matrix, chroma_block=coded.chroma_block)

    def prepared(array: np.ndarray) -> np.ndarray:
        array = pixels.check_native(array, picture)[..., : picture.colours]
        if array.shape[:2] != source.shape[:2]:
            array = np.pad(array, padding, "edge")
        if picture.model == "grey":
            luma, array = array, np.full(source.shape, 1 << picture.bit_depth - 1, array.dtype)
            array[..., :1] = luma
        return array

    if info.field_order in encoding.FIRST_FIELD and coded.height % (2 * coded.chroma_block[0]) == 0:
        options = options | {"flags": "+ildct+ilme+global_header"}
    stream = encoding.add_picture(output, "libx264", options, coded, info)
    # x264's own frame threads are faster than its slices, and never call back into Python.
    stream.codec_context.thread_type = "FRAME"
    converted = map(encoding.converter(source, coded, info), map(prepared, frames))
    return encoding.encode(stream, converted, info)


def _encode_sound(
    output: OutputContainer, path: Path, source: InputContainer
) -> Iterator[av.Packet]:
    track = source.streams.audio[0]
    rate = track.sample_rate if track.sample_rate in _AAC_RATES else 48000
    stream = output.add_stream("aac", rate, layout="mono" if track.channels == 1 else "stereo")
    stream.bit_rate = 96_000 * stream.channels

    def encoded() -> Iterator[av.Packet]:
        position = None
        for packet in packets(path, source, [track]):
            with watched(path):
                decoded = track.decode(packet)
            for frame in decoded:
                # Matroska rounds times to milliseconds, so samples are counted from the first.
                if position is None:
                    position = round(max(frame.time or 0, 0) * frame.sample_rate)
                frame.pts, frame.time_base = position, Fraction(1, frame.sample_rate)
                position += frame.samples
                yield from stream.encode(frame)
        yield from stream.encode(None)

    return encoded()
