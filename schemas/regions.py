"""A restorer's corrections, as a recipe states them."""

import re
from collections.abc import Collection, Iterable, Sequence
from datetime import datetime
from itertools import batched
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import yaml
from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from oldfilm.schemas.settings import Box, File, Settings, Start, Stop, word
from oldfilm.schemas.timecode import Timecode

MOST_REGIONS, _MOST_CORNERS, _FARTHEST, _LONGEST_NAME = 10_000, 2000, 100_000, 200


def _numbers(given: Any) -> Any:
    """Numbers that were typed in one line, as a form has them."""
    return re.findall(r"[^\s,;()\[\]]+", given) if isinstance(given, str) else given


def _corners(given: Any) -> Any:
    """Pairs, for which one run of numbers can stand."""
    flat = _numbers(given)
    if isinstance(flat, list | tuple) and not any(isinstance(n, list | tuple) for n in flat):
        return [*batched(flat, 2, strict=False)]
    return given


def _name(text: str) -> str:
    if re.search("[\\x00-\\x1f\\ud800-\\udfff\\ufffe\\uffff]", text) or len(text) > _LONGEST_NAME:
        raise ValueError(f"give a name of up to {_LONGEST_NAME} characters, on one line")
    return text.strip()


_Coordinate = Annotated[float, Field(ge=-_FARTHEST, le=_FARTHEST)]
_Polygon = Annotated[
    tuple[tuple[_Coordinate, _Coordinate], ...],
    BeforeValidator(_corners),
    Field(min_length=3, max_length=_MOST_CORNERS),
]


class Region(Settings):
    """A correction of part of some frames, in the scan's pixels."""

    start: Start = Field(description="The first frame, counted from 0, or its timecode.")
    stop: Stop | None = Field(default=None, description="The frame after the last, if not one.")
    action: Annotated[Literal["keep", "repair", "replace"], word] = Field(
        description="keep withholds repairs, repair forces one, and replace brings in `retouched`."
    )
    box: Annotated[Box, BeforeValidator(_numbers)] | None = Field(
        default=None, description="Left, top, width and height."
    )
    polygon: _Polygon | None = Field(default=None, description="The x and y of each corner.")
    mask: File | None = Field(default=None, description="A picture that is white on the region.")
    retouched: File | None = Field(
        default=None, description="The result's frame, as it was retouched elsewhere."
    )
    by: Annotated[str, AfterValidator(_name)] = Field(default="", description="Who made it.")
    added: datetime | None = Field(default=None, description="When a rerun added it. Leave it out.")

    @model_validator(mode="after")
    def _check(self) -> Self:
        shapes = sum(shape is not None for shape in (self.box, self.polygon, self.mask))
        if shapes > 1 or not (shapes or self.retouched):
            raise ValueError("give a region one of box, polygon and mask")
        if (self.action == "replace") != (self.retouched is not None):
            raise ValueError("the action replace and a `retouched` frame go together")
        if not any(isinstance(edge, Timecode) for edge in (self.start, self.stop)):
            if not self.frames:
                raise ValueError("a region must start before it stops, at the frame after its last")
            if self.retouched and self.frames[1:]:
                raise ValueError("a retouched frame replaces one frame, so leave out `stop`")
        return self

    @property
    def frames(self) -> range:
        return range(self.start, self.stop or self.start + 1)

    @property
    def files(self) -> tuple[Path, ...]:
        return tuple(file for file in (self.mask, self.retouched) if file)

    @property
    def unsigned(self) -> Self:
        """What is the same whoever asks for it, and however its one frame is written."""
        return self.model_copy(update={"by": "", "added": None, "stop": self.frames.stop})

    def __str__(self) -> str:
        first, last = self.frames[0], self.frames[-1]
        frames = f"frame {first}" if first == last else f"frames {first}-{last}"
        done = {"keep": "repairs withheld", "repair": "a repair", "replace": "retouching"}
        return f"{done[self.action]} in {frames}{f' by {self.by}' * bool(self.by)}"


def _listed(given: Any) -> Any:
    """A list, for which one region can stand. A flag gives it as one line of YAML, or as off."""
    if isinstance(given, str):
        if given.strip().lower() == "off":
            return ()
        try:
            if any(isinstance(event, yaml.AliasEvent) for event in yaml.parse(given)):
                raise ValueError("put regions that use aliases in a recipe file")
            given = yaml.load(given, yaml.BaseLoader)
        except yaml.YAMLError, RecursionError:
            given = ""
        if not isinstance(given, dict | list):
            raise ValueError("give off, or such as {start: 9, box: [4, 2, 30, 20], action: keep}")
    return [given] if isinstance(given, dict) else given


Regions = Annotated[tuple[Region, ...], BeforeValidator(_listed), Field(max_length=MOST_REGIONS)]


def signed(regions: Iterable[Region], by: str, added: datetime | None = None) -> list[Region]:
    """These regions, with a name on any that has none."""
    name = " ".join(by.split())[:_LONGEST_NAME]
    return [r.model_copy(update={"by": r.by or name, "added": added or r.added}) for r in regions]


def merged(
    earlier: Sequence[Region], stated: Sequence[Region], withdrawn: Collection[Region]
) -> list[Region]:
    """A reel's regions under a recipe that states some, each once and under its first name.

    What a rerun added is a restorer's decision, which stands until it is withdrawn.
    """
    wanted, gone = {region.unsigned for region in stated}, set(withdrawn)
    kept = (r for r in earlier if r.unsigned in wanted or (r.added and r not in gone))
    found: dict[Region, Region] = {}
    for region in (*kept, *stated):
        found.setdefault(region.unsigned, region)
    return list(found.values())
