"""A reel's plan: its timeline, picture area and steps, worked out once from its records."""

from dataclasses import dataclass
from typing import NamedTuple

from oldfilm.imaging.colour import in_colour
from oldfilm.imaging.overscan import Rectangle
from oldfilm.imaging.picture import Picture
from oldfilm.reel.area import Area
from oldfilm.reel.timeline import Timeline
from oldfilm.schemas.manifest import SCAN, Cuts, Manifest, Shot
from oldfilm.schemas.recipe import Recipe
from oldfilm.schemas.scan import ScanInfo
from oldfilm.stages import STAGES, Stage
from oldfilm.store.reel import Reel

_LONGEST_PIECE = 250
"""In frames. It is the same on every machine, so that the pixels are too."""


class Step(NamedTuple):
    """A stage's place in a reel's chain of layers."""

    kind: type[Stage]
    source: str
    given: Picture
    """The frames that it reads."""

    @property
    def layer(self) -> str:
        return self.kind.layer

    @property
    def made(self) -> Picture:
        """The frames that it writes."""
        return in_colour(self.given) if self.kind.adds_colour else self.given

    def pieces(self, shot: Shot) -> list[Shot]:
        """A shot's frames, in the equal runs that workers take."""
        return [shot] if self.kind.context is None else shot.split(_LONGEST_PIECE)

    def pieces_near(self, shot: Shot, frames: range) -> list[Shot]:
        """Those of a shot's pieces that hold any of these frames."""
        return [p for p in self.pieces(shot) if p.start < frames.stop and frames.start < p.stop]


@dataclass(frozen=True)
class ReelPlan:
    reel: Reel
    manifest: Manifest
    timeline: Timeline
    area: Area
    steps: tuple[Step, ...]

    @classmethod
    def of(cls, reel: Reel, manifest: Manifest | None = None) -> ReelPlan:
        """The plan as the store stands, or as it would be under another manifest."""
        manifest, cuts = manifest or reel.need(Manifest), reel.get(Cuts)
        info, recipe, steps = manifest.info, manifest.recipe, list[Step]()
        noted = info.model_copy(update={"notes": (*info.notes, *manifest.left_out)})
        timeline = Timeline.of(noted, recipe, cuts.in_force if cuts else (), reel.length)
        source, picture = SCAN, info.picture
        for kind in (kind for kind in STAGES if kind.treats_cubes or not info.cubes):
            if any(recipe.stage(kind, shot.start) for shot in timeline.shots):
                steps.append(step := Step(kind, source, picture))
                source, picture = step.layer, step.made
        return cls(reel, manifest, timeline, Area.of(manifest, cuts), tuple(steps))

    @property
    def recipe(self) -> Recipe:
        return self.manifest.recipe

    @property
    def info(self) -> ScanInfo:
        return self.manifest.info

    @property
    def rectangle(self) -> Rectangle:
        return self.area.rectangle

    @property
    def shots(self) -> tuple[Shot, ...]:
        return self.timeline.shots

    @property
    def length(self) -> int:
        return self.timeline.length

    @property
    def layers(self) -> list[str]:
        """The layers from the scan to the one that is delivered."""
        return [SCAN, *(step.layer for step in self.steps)]

    @property
    def delivered(self) -> ScanInfo:
        picture = self.steps[-1].made if self.steps else self.info.picture
        return self.timeline.info.model_copy(update={"picture": picture})

    @property
    def picture_is_unclear(self) -> bool:
        """Whether a stage would have to guess where the picture is."""
        return self.area.is_unclear and bool(self.steps)

    def stage(self, step: Step, shot: Shot) -> Stage | None:
        """A step's stage with one shot's settings. None where that shot is only copied."""
        stage = self.recipe.stage(step.kind, shot.start)
        return stage and stage.during(shot.frames)
