"""Mixing a reel's sound down for the viewing copy, so that every channel is heard."""

import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path, PurePath

import av
import numpy as np
from av.container import OutputContainer

from oldfilm.media.discovery.companions import SOUND
from oldfilm.media.video import samples
from oldfilm.media.video.channels import split_channel
from oldfilm.media.video.container import open_input
from oldfilm.media.video.samples import Block
from oldfilm.media.video.sound import tracks_in
from oldfilm.schemas.scan import SoundTrack

_AAC_RATES = (32000, 44100, 48000)
_LOUDEST = 0.95
# What tells one stem of a mix from another, besides its channel: `_A2`, `_track_3`, `_music`.
_STEM = re.compile(
    r"[._ -]+((a|audio|track|channel|ch|stem)?[_ -]?\d{1,2}|dialog(ue)?|dx|music|mx|effects|s?fx)$"
)

type Programme = dict[int, SoundTrack]
"""Tracks that are heard together, by their places in a file."""


def programmes(tracks: list[SoundTrack]) -> list[Programme]:
    """Mono tracks are stems of one mix, unless their languages or their files' names differ."""
    found = defaultdict[object, Programme](dict)
    for index, track in enumerate(tracks):
        file = PurePath(track.name)
        title = _STEM.sub("", split_channel(file.stem)[0]) if file.suffix.lower() in SOUND else None
        found[(track.language, title) if track.channels == 1 else index][index] = track
    for programme in found.values():
        [(index, track), *others] = programme.items()
        if track.channels == 1 and not others:  # Alone, it is the whole mix, whatever its name.
            programme[index] = track.model_copy(update={"layout": ()})
    return list(found.values())


def _gains(track: SoundTrack) -> np.ndarray:
    """`(channel, side)`, as ITU-R BS.775 mixes down, but with the LFE. Unknown ones go to both."""
    gains = np.ones((track.channels, 2), "f4")
    for row, name in zip(gains, track.layout or ("FL", "FR") * (track.channels == 2), strict=False):
        row *= 0.5 if "LFE" in name else 1 if name in ("FL", "FR", "DL", "DR") else 0.5**0.5
        if side := re.fullmatch("[A-Z]+([LR])C?", name):
            row[int(side[1] == "L")] = 0
    return gains


def _stereo(path: Path, index: int, track: SoundTrack, rate: int) -> Iterator[np.ndarray]:
    gains, resampler = _gains(track), av.AudioResampler("flt", "stereo", rate)
    for block in samples.from_zero(samples.decoded(path, index)):
        mixed = block._replace(samples=samples.as_float(block.samples) @ gains)
        yield from map(samples.array_of, resampler.resample(samples.frame_of(mixed, "stereo")))
    yield from map(samples.array_of, resampler.resample(None))


def _summed(path: Path, programme: Programme, rate: int) -> Iterator[np.ndarray]:
    parts = {_stereo(path, *track, rate): np.zeros((0, 2), "f4") for track in programme.items()}
    while True:
        for part in list(parts):
            if not len(parts[part]):
                if (more := next(part, None)) is None:
                    del parts[part]
                else:
                    parts[part] = more
        if not parts:
            return
        length = min(map(len, parts.values()))
        yield np.sum([held[:length] for held in parts.values()], axis=0)
        parts = {part: held[length:] for part, held in parts.items()}


def _mix(path: Path, programme: Programme, rate: int, channels: int) -> Iterator[Block]:
    gain, position = 1.0, 0
    if np.vstack([*map(_gains, programme.values())]).sum(axis=0).max() > 1:
        peak = max((np.abs(part).max() for part in _summed(path, programme, rate)), default=0)
        gain = _LOUDEST / max(float(peak), _LOUDEST)
    for part in _summed(path, programme, rate):
        yield Block(position, part[:, :channels] * gain, rate)
        position += len(part)


def add_mixes(output: OutputContainer, path: Path) -> list[Iterator[av.Packet]]:
    """Add an AAC track to the output for each programme of a file, and return their packets."""
    with open_input(path) as source:
        tracks = tracks_in(path, source)
    added = []
    for programme in programmes(tracks):
        first, gains = next(iter(programme.values())), np.vstack([*map(_gains, programme.values())])
        rate = first.sample_rate if first.sample_rate in _AAC_RATES else 48000
        stream = output.add_stream(
            "aac", rate, layout="mono" if len(gains) == 1 == gains.min() else "stereo"
        )
        encoder = stream.codec_context
        encoder.bit_rate = 96_000 * encoder.channels
        stream.metadata.update({"language": first.language} if first.language else {})
        added.append(samples.encoded(_mix(path, programme, rate, encoder.channels), stream))
    return added
