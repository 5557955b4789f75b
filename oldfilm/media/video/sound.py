"""Sound, copied packet for packet.

A sound file's clock starts with whichever of the scan's picture and sound starts first.
`ScanInfo.picture_start` places the picture on that clock.
"""

import hashlib
import heapq
from collections.abc import Iterable, Iterator
from fractions import Fraction
from pathlib import Path
from typing import TYPE_CHECKING

import av
from av.container import InputContainer, OutputContainer

from oldfilm.errors import ScanError
from oldfilm.media.header import damaged
from oldfilm.media.video import matroska
from oldfilm.media.video.container import (
    STRICT,
    moving_pictures,
    open_input,
    open_output,
    packets,
    seconds,
    stated_seconds,
    watched,
)
from oldfilm.schemas.scan import SoundTrack

if TYPE_CHECKING:
    from oldfilm.media.scan import Scan


def embedded_tracks(path: Path, container: InputContainer) -> list[SoundTrack]:
    for number, stream in enumerate(container.streams.audio, 1):
        try:
            matroska.track_fields(stream)
        except (ValueError, av.FFmpegError) as error:
            raise ScanError(
                f"{path} has sound (track {number}) in a codec that Matroska cannot hold: "
                "rewrap a copy with the sound as little-endian PCM."
            ) from error
    return [
        _track(container, stream, stream.metadata.get("title", f"track {number}"), sidecar=False)
        for number, stream in enumerate(container.streams.audio, 1)
    ]


def sidecar_tracks(path: Path) -> list[SoundTrack]:
    with open_input(path) as container:
        streams = container.streams.audio
        if not streams or any(stream.codec_context is None for stream in streams):
            raise damaged(path, "it holds no sound that can be decoded")
        return [_track(container, stream, path.name, sidecar=True) for stream in streams]


def describe_sound(path: Path) -> dict[str, str | int]:
    """The first track of a sound file."""
    track = sidecar_tracks(path)[0]
    return {
        "codec": track.codec,
        "sample_rate": track.sample_rate,
        "channels": track.channels,
        "samples": round(track.seconds * track.sample_rate),
    }


def _track(
    container: InputContainer, stream: av.AudioStream, name: str, *, sidecar: bool
) -> SoundTrack:
    return SoundTrack(
        name=name,
        codec=stream.codec_context.codec.canonical_name,
        sample_rate=stream.sample_rate,
        channels=stream.channels,
        seconds=stated_seconds(container, stream),
        sidecar=sidecar,
    )


def _origin(container: InputContainer) -> Fraction:
    """When a scan starts by its own timestamps. A file of sound alone keeps its clock."""
    pictures = moving_pictures(container)
    streams = [*pictures, *container.streams.audio] if pictures else []
    return min((seconds(stream, stream.start_time) for stream in streams), default=Fraction())


def picture_start(container: InputContainer) -> float:
    stream = moving_pictures(container)[0]
    return float(seconds(stream, stream.start_time) - _origin(container))


def _priming(path: Path, index: int) -> Fraction:
    """Seconds that a decoder drops from a track's start, if the muxer would not record them.

    MP4 hides an encoder's lead-in with an edit list, which FFmpeg does not carry to Matroska.
    """
    with open_input(path) as container:
        stream = container.streams.audio[index]
        if matroska.CODEC_DELAY in matroska.track_fields(stream):
            return Fraction()
        first = next(packets(path, container, [stream]), None)
        if first is None or not first.has_sidedata("skip_samples"):
            return Fraction()
        samples = int.from_bytes(bytes(first.get_sidedata("skip_samples"))[:4], "little")
        return Fraction(samples, stream.sample_rate)


def copy_tracks(
    path: Path, source: InputContainer, output: OutputContainer, delays: Iterable[Fraction] = ()
) -> Iterator[av.Packet]:
    """Add the source's sound tracks to the output now, and return the packets to mux."""
    copies, shifts = {}, {}
    delay = iter(delays)
    for stream in source.streams.audio:
        copy = copies[stream.index] = output.add_stream_from_template(stream)
        copy.metadata.update(
            {key: value for key, value in stream.metadata.items() if key in ("title", "language")}
        )
        copy.disposition = stream.disposition
        shifts[stream.index] = round((next(delay, 0) - _origin(source)) / seconds(stream, 1))

    def moved(packet: av.Packet) -> av.Packet:
        if packet.pts is not None:
            packet.pts = packet.dts = packet.pts + shifts[packet.stream_index]
        packet.stream = copies[packet.stream_index]
        return packet

    return map(moved, packets(path, source, source.streams.audio))


def encode_track(path: Path, index: int, stream: av.AudioStream) -> Iterator[av.Packet]:
    """The packets of one of a file's sound tracks, decoded and encoded again for `stream`."""
    with open_input(path) as source:
        track, position = source.streams.audio[index], None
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


def interleave(output: OutputContainer, *tracks: Iterable[av.Packet]) -> None:
    """Mux in order of time, so that the muxer never has to hold one track back."""
    for packet in heapq.merge(*tracks, key=lambda packet: (packet.dts or 0) * packet.time_base):
        output.mux(packet)


def _check_decodes(path: Path) -> None:
    with open_input(path) as container:
        for stream in container.streams.audio:
            stream.codec_context.options = dict(STRICT)
        for packet in packets(path, container, container.streams.audio):
            with watched(path, "in its sound: "):
                packet.decode()


def extract_sound(scan: "Scan", target: Path) -> bool:
    """Check every embedded track and copy them all into one Matroska file, if there are any."""
    count = sum(not track.sidecar for track in scan.info.sound)
    if not count:
        return False
    _check_decodes(scan.path)
    delays = [_priming(scan.path, index) for index in range(count)]
    with open_input(scan.path) as source, open_output(target, "matroska") as output:
        copied = copy_tracks(scan.path, source, output, delays)
        for stream, delay in zip(output.streams, delays, strict=True):
            if delay:
                stream.metadata["title"] = stream.metadata.get("title", "") + matroska.ROOM
        output.start_encoding()
        interleave(output, copied)
    for index, delay in enumerate(delays):
        if delay:
            matroska.amend_track(target, index, {matroska.CODEC_DELAY: round(delay * 10**9)})
    return True


def sound_digests(path: Path) -> list[str]:
    """The SHA-256 of each sound track's packets."""
    with open_input(path) as container:
        digests = {stream.index: hashlib.sha256() for stream in container.streams.audio}
        for packet in packets(path, container, container.streams.audio):
            digests[packet.stream_index].update(packet)
    return [digest.hexdigest() for digest in digests.values()]
