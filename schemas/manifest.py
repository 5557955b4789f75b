"""The records that a reel keeps in its work store."""

import hashlib
import json
from datetime import UTC, datetime
from itertools import pairwise
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, model_validator

from oldfilm.schemas.location import RecordedLocation
from oldfilm.schemas.recipe import Recipe, map_files, without_folder
from oldfilm.schemas.scan import ScanInfo
from oldfilm.stages import QUALITY_CHECKS
from oldfilm.stages.estimate import Estimate

SCAN = "scan"
"""The name of the layer that holds the scan's own pixels."""


def digest(*parts: Any) -> str:
    """One hash of some JSON values."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()


def now() -> datetime:
    return datetime.now(UTC).replace(microsecond=0)


class Record(BaseModel):
    model_config = ConfigDict(frozen=True, use_attribute_docstrings=True)


class Shot(Record):
    """Frames from `start` up to, but not including, `stop`, counted from 0."""

    start: int
    stop: int

    @property
    def frames(self) -> range:
        return range(self.start, self.stop)

    @property
    def key(self) -> str:
        return f"{self.start}-{self.stop}"

    def split(self, longest: int) -> list[Shot]:
        """The same frames in the fewest equal runs that are no longer."""
        length = len(self.frames)
        count = -(-length // longest)
        edges = (self.start + length * number // count for number in range(count + 1))
        return [Shot(start=start, stop=stop) for start, stop in pairwise(edges)]

    def __str__(self) -> str:
        last = self.stop - 1
        return f"frame {last}" if self.start == last else f"frames {self.start}-{last}"


class Tile(Record):
    """Some rows of one cube."""

    frame: int
    top: int
    bottom: int
    strip: int
    """The rows that are held in memory at once."""

    @property
    def strips(self) -> list[slice]:
        tops = range(self.top, self.bottom, self.strip)
        return [slice(top, min(top + self.strip, self.bottom)) for top in tops]

    @property
    def key(self) -> str:
        return f"{self.frame}.{self.top}-{self.bottom}"

    def __str__(self) -> str:
        return f"cube {self.frame}, rows {self.top}-{self.bottom - 1}"


class SourceFile(Record):
    name: str
    size: int
    sha256: str
    supplied: tuple[str, ...] = ()
    """The checksums that came with the scan and were found right, as `md5:HEX`."""


class Source(Record):
    """The files of a scan."""

    files: tuple[SourceFile, ...]
    sidecars: tuple[SourceFile, ...]
    stamp: str = ""
    """A hash of their sizes and times, which saves reading them again when nothing has moved."""

    @property
    def identity(self) -> str:
        """The same for the same scan, wherever it lies and whatever its frames are called."""
        sidecars = sorted(file.sha256 for file in self.sidecars)
        return digest([file.sha256 for file in self.files], sidecars)

    def completes(self, earlier: Source, *, archived: bool) -> bool:
        """Whether this is the `earlier` scan.

        Until that is archived, frames may be added and sidecars corrected. Then only sidecars may
        be added.
        """
        frames, before = ([file.sha256 for file in source.files] for source in (self, earlier))
        kept = {f.sha256 for f in earlier.sidecars} <= {f.sha256 for f in self.sidecars}
        return kept and before == frames if archived else set(before) <= set(frames)


class Waiver(Record):
    """A restorer's acceptance of a failed quality check, for as long as the pixels stay."""

    layer: str
    check: str
    shot: Shot | None
    """None for a check of the whole reel."""
    pixels: str
    """A hash of all that the check looked at."""
    finding: str
    reason: str
    by: str
    made: datetime = Field(default_factory=now)


class Approval(Record):
    """A reviewer's leave to publish one result."""

    result: str
    by: str
    note: str = ""
    made: datetime = Field(default_factory=now)


class State(Record):
    """Where a reel stands, from its first sighting."""

    state: Literal["refused", "waiting", "running", "held", "review", "archived"]
    """A reel that is running, but has no lease, was cut short."""
    scan: RecordedLocation
    destination: RecordedLocation
    reason: str = ""
    since: datetime = Field(default_factory=now)
    needs_person: bool = False
    """Whether another run would end alike, until something about the reel is changed."""
    result: str | None = None
    """The result that waits for review."""
    redoing: bool = False
    """Whether a restorer asked for a redo, and its result is not yet published."""
    redo: tuple[Shot, ...] = ()
    """The frames of that redo whose receipts have still to be removed."""
    refusal: str = ""
    """Why the last request was refused, which left the reel as it was."""


class Pause(Record):
    """What earlier releases kept in place of a state."""

    state: Literal["held", "waiting"]
    reason: str
    result: str | None = None


class Inputs(Record):
    """All that a result is made from, besides the scan."""

    recipe: Recipe
    files: dict[str, str] = {}
    """The SHA-256 of each file that the recipe's stages read."""
    calibration: dict[str, str] = {}
    """The SHA-256 of each cube's header and references."""

    @model_validator(mode="before")
    @classmethod
    def _with_codebooks(cls, given: Any) -> Any:
        """Earlier releases listed codebooks apart from other files."""
        if isinstance(given, dict) and "codebooks" in given:
            return given | {"files": given["codebooks"] | given.get("files", {})}
        return given

    @property
    def content(self) -> str:
        """A hash that is the same wherever the files lie."""
        hashes = {str(path): self.files.get(str(path)) for path in self.recipe.files}
        settings = self.recipe.model_dump(mode="json")
        by_content = map_files(settings, lambda file: hashes.get(file) or without_folder(file))
        return digest(by_content, self.calibration)


