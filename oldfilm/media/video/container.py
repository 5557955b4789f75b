"""Opening local files with FFmpeg, and hearing about damage that it only logs."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from fractions import Fraction
from functools import lru_cache
from pathlib import Path
from typing import Any, cast

import av
import av.logging
from av.container import InputContainer, OutputContainer
from av.stream import Discard, Disposition, Stream

from oldfilm.errors import ScanError
from oldfilm.media.header import MAX_PIXELS, damaged, readable
from oldfilm.media.video.truncation import check_whole

# Self-contained formats only: a playlist, a pattern or a script would open other files.
_FORMATS = (
    "matroska,mov,avi,mxf,mpeg,mpegts,dv,yuv4mpegpipe,nut,ogg,asf,flv,ivf,mpegvideo,"
    "wav,w64,aiff,caf,au,flac,wv,ape,tta,truehd,mlp,mp3,aac,ac3,eac3,dts"
)
_PROBE_ALL = {"probesize": str(2**62), "analyzeduration": str(2**62), "fflags": "+nobuffer"}
_TO_THE_END = {"mpeg": _PROBE_ALL, "mpegts": _PROBE_ALL | {"scan_all_pmts": "1"}}
STRICT = {"err_detect": "crccheck+explode", "max_pixels": str(MAX_PIXELS)}
"""Options for a decoder."""

# The log callback takes the GIL. That is safe with slice threads, which run only inside a call
# that has released it, so no decoder here may use frame threads.
av.logging.set_level(av.logging.ERROR)
av.logging.set_skip_repeated(False)
logging.getLogger("libav").addHandler(logging.NullHandler())
logging.getLogger("libav").propagate = False


@contextmanager
def watched(path: Path, place: str = "") -> Iterator[None]:
    """Raise ScanError for any error that FFmpeg raises or logs on this thread meanwhile."""
    with av.logging.Capture() as logs:
        try:
            yield
        except av.FFmpegError as error:
            logs.append((av.logging.ERROR, "", error.strerror or "unreadable data"))
    if logs:
        raise damaged(path, place + " ".join(logs[0][2].split()).rstrip(".!"))


def open_input(path: Path) -> InputContainer:
    check_whole(path)
    container = _opened(path, {})
    # An MPEG file has no list of its streams, and FFmpeg looks for them in its first seconds.
    if container.format.name in _TO_THE_END:
        options, status = _TO_THE_END[container.format.name], path.stat()
        if _streams_in(container) != _all_streams(path, container.format.name, status.st_ctime_ns):
            container.close()
            container = _opened(path, options)
            container.seek(0, unsupported_byte_offset=True)
    return container


def _streams_in(container: InputContainer) -> list[int]:
    """A number for each stream: the channels of sound, once those are known."""
    return [getattr(stream.codec_context, "channels", 0) for stream in container.streams]


@lru_cache(16)
def _all_streams(path: Path, format: str, changed: int) -> list[int]:
    with _opened(path, _TO_THE_END[format]) as container:
        return _streams_in(container)


def _opened(path: Path, options: dict[str, str]) -> InputContainer:
    options = options | {"format_whitelist": _FORMATS, "protocol_whitelist": "file"}
    with readable(path), av.logging.Capture() as logs:
        try:
            container = av.open(
                f"file:{path.absolute()}",
                container_options=options,
                options={"max_pixels": str(MAX_PIXELS)},
            )
        except av.FFmpegError as error:
            raise ScanError(
                f"{path} is not a film, or is cut short or damaged: "
                "give a complete video, or a folder of DPX, TIFF or PNG frames."
            ) from error
    # Probing reads ahead, and what the demuxer skips then it does not report again.
    if skipped := [text for _, source, text in logs if source == container.format.name]:
        container.close()
        raise damaged(path, skipped[0].strip().rstrip("."))
    for tagged in container, *container.streams:
        tagged.metadata.update(valid_tags(tagged.metadata))
    return container


def valid_tags(tags: dict[str, str]) -> dict[str, str]:
    """Tags that JSON and Matroska can hold. PyAV gives bytes that are not UTF-8 as surrogates."""
    return {
        name: text.encode(errors="surrogateescape").decode(errors="replace")
        for name, text in tags.items()
    }


def open_output(path: Path, format: str, **options: str) -> OutputContainer:
    # Packets arrive in order, and by default the muxer holds ten seconds of them once sound ends.
    options["max_interleave_delta"] = "1"
    return av.open(f"file:{path.absolute()}", "w", format=format, container_options=options)


def moving_pictures(container: InputContainer) -> list[av.VideoStream]:
    """The video streams that are not cover art."""
    still = Disposition.attached_pic | Disposition.timed_thumbnails
    return [stream for stream in container.streams.video if not stream.disposition & still]


def fraction(ratio: av.AVRational) -> Fraction | None:
    """One of FFmpeg's ratios, or None if it is not set. Their own arithmetic rounds to 32 bits."""
    return Fraction(ratio.num, ratio.den) if ratio else None


def seconds(stream: Stream, ticks: int | None) -> Fraction:
    return (ticks or 0) * (fraction(stream.time_base) or Fraction())


def stated_seconds(container: InputContainer, stream: Stream) -> float:
    """A stream's length according to the headers, or 0."""
    if stream.duration:
        return float(seconds(stream, stream.duration))
    try:
        hours, minutes, rest = map(float, stream.metadata["DURATION"].split(":"))
    except KeyError, ValueError:
        return (container.duration or 0) / av.time_base
    return 3600 * hours + 60 * minutes + rest - max(float(seconds(stream, stream.start_time)), 0)


def packets(
    path: Path, container: InputContainer, streams: Sequence[Stream]
) -> Iterator[av.Packet]:
    """The streams' packets, up to the first damage."""
    demuxed = container.demux(list(streams))
    while streams:
        with watched(path):
            packet = next(demuxed, None)
        if packet is None:
            return
        if packet.is_corrupt:
            raise damaged(path, "a packet is incomplete")
        if packet.size:
            yield packet


def packets_of(path: Path, stream: Stream, *, flush: bool = False) -> Iterator[Any]:
    """One stream's packets, without reading the others'. With `flush`, None comes last."""
    container = cast(InputContainer, stream.container)
    for other in container.streams:
        # DV's sound comes out of its picture's packets.
        is_needed = other is stream or (other.codec_context and other.name == "dvvideo")
        other.discard = Discard.default if is_needed else Discard.all
    yield from packets(path, container, [stream])
    yield from [None] * flush
