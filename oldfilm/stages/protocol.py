"""What a stage declares, and what the runner gives it and takes from it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar, NamedTuple, Self

import numpy as np

from oldfilm.imaging.picture import Picture
from oldfilm.stages.checks import Check
from oldfilm.stages.files import sha256
from oldfilm.stages.settings import Setting, files_in

if TYPE_CHECKING:
    from oldfilm.imaging.shot_frames import ShotFrames

WHOLE = slice(None)
TERM_COLUMNS = (
    *("x_from_x", "x_from_y", "x_offset", "y_from_x", "y_from_y", "y_offset"),
    *("margin_left", "margin_top", "margin_right", "margin_bottom"),
)
"""The names of `Change.terms` in a layer's measurements."""


class Change(NamedTuple):
    """What a stage does to one frame. Where `rgb` is zero, the frame keeps its code values."""

    rgb: np.ndarray  # y, x, 3: float32, added to the frame after any transform
    trace: np.ndarray  # y, x: uint8, the stage's own record of each pixel
    transform: np.ndarray | None = None  # 2, 3: the affine map from input (x, y) to output (x, y)
    figures: Mapping[str, float] = {}  # further columns of the layer's measurements
    notes: tuple[str, ...] = ()  # what was found, as phrases for the report and provenance
    margins: tuple[int, ...] = (0, 0, 0, 0)  # left, top, right and bottom pixels that do not move

    @property
    def terms(self) -> tuple[float, ...]:
        """The transform's six terms and its margins, or nothing if the frame stays."""
        return () if self.transform is None else (*self.transform.ravel().tolist(), *self.margins)

    @staticmethod
    def none(frame: np.ndarray) -> "Change":
        return Change(np.zeros(frame.shape, np.float32), np.zeros(frame.shape[:2], np.uint8))


@dataclass(frozen=True)
class Stage(ABC):
    """A treatment of one shot at a time, with its settings as fields made by `setting`.

    The first setting is its switch: the stage runs unless that is off or empty. The command's help
    imports every stage, so a stage imports its algorithms only when it runs.
    """

    version: ClassVar[int]
    """Raise it when the same frames, settings and files would give other pixels."""
    layer: ClassVar[str]
    """The name in the store of the pictures that it makes."""
    trace: ClassVar[str]
    """The name of its `Change.trace`, in the store and in the package."""
    reads: ClassVar[tuple[str, ...]] = ()
    """Earlier layers and traces that it needs besides its input."""
    context: ClassVar[int | None] = None
    """The frames that it needs on each side of a piece of a long shot. None keeps shots whole."""
    uses_torch: ClassVar[bool] = False
    treats_cubes: ClassVar[bool] = False
    moves_pixels: ClassVar[bool] = False
    """Whether to measure its weave and its input's, and table every frame's transform."""
    trace_is_mask: ClassVar[bool] = False
    """Whether the trace marks pixels that were replaced. Checks skip them, and reports show red."""
    corrects_colour: ClassVar[bool] = False
    """Whether the report maps how far it moved each colour."""
    adds_colour: ClassVar[bool] = False
    """Whether it changes chroma alone, and so turns a grey scan into a colour one."""

    checks: ClassVar[tuple[Check, ...]] = ()
    """Its own, besides those that every result must pass."""
    plots: ClassVar[Mapping[str, str]] = {}
    """The titles of the measurements that the report plots along the reel."""
    undo: ClassVar[str] = "Leave {} untreated"
    """The report's title for the command that switches it off for some shots, if one can."""
    notice: ClassVar[str] = ""
    """What provenance must say of any reel that it treated."""
    idle_warning: ClassVar[str] = ""
    """Advice for a reel in which it changed nothing, if that is unexpected."""

    for_range: bool = field(default=False, kw_only=True)
    """Whether a range of frames has a switch of its own, in place of the reel's."""

    @classmethod
    @cache
    def settings(cls) -> tuple[Setting, ...]:
        declared = ((f, f.metadata["setting"]) for f in fields(cls) if f.metadata)
        return tuple(
            given._replace(
                name=f.name,
                type=f.type,
                flag=given.flag or f"--{f.name.replace('_', '-')}",
                folder=given.folder or f.name,
            )
            for f, given in declared
        )

    @classmethod
    def switch(cls) -> Setting:
        return cls.settings()[0]

    def enabled(self) -> bool:
        return getattr(self, self.switch().name) not in (None, False, "off", ())

    def during(self, frames: range) -> Self | None:
        """This stage with only what bears on a shot's frames, or None if nothing does."""
        return self

    def files(self) -> dict[Path, Setting]:
        """The files that its settings name."""
        return {path: s for s in self.settings() for path in files_in(getattr(self, s.name))}

    def identity(self) -> dict[str, str | int]:
        """All that its output depends on, besides the frames."""
        found: dict[str, str | int] = {"version": self.version}
        for own in self.settings():
            value = getattr(self, own.name)
            if own.names_files:
                found[f"{own.name}_sha256"] = " ".join(sha256(p, own.name) for p in files_in(value))
            else:
                found[own.name] = str(value)
        return found

    def preflight(self, scan: Path, picture: Picture, wavelengths: Sequence[float]) -> None:  # noqa: B027
        """Raise OldfilmError if it cannot treat this scan. Only cubes have wavelengths."""

    def check_samples(self, scan: str, samples: Sequence[np.ndarray]) -> None:  # noqa: B027
        """Raise OldfilmError if small RGB frames from along the reel show it cannot apply."""

    @staticmethod
    def measure(trace: np.ndarray) -> dict[str, float]:
        """Columns of the layer's measurements, from one frame's trace as it was read back."""
        return {}

    def describe(self, measured: Callable[[str], np.ndarray]) -> str:
        """What it did to a shot, as a phrase. `measured` gives a column for that shot's frames."""
        return self.layer

    @abstractmethod
    def __call__(
        self, frames: "ShotFrames", device: str, wanted: slice = WHOLE
    ) -> Iterator[Change]:
        """One change for each of the `wanted` frames, in order."""
