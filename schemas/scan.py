"""What is known about a scan besides its pixels."""

import re
from collections.abc import Iterator
from contextlib import suppress
from fractions import Fraction
from typing import Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, PlainSerializer, PlainValidator, WithJsonSchema

from oldfilm.imaging.picture import Picture
from oldfilm.schemas.timecode import ZERO, frames_a_day, frames_since_midnight, timecode_after

SLOWEST, FASTEST = 1, 300
_FURTHEST_SOUND = 600
"""Seconds. A time reference that is further from the picture's is by another clock."""
TAKEN_FOR_BT709 = (
    "Its transfer is tagged linear, as writers do by default, and is taken for BT.709. If it is "
    "log, give `transfer: log`."
)
NTSC_RATES = tuple(Fraction(1000 * whole, 1001) for whole in (18, 24, 30, 48, 60, 120))


def parse_rate(text: str | float | Fraction) -> Fraction:
    """Read frames per second: 18, 16.67, 30000/1001, or 23.976 meaning 24000/1001."""
    spelling = str(text).strip().replace(",", ".")
    if not re.fullmatch(r"\d{1,12}(\.\d{1,20}|/0*[1-9]\d{0,11})?", spelling):
        raise ValueError(f"'{text}' is not a frame rate: give one like 18, 23.976 or 30000/1001.")
    rate = Fraction(spelling)
    if not SLOWEST <= rate <= FASTEST:
        raise ValueError(f"{text} is not a usable frame rate: give {SLOWEST} to {FASTEST}.")
    if "." in spelling:
        rate = next((ntsc for ntsc in NTSC_RATES if abs(ntsc - rate) < 0.005), rate)
    # FFmpeg holds both terms in 32 bits.
    return rate.limit_denominator(1_000_000)


Rate = Annotated[
    Fraction,
    PlainValidator(parse_rate),
    PlainSerializer(str, return_type=str),
    WithJsonSchema({"type": "string", "examples": ["18", "24000/1001"]}),
]


class SoundTrack(BaseModel):
    """A track inside the video, or a sound file that lies beside the picture."""

    model_config = ConfigDict(frozen=True)

    name: str
    codec: str
    sample_rate: int
    channels: int
    seconds: float
    sidecar: bool
    layout: tuple[str, ...] = ()
    """FFmpeg's name for each channel, unless it is plain mono or stereo, or does not say."""
    language: str = ""
    time_reference: float | None = None
    """A Broadcast WAV's start, in seconds since midnight."""


class Gap(BaseModel):
    """Frame numbers that a sequence lacks, from `first` to `last` inclusive."""

    model_config = ConfigDict(frozen=True)

    first: int
    last: int
    at: int
    """The place in the reel, from 0, of the frame that follows."""

    @property
    def frames(self) -> int:
        return self.last - self.first + 1


class CubeInfo(BaseModel):
    """The hyperspectral cubes of which a scan's frames are renderings."""

    model_config = ConfigDict(frozen=True)

    names: tuple[str, ...]
    wavelengths: tuple[float, ...]
    """In nanometres."""


