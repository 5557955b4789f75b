"""A reel's settings: one model for the recipe file, the flags and the flow's form."""

from bisect import bisect_right
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    Field,
    NonNegativeInt,
    ValidationError,
    create_model,
    model_validator,
)

from oldfilm.errors import OldfilmError
from oldfilm.imaging.colour import in_colour
from oldfilm.schemas.about import About
from oldfilm.schemas.regions import Regions
from oldfilm.schemas.scan import TAKEN_FOR_BT709, Rate, ScanInfo
from oldfilm.schemas.settings import (
    Area,
    Deliverables,
    File,
    FileOrOff,
    Frames,
    Settings,
    Start,
    Stop,
    TimecodeText,
    type_of,
    word,
)
from oldfilm.schemas.timecode import Timecode
from oldfilm.stages import QUALITY_CHECKS, SETTINGS, STAGES, Check, Correct, Restore, Stage
from oldfilm.stages.settings import Model, Setting, files_in


def _declared[S: Settings](
    fields: dict[str, Any], *, first: bool = False
) -> Callable[[type[S]], type[S]]:
    """Give a model the fields that the stages declare, before its own or after them."""

    def extend(model: type[S]) -> type[S]:
        bases: Any = create_model("Declared", __base__=Settings, **fields), model
        about: Any = {"__module__": __name__, "__doc__": model.__doc__}
        return create_model(model.__name__, __base__=bases[:: -1 if first else 1], **about)

    return extend


@_declared(
    {
        name: (
            float,
            Field(float(c.bound), ge=0, le=1 if c.is_share else None, description=c.about),
        )
        for name, c in QUALITY_CHECKS.items()
    }
)
class Limits(Settings):
    """Where validation holds a reel."""

    def bound(self, check: Check) -> float:
        return getattr(self, check.name) if check.about else check.bound


class CubeSettings(Settings):
    """How hyperspectral cubes are read and shown."""

    white: File | None = Field(default=None, description="The white reference, for raw counts.")
    dark: File | None = Field(default=None, description="The dark reference, for raw counts.")
    crop: tuple[NonNegativeInt, NonNegativeInt, NonNegativeInt, NonNegativeInt] | None = Field(
        default=None, description="Left, top, width and height, in pixels."
    )
    bin: int = Field(default=1, ge=1, description="Average squares of this many pixels across.")
    lamp: Annotated[Literal["d65", "xenon"], word] = Field(
        default="d65", description="The light under which cubes are rendered to sRGB."
    )


@_declared(
    {
        name: (type_of(s) | None, Field(None, description=f"In place of the reel's. {s.about}"))
        for name, s in SETTINGS.items()
        if s.by_range
    }
)
class ShotSettings(Settings):
    """Other settings for a range of frames, whose ends count as cuts."""

    start: Start = Field(description="The first frame, counted from 0, or its timecode.")
    stop: Stop = Field(description="The frame after the last.")

    @property
    def stated(self) -> dict[str, Any]:
        return {name: value for name, value in self if name in SETTINGS and value is not None}


def _stated_at(ranges: Sequence[ShotSettings], frame: int) -> dict[str, Any] | None:
    """The settings of the one among these ordered ranges that holds a frame, if one does."""
    after = bisect_right(ranges, frame, key=lambda each: each.start)
    return ranges[after - 1].stated if after and frame < ranges[after - 1].stop else None


_EDL = Setting(
    "edl",
    FileOrOff,
    None,
    "The reel's cuts, as CMX 3600 or OpenTimelineIO, or off. By default, REEL.edl beside the scan.",
    by_range=False,
    flag="--edl",
    folder="edl",
    least=None,
    most=None,
)
_NAMING_FRAMES = {"start", "stop", "frame", "add_cuts", "remove_cuts"}
_in_order = AfterValidator(lambda ranges: tuple(sorted(ranges, key=lambda each: each.start)))


