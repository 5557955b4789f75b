"""Removal of gate weave from one shot."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import TYPE_CHECKING, ClassVar, Literal

import numpy as np

from oldfilm.stages.checks import Check
from oldfilm.stages.protocol import WHOLE, Change, Stage
from oldfilm.stages.settings import setting

if TYPE_CHECKING:
    from oldfilm.imaging.shot_frames import ShotFrames

_PLOT = "Weave, as a share of the picture's width"


@dataclass(frozen=True)
class Stabilise(Stage):
    """Moves each frame to steady it. Its trace is 255 on the edges that were uncovered."""

    version = 2
    layer, trace = "stabilised", "edges"
    moves_pixels = trace_is_mask = True
    checks = (
        Check(
            "added_weave",
            "less steady than the input",
            0.0005,
            "Weave added to a shot, as a share of the picture's width.",
            "leave them unstabilised",
            is_share=True,
        ),
    )
    plots: ClassVar = {"input_weave": _PLOT, "weave": _PLOT}
    undo = "Leave {} unstabilised"

    stabilise: bool = setting(False, "Remove gate weave.", by_range=True)
    camera: Literal["smooth", "lock"] = setting(
        "smooth",
        "When stabilising, smooth keeps the camera's moves, and lock holds each shot still.",
        by_range=True,
    )

    def describe(self, measured: Callable[[str], np.ndarray]) -> str:
        return "stabilised" if np.nansum(measured("moved")) else "not moved"

    def __call__(
        self, frames: "ShotFrames", device: str, wanted: slice = WHOLE
    ) -> Iterator[Change]:
        from oldfilm.imaging.weave.shot import steady_shot

        steadied = steady_shot(frames, lock=self.camera == "lock")
        for each in islice(steadied, wanted.start, wanted.stop):
            moved = {"moved": float(each.transform is not None)}
            yield Change(each.change, each.edges, each.transform, moved, each.notes, each.margins)