class ScanInfo(BaseModel):
    """Everything needed to write a scan's frames out as they came in."""

    model_config = ConfigDict(frozen=True)

    kind: Literal["video", "sequence"]
    picture: Picture
    fps: Rate | None = None
    sound: tuple[SoundTrack, ...] = ()
    sample_aspect: tuple[int, int] | None = None
    """A pixel's width and height."""
    field_order: Literal["unknown", "progressive", "tt", "bb", "tb", "bt"] = "unknown"
    """FFmpeg's name, as is `chroma_location`."""
    chroma_location: str = "unspecified"
    display_matrix: tuple[int, ...] | None = None
    """FFmpeg's nine integers for rotating and mirroring on display. Frames stay as stored."""
    timecode: str | None = None
    """Of the first frame, as is `keycode`."""
    keycode: str | None = None
    """Maker, stock, prefix, count and perforations: `02 17 123456 7890+12`."""
    crop: tuple[int, int, int, int] | None = None
    """Pixels outside the clean aperture, at the left, top, right and bottom. Frames keep them."""
    hdr: dict[str, float] = {}
    """The mastering display's primaries and luminance, and the content's light levels."""
    gaps: tuple[Gap, ...] = ()
    picture_start: float = 0.0
    """Seconds by which the first frame follows the start of the embedded sound."""
    cubes: CubeInfo | None = None
    tags: dict[str, str] = {}
    """The container's own, less those that only describe its format."""
    about: dict[str, str] = {}
    """What the recipe tells of the reel, once it is applied."""
    notes: tuple[str, ...] = ()
    """A sentence on each thing that is not carried, or not as it came."""

    def referenced_start(self, track: SoundTrack) -> float | None:
        """Seconds from the first frame to a track's time reference, if they share a clock."""
        if track.time_reference and self.timecode and self.fps:
            with suppress(ValueError):
                start = (
                    track.time_reference - frames_since_midnight(self.timecode, self.fps) / self.fps
                )
                if (
                    -min(track.seconds, _FURTHEST_SOUND) < start < _FURTHEST_SOUND
                    and self.has_timecode
                ):
                    return start
        return None

    def start_of(self, track: SoundTrack) -> float:
        """Seconds from the first frame to the start of a track's clock."""
        return self.referenced_start(track) or 0 if track.sidecar else -self.picture_start

    @property
    def first_frame_time(self) -> float:
        """When a master's picture starts, so that no sound starts before zero."""
        return max([self.picture_start, *(-self.start_of(track) for track in self.sound)])

    def end_of(self, track: SoundTrack) -> float:
        """Seconds from the first frame to the end of a track, less any gaps."""
        lacking = float(sum(gap.frames for gap in self.gaps) / self.fps) if self.fps else 0
        return track.seconds + self.start_of(track) - lacking

    @property
    def sound_seconds(self) -> float:
        return max(map(self.end_of, self.sound), default=0)

    def short_sound_notes(self, frames: int, allowed: float) -> Iterator[str]:
        """Short sound holds no reel, since a track may well end before the tail leader."""
        picture = float(frames / self.fps) if self.fps else 0
        for track in self.sound:
            if (end := self.end_of(track)) < picture - allowed:
                yield (
                    f"In {track.name} there is {end:.1f} s of sound for {picture:.1f} s of "
                    "picture: check the frame rate, and that the sound is whole and the reel's own."
                )

    def sound_notes(self) -> Iterator[str]:
        """What is done to keep sidecar sound in sync, which depends on the rate and timecode."""
        for track in self.sound:
            if (start := self.referenced_start(track)) and abs(start) > 0.0005:
                when = f"{abs(start):.3f} s {'after' if start > 0 else 'before'}"
                yield f"By its time reference, {track.name} starts {when} the picture."
            elif start is None and track.time_reference and self.has_timecode:
                yield (
                    f"The time reference of {track.name} is far from the picture's timecode, so "
                    "it starts with the first frame."
                )
        if self.sound and self.gaps:
            yield (
                "The sound of the missing frames is left out of the video files, to keep the rest "
                "in sync. The sidecars are whole."
            )

    @property
    def has_timecode(self) -> bool:
        """Writers that have none to state put zero."""
        return bool((self.timecode or "").strip("0:;"))

    def frame_after(self, elapsed: int) -> int:
        """The frame that comes so many after the first, counting those that gaps lack."""
        for gap in self.gaps:
            if elapsed > gap.at:
                elapsed = max(elapsed - gap.frames, gap.at)
        return elapsed

    def frame_at(self, timecode: str) -> int:
        """The number of the frame with this timecode. Raises ValueError if there can be none."""
        if not self.fps:
            raise ValueError("the scan states no frame rate")
        first = timecode_after(self.timecode, 0, self.fps) or ZERO
        start, count = (frames_since_midnight(t, self.fps, ";" in first) for t in (first, timecode))
        day = frames_a_day(self.fps, ";" in first)
        if (count - start) % day > day / 2 and count < start:
            raise ValueError(f"the reel starts later, at {first}")
        return self.frame_after((count - start) % day)

    def at_rate(self, fps: Fraction | None) -> Self:
        """These facts with the operator's frame rate, if there is one, in place of the scan's."""
        return self.model_copy(update={"fps": fps or self.fps})
