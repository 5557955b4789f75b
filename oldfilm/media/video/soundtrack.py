"""Gathering a reel's sound and subtitles into one Matroska file, in sync with its picture.

Compressed sound is copied packet for packet. PCM is decoded, which applies any edit list, and
written again with the same samples.
"""

from collections.abc import Iterator, Sequence
from fractions import Fraction
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

import av
from av.container import InputContainer, OutputContainer

from oldfilm.media.discovery.companions import is_sound
from oldfilm.media.header import cut_short
from oldfilm.media.video import matroska, samples, sound, subtitles
from oldfilm.media.video.channels import LAYOUT_TAG, STANDARD_ORDER
from oldfilm.media.video.container import open_input, open_output, packets_of, seconds
from oldfilm.schemas.scan import ScanInfo, SoundTrack

if TYPE_CHECKING:
    from oldfilm.media.scan import Scan

_PCM = {"u8": "pcm_u8", "s16": "pcm_s16le", "s32": "pcm_s24le", "flt": "pcm_f32le"}
_RUN_UP = 2
"""The packets that a decoder needs before the first one that is heard."""

type Spans = Sequence[tuple[Fraction, Fraction]]


def _is_pcm(track: SoundTrack) -> bool:
    return track.codec.startswith("pcm_") or track.codec == "s302m"


def _as_flac(track: SoundTrack) -> bool:
    """Matroska cannot state the layout of PCM, and FLAC can, for up to eight 24-bit channels."""
    fits = _is_pcm(track) and not any(wide in track.codec for wide in ("_f", "32", "64", "8"))
    return fits and 2 < len(track.layout) <= 8 and set(track.layout) <= set(STANDARD_ORDER)