@_declared(
    {name: (type_of(s), Field(s.default, description=s.about)) for name, s in SETTINGS.items()},
    first=True,
)
class Recipe(Settings):
    """Settings that are left out keep the value that the reel was last run with."""

    fps: Rate | None = Field(
        default=None,
        description="Frames a second, such as 18 or 24000/1001, instead of the scan's own.",
    )
    timecode: TimecodeText | None = Field(
        default=None, description="Of the first frame, such as 01:00:00:00, if the scan has none."
    )
    transfer: Annotated[Literal["log", "display"], word] | None = Field(
        default=None,
        description="log for printing density, or display for BT.709, instead of the scan's tag.",
    )
    picture: Area = Field(
        default="auto",
        description="The part of each frame to treat: auto leaves out any overscan that is found; "
        "or whole; or left, top, width and height.",
    )
    allow_gaps: bool = Field(
        default=False, description="Accept a sequence that lacks frames, and record which."
    )
    deliverables: Deliverables = Field(
        default=(), description="To package beside the master: prores, prores4444, dpx or tiff."
    )
    cubes: CubeSettings = CubeSettings()
    shots: Annotated[tuple[ShotSettings, ...], _in_order] = Field(
        default=(), description="Other settings for some frames."
    )
    edl: FileOrOff | None = Field(default=None, description=_EDL.about)
    add_cuts: Frames = Field(default=(), description="Frames at which a missed shot starts.")
    remove_cuts: Frames = Field(default=(), description="Frames at which a false cut was found.")
    regions: Regions = Field(default=(), description="Corrections of parts of some frames.")
    limits: Limits = Limits()
    about: About = About()

    if TYPE_CHECKING:  # It also takes the stages' settings, and text for any value.

        def __init__(self, **settings: Any) -> None: ...

    @model_validator(mode="after")
    def _check_shots(self) -> Self:
        if any(isinstance(e, Timecode) for shot in self.shots for e in (shot.start, shot.stop)):
            return self  # They are checked once they are counted.
        overlap = any(a.stop > b.start for a, b in pairwise(self.shots))
        if overlap or any(shot.start >= shot.stop for shot in self.shots):
            raise ValueError("each of the shots must start before it stops, and none may overlap")
        if both := set(self.add_cuts) & set(self.remove_cuts):
            raise ValueError(f"the cut at frame {min(both)} is both added and removed")
        return self

    def over(self, earlier: Recipe) -> Recipe:
        """`earlier`, with the settings that this recipe states in place of its own."""
        before, stated = (r.model_dump(exclude_unset=True) for r in (earlier, self))
        groups = {n: before.get(n, {}) | stated.get(n, {}) for n in ("limits", "cubes", "about")}
        return Recipe(**before | stated | groups)

    @property
    def clock(self) -> dict[str, Any]:
        """What it states of the settings by which timecodes are counted."""
        return self.model_dump(include={"fps", "timecode"}, exclude_unset=True)

    def reading(self, info: ScanInfo) -> ScanInfo:
        """A scan with this recipe's transfer in place of its own, and a note of that."""
        if not self.transfer:
            return info
        transfer = "printing-density" if self.transfer == "log" else "bt709"
        notes = [note for note in info.notes if note != TAKEN_FOR_BT709]
        notes += [f"Its transfer is taken for {transfer}, as the recipe says."]
        picture = replace(info.picture, transfer=transfer)
        return info.model_copy(update={"picture": picture, "notes": tuple(notes)})

    def timed(self, info: ScanInfo) -> ScanInfo:
        """A scan with this recipe's rate and `about`, and its timecode if the scan has none."""
        timecode = info.timecode if info.has_timecode else self.timecode or info.timecode
        return info.at_rate(self.fps).model_copy(
            update={"timecode": timecode, "about": self.about.stated}
        )

    def counted(self, info: ScanInfo) -> Recipe:
        """This recipe with a number for each frame that it gives by timecode. `info` is `timed`."""

        def numbered(name: str, value: Any) -> Any:
            if isinstance(value, dict):
                return {key: numbered(key, each) for key, each in value.items()}
            if isinstance(value, list | tuple):
                return tuple(numbered(name, each) for each in value)
            if name not in _NAMING_FRAMES or not isinstance(value, str):
                return value
            try:
                return info.frame_at(value)
            except ValueError as error:
                raise OldfilmError(
                    f"The `{name}` at {value} is no frame of this reel, as {error}: correct it."
                ) from error

        stated = self.model_dump(exclude_unset=True)
        counted = {name: new for name, old in stated.items() if (new := numbered(name, old)) != old}
        return make_recipe(**counted).over(self) if counted else self

    def with_shots(self, given: Sequence[ShotSettings]) -> Recipe:
        """This recipe with settings for some ordered ranges, over any that their frames had."""
        shots, edges = [], {e for each in (*self.shots, *given) for e in (each.start, each.stop)}
        for start, stop in pairwise(sorted(edges)):
            old, new = _stated_at(self.shots, start), _stated_at(given, start)
            if old is not None or new is not None:
                shots.append({"start": start, "stop": stop} | (old or {}) | (new or {}))
        return make_recipe(shots=shots).over(self)

    def with_cuts(self, added: Collection[int], removed: Collection[int]) -> Recipe:
        """This recipe with corrected cuts, which undo any earlier ones at the same frames."""
        return make_recipe(
            add_cuts=[*(set(self.add_cuts) - set(removed)), *added],
            remove_cuts=[*(set(self.remove_cuts) - set(added)), *removed],
        ).over(self)

    def resolved(self) -> Recipe:
        """This recipe with every default stated, so that a later default cannot change it."""
        return Recipe(**self.model_dump())

    def at(self, frame: int) -> dict[str, Any]:
        """The settings in force at a frame."""
        return dict(self) | (_stated_at(self.shots, frame) or {})

    def stage(self, kind: type[Stage], frame: int = -1) -> Stage | None:
        """A stage with the settings in force at a frame, or else the reel's. None if it is off."""
        own, settings = _stated_at(self.shots, frame) or {}, self.at(frame)
        values = {setting.name: settings[setting.name] for setting in kind.settings()}
        stage = kind(**values, for_range=kind.switch().name in own)
        return stage if stage.enabled() else None

    @property
    def stages(self) -> list[Stage]:
        """Each stage as the reel or any range has it, once."""
        frames = -1, *(shot.start for shot in self.shots)
        found = (self.stage(kind, frame) for kind in STAGES for frame in frames)
        return list(dict.fromkeys(filter(None, found)))

    @property
    def files(self) -> dict[Path, Setting]:
        """Its edit list and the files that its stages read, each with the setting that names it."""
        read = {path: setting for stage in self.stages for path, setting in stage.files().items()}
        return read | dict.fromkeys(files_in(self.edl), _EDL)

    def delivering(self, info: ScanInfo) -> ScanInfo:
        """What a scan comes out as."""
        coloured = any(stage.adds_colour for stage in self.stages)
        picture = in_colour(info.picture) if coloured else info.picture
        return self.timed(info).model_copy(update={"picture": picture})


