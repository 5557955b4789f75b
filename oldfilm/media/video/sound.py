"""What sound a file has, and copying it packet for packet.

A sound file's clock starts with whichever of the scan's picture and sound starts first.
`ScanInfo.picture_start` places the picture on that clock.
"""

import hashlib
import heapq
import re
from collections.abc import Iterable, Iterator
from fractions import Fraction
from pathlib import Path

import av
from av.container import InputContainer, OutputContainer
from av.stream import Stream

from oldfilm.errors import ScanError
from oldfilm.media.header import damaged
from oldfilm.media.video.channels import LAYOUT_TAG, layout_of
from oldfilm.media.video.container import (
    moving_pictures,
    open_input,
    packets,
    packets_of,
    seconds,
    stated_seconds,
)
from oldfilm.schemas.scan import SoundTrack

# What writers put in QuickTime's handler name, where a track has no name of its own.
_NO_NAME = re.compile(r"(?i)handler|^core media|^iso media|gpac|l-smash|bento4|^\W*$")
_BARE = "aac", "ac3", "eac3", "dts", "truehd", "mlp"
"""Formats with no header, whose length FFmpeg would guess from the first packets."""


def title_of(stream: Stream) -> str:
    tags = stream.metadata
    handler = "" if _NO_NAME.search(tags.get("handler_name", "")) else tags["handler_name"]
    return tags.get("title") or tags.get("name") or tags.get("track_name") or handler


def tracks_in(path: Path, container: InputContainer, *, sidecar: bool = False) -> list[SoundTrack]:
    tracks = []
    reference = container.metadata.get("time_reference", "") if sidecar else ""
    for number, stream in enumerate(container.streams.audio, 1):
        decoder = stream.codec_context
        if decoder is None or not decoder.sample_rate or not decoder.channels:
            raise ScanError(
                f"{path} has sound (track {number}) that FFmpeg cannot decode: "
                "rewrap a copy with the sound as PCM."
            )
        name = path.name if sidecar else title_of(stream) or f"track {number}"
        since_midnight = int(reference) / decoder.sample_rate if reference.isdecimal() else 0
        track = SoundTrack(
            name=name,
            codec=decoder.codec.canonical_name,
            sample_rate=decoder.sample_rate,
            channels=decoder.channels,
            seconds=stated_seconds(container, stream),
            sidecar=sidecar,
            layout=layout_of(path, stream, path.stem if sidecar else name),
            language="" if stream.language == "und" else stream.language or "",
            time_reference=since_midnight or None,
        )
        tracks.append(track)
    return tracks


def sidecar_tracks(path: Path) -> list[SoundTrack]:
    with open_input(path) as container:
        if not container.streams.audio:
            raise damaged(path, "it holds no sound that can be decoded")
        tracks = tracks_in(path, container, sidecar=True)
        if container.format.name not in _BARE:
            return tracks
        stream = container.streams.audio[0]
        ticks = sum(packet.duration or 0 for packet in packets_of(path, stream))
        return [tracks[0].model_copy(update={"seconds": float(seconds(stream, ticks))})]


def describe_sound(path: Path) -> dict[str, str | int]:
    """The first track of a sound file."""
    track = sidecar_tracks(path)[0]
    return {
        "codec": track.codec,
        "sample_rate": track.sample_rate,
        "channels": track.channels,
        "samples": round(track.seconds * track.sample_rate),
    }


def origin(container: InputContainer) -> Fraction:
    """When a scan starts by its own timestamps. A file of sound alone keeps its clock."""
    pictures = moving_pictures(container)
    streams = [*pictures, *container.streams.audio] if pictures else []
    return min((seconds(stream, stream.start_time) for stream in streams), default=Fraction())


def add_copy(output: OutputContainer, stream: Stream) -> Stream:
    """Add a stream for another's packets, with its name, language, layout and flags."""
    copy = output.add_stream_from_template(stream)
    label(copy, stream)
    return copy


def label(copy: Stream, stream: Stream) -> None:
    tags = {name: stream.metadata.get(name, "") for name in ("language", LAYOUT_TAG)}
    copy.metadata.clear()
    copy.metadata.update({k: v for k, v in (tags | {"title": title_of(stream)}).items() if v})
    copy.disposition = stream.disposition


def moved(given: Iterable[av.Packet], copy: Stream, shift: Fraction) -> Iterator[av.Packet]:
    """Packets for another stream, so many seconds later."""
    for packet in given:
        if packet.pts is not None and packet.time_base:
            packet.pts = packet.dts = packet.pts + round(shift / packet.time_base)
        packet.stream = copy
        yield packet


def copy_stream(
    path: Path, stream: Stream, copy: Stream, shift: Fraction = Fraction()
) -> Iterator[av.Packet]:
    """One stream's packets. It has its own reading of the file, so that it waits for no other."""

    def read(index: int) -> Iterator[av.Packet]:
        with open_input(path) as source:
            yield from moved(packets_of(path, source.streams[index]), copy, shift)

    return read(stream.index)


def interleave(output: OutputContainer, *tracks: Iterable[av.Packet]) -> None:
    """Mux in order of time, so that the muxer never has to hold one track back."""
    for packet in heapq.merge(*tracks, key=lambda packet: (packet.dts or 0) * packet.time_base):
        output.mux(packet)


def sound_digests(path: Path) -> list[str]:
    """The SHA-256 of each sound track's packets."""
    with open_input(path) as container:
        digests = {stream.index: hashlib.sha256() for stream in container.streams.audio}
        for packet in packets(path, container, container.streams.audio):
            digests[packet.stream_index].update(packet)
    return [digest.hexdigest() for digest in digests.values()]