def _in_order(layout: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(sorted(layout, key=STANDARD_ORDER.index))


def sound_notes(tracks: Sequence[SoundTrack]) -> Iterator[str]:
    for track in tracks:
        if _as_flac(track) and track.layout != _in_order(track.layout):
            yield (
                f"The channels of {track.name} are in the order {' '.join(track.layout)}. The "
                f"master has them as {' '.join(_in_order(track.layout))}, which players expect."
            )


def _sample_format(stream: av.AudioStream) -> str:
    """FFmpeg's name for the type of the samples that a track decodes to."""
    assert stream.codec_context.format
    return stream.codec_context.format.packed.name


def _pcm_for(stream: av.AudioStream, track: SoundTrack) -> str:
    """The track's own PCM if Matroska holds it, or else one that holds all that is decoded."""
    if _is_pcm(track) and matroska.holds(stream):
        return track.codec
    decoded = _sample_format(stream)
    wide = decoded == "s32" and ("32" in track.codec or not _is_pcm(track))
    return "pcm_s32le" if wide else _PCM.get(decoded, "pcm_f64le")


def _lead_in(path: Path, index: int) -> tuple[int, Fraction] | None:
    """The packets to leave out at a track's start, and the seconds to drop from the rest.

    MP4 hides these with an edit list. In Matroska they become the codec delay, which old players
    ignore, so it is kept short. None means that the list also cuts within the track, which no copy
    can follow.
    """
    with open_input(path) as container:
        stream = container.streams.audio[index]
        hidden, skip, is_heard = list[Fraction](), Fraction(), False
        for number, packet in enumerate(packets_of(path, stream)):
            if number == 0 and packet.has_sidedata("skip_samples"):
                count = int.from_bytes(bytes(packet.get_sidedata("skip_samples"))[:4], "little")
                skip = Fraction(count, stream.codec_context.sample_rate)
            if packet.is_discard:
                hidden.append(seconds(stream, packet.pts))
            elif is_heard and hidden and hidden[-1] > 0:
                return None
            is_heard = is_heard or not packet.is_discard
    hidden = [time for time in hidden if time < 0]
    left_out = max(len(hidden) - _RUN_UP, 0) if skip else 0
    return left_out, skip - (hidden[left_out] - hidden[0] if left_out else 0)


def _add_track(
    output: OutputContainer,
    path: Path,
    stream: av.AudioStream,
    track: SoundTrack,
    shift: Fraction,
    cuts: Spans,
    flac: bool,
) -> Iterator[av.Packet]:
    index, layout = stream.container.streams.audio.index(stream), track.layout
    copyable = not (cuts or _is_pcm(track)) and matroska.holds(stream)
    if lead_in := _lead_in(path, index) if copyable else None:
        copy, (left_out, delay) = sound.add_copy(output, stream), lead_in
        assert isinstance(copy, av.AudioStream)
        copy.codec_context.initial_padding = round(delay * track.sample_rate)
        added: Iterator[av.Packet] = islice(
            sound.copy_stream(path, stream, copy, shift), left_out, None
        )
    else:
        blocks = samples.without(samples.decoded(path, index, shift), cuts)
        codec, channels = _pcm_for(stream, track), f"{track.channels} channels"
        if flac and _as_flac(track):
            layout = _in_order(layout)
            order, codec, channels = [*map(track.layout.index, layout)], "flac", "+".join(layout)
            whole = samples.unbroken(blocks, keep_all=True)
            blocks = (block._replace(samples=block.samples[:, order]) for block in whole)
        copy = output.add_stream(codec, track.sample_rate, layout=channels)
        assert isinstance(copy, av.AudioStream)
        if codec == "flac":
            copy.codec_context.format = _sample_format(stream)
        sound.label(copy, stream)
        added = samples.encoded(blocks, copy)
    title = track.name if track.sidecar else copy.metadata.get("title", "")
    tags = {"title": title, LAYOUT_TAG: "+".join(layout)}
    copy.metadata.update({name: value for name, value in tags.items() if value})
    return added


def _lost_spans(info: ScanInfo) -> Spans:
    """When the frames that gaps lack would have been shown, on the master's clock."""
    spans, lacking = [], 0
    for gap in info.gaps if info.fps else ():
        assert info.fps
        start = Fraction(info.first_frame_time) + (gap.at + lacking) / info.fps
        spans.append((start, start + gap.frames / info.fps))
        lacking += gap.frames
    return spans


def _add_file(
    output: OutputContainer,
    path: Path,
    source: InputContainer,
    info: ScanInfo,
    sidecar: bool,
    flac: bool,
) -> list[Iterator[av.Packet]]:
    added = []
    for stream, track in zip(
        source.streams.audio, sound.tracks_in(path, source, sidecar=sidecar), strict=True
    ):
        shift = Fraction(info.first_frame_time + info.start_of(track)) - sound.origin(source)
        if source.format.name == "mp3":  # Its clock starts with the encoder's lead-in.
            shift -= seconds(stream, stream.start_time)
        added.append(_add_track(output, path, stream, track, shift, _lost_spans(info), flac))
    return added


def write_soundtrack(
    target: Path,
    embedded: Path | None,
    sidecars: Sequence[Path],
    info: ScanInfo,
    *,
    flac: bool = True,
) -> Path | None:
    """Write all that a master has besides its picture, if there is any, and return the file.

    `embedded` is the scan's video, or what `extract_sound` made of it. Sidecars that are not sound
    are passed over. Without `flac`, PCM always stays PCM.
    """
    files = [(path, True) for path in sidecars if is_sound(path)]
    if not (files := [(embedded, False), *files] if embedded else files):
        return None
    tracks, texts = list[Iterator[av.Packet]](), list[Iterator[av.Packet]]()
    with open_output(target, "matroska") as output:
        for path, sidecar in files:
            with open_input(path) as source:
                tracks += _add_file(output, path, source, info, sidecar, flac)
        if embedded:
            with open_input(embedded) as source:
                shift = Fraction(info.first_frame_time - info.picture_start) - sound.origin(source)
                texts = subtitles.add_all(output, embedded, source, shift)
        blank = [] if tracks else subtitles.add_blank(output)
        output.start_encoding()
        sound.interleave(output, *tracks, *texts, blank)
    return target


def _check_decodes(path: Path) -> None:
    with open_input(path) as container:
        tracks = sound.tracks_in(path, container)
        is_counted = container.format.name == "flac"
    for index, track in enumerate(tracks):
        length = sum(len(block.samples) / block.rate for block in samples.decoded(path, index))
        if is_counted and length < track.seconds - 0.001:
            raise cut_short(path)


def extract_sound(scan: Scan, target: Path) -> bool:
    """Check all of a scan's sound, and write what its video holds besides the picture, if any."""
    embedded = [scan.path] * (scan.info.kind == "video")
    for path in (*embedded, *filter(is_sound, scan.sidecars)):
        _check_decodes(path)
    own = tuple(track for track in scan.info.sound if not track.sidecar)
    if not (own or (embedded and subtitles.has_any(scan.path))):
        return False
    write_soundtrack(target, scan.path, (), scan.info.model_copy(update={"sound": own}))
    return True
