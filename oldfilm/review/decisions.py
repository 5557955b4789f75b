"""What a page asks for, as a request for the reel's next run. It can name no file of its own."""

import hashlib
import re
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Literal

from platformdirs import user_data_path
from pydantic import BaseModel, ConfigDict, Field, NonNegativeInt, PositiveInt

from oldfilm.errors import OldfilmError
from oldfilm.media.frames.sequence import FORMATS
from oldfilm.pipeline.intake.request import RunRequest
from oldfilm.pipeline.intake.rerun import Rerun, approving, memory
from oldfilm.reel.revision import check_revision
from oldfilm.review.content import SHOT_SETTINGS
from oldfilm.schemas.location import Location
from oldfilm.schemas.recipe import ShotSettings, make_recipe
from oldfilm.schemas.regions import MOST_REGIONS, Region
from oldfilm.store.files import replacing
from oldfilm.store.reel import Reel


class Asked(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


class Drawn(Asked):
    """A region. `upload` is the name that a retouched frame was given when it was sent."""

    start: NonNegativeInt
    stop: PositiveInt
    action: Literal["keep", "repair", "replace"]
    box: list[int] | None = None
    polygon: list[tuple[float, float]] | None = None
    upload: Annotated[str, Field(pattern=r"^[0-9a-f]{32}\.[a-z]{3,4}$")] | None = None

    def region(self, work: Location) -> Region:
        retouched = uploads(work) / self.upload if self.upload else None
        return Region(**self.model_dump(exclude={"upload"}), retouched=retouched)


class Corrections(Asked):
    regions: list[Drawn] = Field(default=[], max_length=MOST_REGIONS)
    withdrawn: list[NonNegativeInt] = []


class ShotChange(Asked):
    start: NonNegativeInt
    stop: PositiveInt
    settings: dict[Literal[*SHOT_SETTINGS], str | float]  # type: ignore[valid-type]


class Decision(Corrections):
    seen: str
    """The revision of the reel that the page shows."""
    by: str
    note: str = ""
    """A waiver's reason, or an approval's note."""
    approve: str | None = None
    """The result to publish."""
    waive: list[str] = []
    keep_failed: bool = False
    review: bool | None = None
    add_cuts: list[int] = []
    remove_cuts: list[int] = []
    picture: list[int] | Literal["auto", "whole"] | None = None
    neutral_points: list[dict[Literal["frame", "x", "y"], int]] = []
    shots: list[ShotChange] = []

    def request(self, reel: Reel) -> RunRequest:
        """It is checked against `seen` again when it is registered, under the reel's lease."""
        check_revision(reel, self.seen)
        work = reel.folder.parent
        if not any(map(str.isalnum, self.by)):
            raise OldfilmError("The package records who decided this: give your name.")
        if self.approve:
            asked = approving(reel.name, work, self.by, self.note, self.approve)
        elif self.waive and not any(map(str.isalnum, self.note)):
            raise OldfilmError("The package records why a check was waived: give your reason.")
        else:
            asked = Rerun(
                reel.name,
                work,
                recipe=make_recipe(**self._settings(reel)),
                keep=self.keep_failed,
                waive=self.waive,
                reason=self.note,
                by=self.by,
                review=self.review,
                remove_regions=self.withdrawn,
            ).request()
        return replace(asked, seen=self.seen)

    def _settings(self, reel: Reel) -> dict[str, Any]:
        recipe = before = memory(reel).recipe
        for shot in self.shots:
            recipe = recipe.with_shots(
                [ShotSettings(start=shot.start, stop=shot.stop, **shot.settings)]
            )
        settings = {
            "regions": [drawn.region(reel.folder.parent) for drawn in self.regions],
            "add_cuts": self.add_cuts,
            "remove_cuts": self.remove_cuts,
            "picture": self.picture,
            "shots": self.shots and recipe.shots,
            "neutral_points": self.neutral_points
            and [*before.model_dump()["neutral_points"], *self.neutral_points],
        }
        return {name: value for name, value in settings.items() if value}


def uploads(work: Location) -> Path:
    """Where retouched frames are kept. A recipe's files must lie on a disk."""
    return (
        work / ".retouched" if isinstance(work, Path) else user_data_path("oldfilm") / "retouched"
    )


def keep_upload(work: Location, name: str, content: bytes) -> Path:
    if (suffix := re.sub(r".*\.", ".", name).lower()) not in FORMATS:
        raise OldfilmError("A retouched frame must be PNG, TIFF, DPX, Cineon or EXR: save it so.")
    file = uploads(work) / f"{hashlib.sha256(content).hexdigest()[:32]}{suffix}"
    with replacing(file) as part:
        part.write_bytes(content)
    return file
