"""The record that travels in a package."""

from datetime import datetime
from typing import Literal

from oldfilm.schemas.manifest import Record, Shot, Source, Verdict
from oldfilm.schemas.recipe import Recipe
from oldfilm.schemas.scan import ScanInfo

NOTICE = "This package is a derivative. It does not replace the scan, which must be kept."


class Event(Record):
    """Some frames of a layer were made."""

    layer: str
    shot: Shot
    treatment: dict[str, str | int]
    finished: datetime


class Provenance(Record):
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
    recipe: Recipe
    codebooks: dict[str, str]
    calibration: dict[str, str]
    result: str
    """A hash of the source, the delivered pixels and their rate. A new one is a new version."""
    events: tuple[Event, ...]
    verdicts: tuple[Verdict, ...]
    software: dict[str, str]
