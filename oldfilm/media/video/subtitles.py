"""A video's subtitles, captions, attachments and chapters, and what cannot be carried."""

import io
import mimetypes
from collections.abc import Iterable, Iterator
from fractions import Fraction
from pathlib import Path
from typing import Literal

import av
from av.container import InputContainer, OutputContainer
from av.stream import AttachmentStream, Disposition, Stream

from oldfilm.media.video import matroska, sound
from oldfilm.media.video.captions import caption_data, has_captions
from oldfilm.media.video.container import (
    moving_pictures,
    open_input,
    packets_of,
    seconds,
    valid_tags,
)
from oldfilm.media.video.reader import Video

type Way = Literal["copy", "text", "captions", "attachment", "cover", "lost"]

_IN_PICTURE = "captions.scc"
_BLANK = "OLDFILM_BLANK"
_MILLISECOND = Fraction(1, 1000)


def _codec(stream: Stream) -> str:
    if stream.codec_context:
        return stream.codec_context.codec.canonical_name
    return getattr(stream, "name", None) or stream.metadata.get("handler_name", "unknown")


def _ways(container: InputContainer) -> dict[Stream, Way]:
    """How each stream that is neither the picture nor sound is carried."""
    ways: dict[Stream, Way] = {}
    for stream in container.streams:
        codec = _codec(stream)
        is_index = codec == "dvd_nav_packet" or (
            stream.type == "data" and "timecode" in stream.metadata
        )
        is_chapters = stream.type == "data" and codec == "bin_data" and container.chapters()
        if (
            stream.type == "audio"
            or stream in moving_pictures(container)
            or is_index
            or is_chapters
        ):
            continue
        if _BLANK in stream.metadata:
            continue
        if stream.type == "attachment":
            ways[stream] = "attachment"
        elif stream.disposition & Disposition.attached_pic:
            ways[stream] = "cover"
        elif codec in ("mov_text", "eia_608"):
            ways[stream] = "text" if codec == "mov_text" else "captions"
        else:
            ways[stream] = (
                "copy" if stream.type == "subtitle" and matroska.holds(stream) else "lost"
            )
    return ways


def notes(video: Video) -> Iterator[str]:
    """A sentence on each that is not carried as it came."""
    for stream, way in _ways(video.container).items():
        which = f"Stream {stream.index} ({stream.type}, {_codec(stream)})"
        if way == "lost":
            yield f"{which} is not carried, as Matroska cannot hold it."
        elif way == "text":
            yield f"{which} is carried as SubRip, without its styles."
        elif way == "captions":
            yield f"{which} has captions. CC1 and CC2 are attached as {_name(stream)}."
    if has_captions(video):
        yield (
            f"The picture has captions. CEA-608's CC1 and CC2 are attached to the master as "
            f"{_IN_PICTURE}, and any others are not carried."
        )


def _name(stream: Stream) -> str:
    return f"captions-{stream.index}.scc"


def has_any(path: Path) -> bool:
    with Video(path) as video:
        carried = set(_ways(video.container).values()) - {"lost"}
        return bool(carried or video.container.chapters() or has_captions(video))


def _read(path: Path, index: int, shift: Fraction) -> Iterator[tuple[Fraction, Fraction, bytes]]:
    """Each packet's time, length and content."""
    with open_input(path) as container:
        stream = container.streams[index]
        for packet in packets_of(path, stream):
            start = max(seconds(stream, packet.pts) + shift, Fraction())
            yield start, seconds(stream, packet.duration), bytes(packet)


def _packet(stream: Stream, time: Fraction, length: Fraction, content: bytes) -> av.Packet:
    packet = av.Packet(len(content))
    packet.update(content)
    packet.stream, packet.time_base, packet.is_keyframe = stream, _MILLISECOND, True
    packet.pts = packet.dts = round(time / _MILLISECOND)
    packet.duration = round(length / _MILLISECOND)
    return packet


def _plain_text(
    copy: Stream, cues: Iterable[tuple[Fraction, Fraction, bytes]]
) -> Iterator[av.Packet]:
    """A cue of MP4's timed text is a length, that much text, and then its styles."""
    for time, length, content in cues:
        if text := content[2 : 2 + int.from_bytes(content[:2])]:
            wide = text.startswith(b"\xfe\xff")
            yield _packet(
                copy, time, length, text.decode("utf-16", "replace").encode() if wide else text
            )


def _scc(cues: Iterable[tuple[Fraction, Fraction, bytes]]) -> bytes:
    """Caption data as a Scenarist file."""
    file = io.BytesIO()
    with av.open(file, "w", format="scc") as output:
        stream = output.add_mux_stream("eia_608")
        output.start_encoding()
        for cue in cues:
            output.mux(_packet(stream, *cue))
    return file.getvalue()


def _in_picture(video: Video, shift: Fraction) -> Iterator[tuple[Fraction, Fraction, bytes]]:
    start, rate = seconds(video.stream, video.first.pts) + shift, video.header.rate or 30
    for number, data in enumerate(caption_data(video)):
        if data:
            yield max(start, Fraction()) + number / Fraction(rate), Fraction(), data


def add_blank(output: OutputContainer) -> list[av.Packet]:
    """A track that is never carried on, since a file of attachments alone would not open."""
    stream = output.add_mux_stream("subrip")
    stream.metadata[_BLANK] = "1"
    return [_packet(stream, Fraction(), _MILLISECOND, b" ")]


def add_all(
    output: OutputContainer, path: Path, source: InputContainer, shift: Fraction
) -> list[Iterator[av.Packet]]:
    """Add all that a file has of these to a Matroska output, and return the subtitles' packets."""
    added, files = list[Iterator[av.Packet]](), list[tuple[str, str, bytes]]()
    for stream, way in _ways(source).items():
        name = stream.metadata.get("filename")
        if way == "copy":
            copied = sound.copy_stream(path, stream, sound.add_copy(output, stream), shift)
            added.append(packet for packet in copied if (packet.pts or 0) >= 0)
        elif way == "text":
            sound.label(copy := output.add_mux_stream("subrip"), stream)
            added.append(_plain_text(copy, _read(path, stream.index, shift)))
        elif way == "captions":
            files.append((_name(stream), "text/plain", _scc(_read(path, stream.index, shift))))
        elif way == "cover":
            name = name or f"cover-{stream.index}.{_codec(stream).replace('mjpeg', 'jpg')}"
            kind = mimetypes.guess_type(name)[0] or ""
            files += [(name, kind, cue[2]) for cue in _read(path, stream.index, shift)][:1]
        elif isinstance(stream, AttachmentStream):
            files.append((name or f"attachment-{stream.index}", stream.mimetype or "", stream.data))
    if moving_pictures(source):
        with Video(path) as sampled, Video(path) as video:
            if has_captions(sampled):
                files.append((_IN_PICTURE, "text/plain", _scc(_in_picture(video, shift))))
    for name, kind, content in files:
        output.add_attachment(name, kind or "application/octet-stream", content)
    if chapters := source.chapters():
        for chapter in chapters:
            chapter["metadata"] = valid_tags(chapter["metadata"])
            ticks = round(shift / (chapter["time_base"] or 1))
            chapter["start"], chapter["end"] = (
                max(chapter[e] + ticks, 0) for e in ("start", "end")
            )
        output.set_chapters(chapters)
    return added
