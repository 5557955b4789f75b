"""The record that travels in a package."""

from datetime import datetime
from typing import Any, Literal

from pydantic import Field

from oldfilm.schemas.manifest import Approval, Record, Shot, Source, Verdict, Waiver
from oldfilm.schemas.scan import ScanInfo

NOTICE = "This package is a derivative. It does not replace the scan, which must be kept."


class Event(Record):
    """Some frames of a layer were made."""

    layer: str
    shot: Shot
    treatment: dict[str, str | int]
    notes: tuple[str, ...] = ()
    """What the stage found there."""
    finished: datetime


class Provenance(Record):
    """What a package was made from, how, and what was checked."""

    format_version: Literal[1] = 1
    notice: str = NOTICE
    reel: str
    version: int
    created: datetime
    source: Source
    info: ScanInfo
    fps_from: Literal["scan", "recipe"] | None
    frames: int
    shots: tuple[Shot, ...]
    recipe_version: int = 1
    """Of the names and meanings of the recipe's settings."""
    recipe: dict[str, Any]
    """Plain data, which stays readable whatever becomes of a setting. Paths start from `data/`."""
    codebooks: dict[str, str]
    """The SHA-256 of each codebook that the recipe names."""
    calibration: dict[str, str]
    files: dict[str, str] = Field(default_factory=dict)
    """The SHA-256 of each other file that the stages read."""
    interpretation: str | None = None
    """Stated when the result is partly an estimate, as when colour was added."""
    picture: tuple[int, int, int, int] | None = None
    """Left, top, width and height of the part of each frame that was treated."""
    result: str
    """A hash of the source, the delivered pixels and their rate. A new one is a new version."""
    events: tuple[Event, ...]
    verdicts: tuple[Verdict, ...]
    approval: Approval | None = None
    """Stated when the reel was reviewed before it was published."""
    beside: dict[str, Any] | None = None
    """What the recipe beside the scan stated, if a run read it."""
    software: dict[str, str]

    @property
    def waivers(self) -> tuple[Waiver, ...]:
        return tuple(waiver for verdict in self.verdicts for waiver in verdict.waivers)