class Manifest(Inputs):
    """What a reel remembers."""

    format_version: Literal[1] = 1
    scan: RecordedLocation
    destination: RecordedLocation
    info: ScanInfo
    """As the scan states it. The recipe may give another rate."""
    beside: dict[str, Any] | None = None
    """What the recipe beside the scan stated when a run last read it."""
    left_out: tuple[str, ...] = ()
    """A sentence on each file that may belong to the scan, and is not carried."""
    review: bool = False
    """Whether a result needs approval before it is published."""
    waivers: tuple[Waiver, ...] = ()
    approval: Approval | None = None
    supersedes: str | None = None
    """The identity of an archived scan that this one was allowed to take the name of."""

    def may_follow(self, source: Source, archived: Source) -> bool:
        """Whether `source` can be the next version of a reel that was made from `archived`."""
        return source.completes(archived, archived=True) or self.supersedes == archived.identity


class Delivery(Inputs):
    """What a recipe came to. Several recipes can give one result, and so share a package."""

    result: str


class Cuts(Record):
    fingerprint: str
    """Of the pixels that they were found in."""
    starts: tuple[int, ...]
    listed: tuple[int, ...] = ()
    """Where the events of its edit list start and end."""
    picture: tuple[int, int, int, int] | None = None
    """Left, top, width and height of the picture within any overscan, once it is looked for."""
    surround: Literal["none", "borders", "overscan", "unclear"] | None = None
    """What lies around it. Earlier releases did not say, and their finding is not used."""
    film: tuple[tuple[float, float, float] | None, ...] = ()
    """The film's x, y and angle in each frame of an overscan, where it could be located."""

    @property
    def in_force(self) -> set[int]:
        """The listed cuts, and those that were found where the list does not reach."""
        covered = range(self.listed[0], self.listed[-1]) if self.listed else ()
        return {*self.listed, *(start for start in self.starts if start not in covered)}


class Survey(Record):
    """The fading of each shot that has no codebook, by a hash of all that it was judged from."""

    estimates: dict[str, Estimate] = {}


class Receipt(Record):
    """Proof that some frames of a layer were written whole, and from what."""

    shot: Shot
    fingerprint: str
    treatment: dict[str, str | int] = {}
    """The stage's version, settings and weights. Empty where frames were copied."""
    hashes: tuple[str, ...]
    """SHA-256 of each frame's code values."""
    trace_hashes: tuple[str, ...] = ()
    non_finite: tuple[int, ...] = ()
    """Frames for which the stage gave values that no integer can hold."""
    transforms: dict[int, tuple[float, ...]] = {}
    """For each frame that was moved, the six terms of its affine map and its four margins."""
    figures: dict[int, dict[str, float | None]] = {}
    """For each frame, any figures that the stage gave."""
    notes: tuple[str, ...] = ()
    sound_sha256: str | None = None
    """Of the sound that ingest took out of a video."""
    finished: datetime = Field(default_factory=now)


class TileReceipt(Record):
    fingerprint: str
    hashes: tuple[str, ...]
    """SHA-256 of each of the tile's strips."""


class Measured(Record):
    """What was found on reading some frames of a layer back, in a row for each."""

    model_config = ConfigDict(ser_json_inf_nan="constants")

    fingerprint: str
    rows: list[dict[str, float | None]]


class Encoded(Record):
    """Proof that a piece of a video file was decoded, and found to hold the validated frames."""

    fingerprint: str
    """Of those frames, their place in the reel, and the encoder."""
    sha256: str
    """Of its packets."""
    framemd5: tuple[str, ...] = ()


class Failure(Record):
    reason: str


UNMEASURED = "could not be measured"


class Finding(Record):
    """Frames of one shot that failed one check. A check of the whole reel names no shot."""

    check: str
    reason: str
    shot: int | None = None
    frames: tuple[int, ...] = ()

    @property
    def waivable(self) -> bool:
        """Whether it is a measured failure of a quality check, which is a matter of judgement."""
        return self.check in QUALITY_CHECKS and not self.reason.endswith(UNMEASURED)

    def __str__(self) -> str:
        if self.shot is None:
            return self.reason
        listed = ", ".join(map(str, self.frames[:5]))
        more = f" and {len(self.frames) - 5} more" if len(self.frames) > 5 else ""
        plural = "s" if len(self.frames) > 1 else ""
        return f"shot {self.shot}, frame{plural} {listed}{more}: {self.reason}"


class Verdict(Record):
    layer: str
    pixels: str
    """A hash of the frame hashes that were judged."""
    checks: dict[str, bool]
    findings: tuple[Finding, ...]
    """What failed, and was not waived."""
    waivers: tuple[Waiver, ...] = ()
    finished: datetime = Field(default_factory=now)

    @property
    def passed(self) -> bool:
        return not self.findings