_WORDS = None, "off", "auto"
_NAMING_FILES = {"white", "dark", "edl", "mask", "retouched"} | {
    name for name, setting in SETTINGS.items() if setting.names_files or setting.type is Model
}


def map_files(settings: dict[str, Any], change: Callable[[str], str]) -> dict[str, Any]:
    """A recipe's plain data, with each file's or model's name changed."""

    def mapped(name: str, value: Any) -> Any:
        if isinstance(value, dict):
            return map_files(value, change)
        if isinstance(value, list):
            return [mapped(name, each) for each in value]
        return change(value) if name in _NAMING_FILES and value not in _WORDS else value

    return {name: mapped(name, value) for name, value in settings.items()}


def files_named(recipe: Recipe) -> list[str]:
    """Every file and model that a recipe states, whether or not its stage is on."""
    found: dict[str, str] = {}
    map_files(recipe.model_dump(mode="json"), lambda file: found.setdefault(file, file))
    return list(found)


def without_folder(file: str) -> str:
    """A whole path as `./NAME`, which cannot pass for the name of a model on Hugging Face."""
    return f"./{Path(file).name}" if Path(file).is_absolute() else file


def make_recipe(**settings: Any) -> Recipe:
    """A recipe of the settings that are not None."""
    try:
        return Recipe(**{name: value for name, value in settings.items() if value is not None})
    except ValidationError as error:
        raise OldfilmError(f"{explain(error)}.") from error


def recipe_for(kind: type[Stage], recipe: Recipe | None, **settings: Any) -> Recipe:
    """Settings over a recipe, with every stage off but one. The recipe's ranges stay as cuts.

    Restoration keeps its corrections.
    """
    given = make_recipe(**settings).over(recipe or Recipe())
    wanted = (Restore, Correct) if kind is Restore else (kind,)
    others = {other.switch().name for other in STAGES if other not in wanted}
    shots = [shot.model_dump(exclude=others) for shot in given.shots]
    return make_recipe(**dict.fromkeys(others, "off"), shots=shots).over(given)


def explain(error: ValidationError) -> str:
    """The first fault in some settings, as a phrase."""
    first = error.errors()[0]
    cause = first["msg"].removeprefix("Value error, ").rstrip(".")
    return ": ".join([*map(str, first["loc"]), cause])
