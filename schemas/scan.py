"""What is known about a scan besides its pixels."""

import re
from fractions import Fraction
from typing import Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, PlainSerializer, PlainValidator, WithJsonSchema

from oldfilm.imaging.picture import Picture
from oldfilm.schemas.timecode import ZERO, frames_a_day, frames_since_midnight

SLOWEST, FASTEST = 1, 300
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


class Gap(BaseModel):
    """Frame numbers that a sequence lacks, from `first` to `last` inclusive."""

    model_config = ConfigDict(frozen=True)

    first: int
    last: int
    at: int
    """The place in the reel, from 0, of the frame that follows."""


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
    gaps: tuple[Gap, ...] = ()
    picture_start: float = 0.0
    """Seconds by which the first frame follows the start of the embedded sound."""
    cubes: CubeInfo | None = None
    about: dict[str, str] = {}
    """What the recipe tells of the reel, once it is applied."""
    notes: tuple[str, ...] = ()
    """A sentence on each thing that is not carried, or not as it came."""

    @property
    def sound_seconds(self) -> float:
        """The time from the first frame to the end of the longest track."""
        ends = (t.seconds - (0 if t.sidecar else self.picture_start) for t in self.sound)
        return max(ends, default=0)

    @property
    def has_timecode(self) -> bool:
        """Writers that have none to state put zero."""
        return bool((self.timecode or "").strip("0:;"))

    def frame_after(self, elapsed: int) -> int:
        """The frame that comes so many after the first, counting those that gaps lack."""
        for gap in self.gaps:
            if elapsed > gap.at:
                elapsed = max(elapsed - (gap.last - gap.first + 1), gap.at)
        return elapsed

    def frame_at(self, timecode: str) -> int:
        """The number of the frame with this timecode. Raises ValueError if there can be none."""
        if not self.fps:
            raise ValueError("the scan states no frame rate")
        first = self.timecode or ZERO
        start, count = (frames_since_midnight(t, self.fps, ";" in first) for t in (first, timecode))
        day = frames_a_day(self.fps, ";" in first)
        if (count - start) % day > day / 2 and count < start:
            raise ValueError(f"the reel starts later, at {first}")
        return self.frame_after((count - start) % day)

    def at_rate(self, fps: Fraction | None) -> Self:
        """These facts with the operator's frame rate, if there is one, in place of the scan's."""
        return self.model_copy(update={"fps": fps or self.fps})
