"""Restoration of one shot: deflicker, then the RTN."""

from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar, Literal

import numpy as np

from oldfilm.imaging.picture import Picture
from oldfilm.rtn import SHIPPED_WEIGHTS
from oldfilm.stages.checks import Check
from oldfilm.stages.files import sha256
from oldfilm.stages.protocol import WHOLE, Change, Stage
from oldfilm.stages.settings import File, setting


@dataclass(frozen=True)
class Restore(Stage):
    """Removes defects and flicker. Its trace is 255 where a defect was found, and 0 elsewhere."""

    version = 3
    layer, trace = "restored", "defects"
    context = 48  # What deflickering averages over. The network needs only a few.
    uses_torch = trace_is_mask = True
    checks = (
        Check(
            "defect_area",
            "too much of the frame was repaired",
            0.5,
            "Share of a frame found damaged.",
            "leave them unrepaired",
            is_share=True,
        ),
        Check(
            "change",
            "changed too much",
            0.08,
            "Mean change outside defects, as a share of white, exposure aside.",
            "leave them unrepaired",
        ),
    )
    plots: ClassVar = {"defect_area": "Changed area, as a share of the frame"}
    undo = "Leave {} unrepaired"

    mode: Literal["repair", "enhance", "off"] = setting(
        "repair",
        "repair removes dirt, scratches and flicker; enhance also denoises and sharpens; "
        "off leaves them.",
        by_range=True,
    )
    weights: File = setting(
        None, "Restoration weights from oldfilm train, in place of the shipped."
    )

    def identity(self) -> dict[str, str | int]:
        weights = sha256(self.weights or SHIPPED_WEIGHTS, "file of weights")
        return super().identity() | {"weights_sha256": weights}

    def preflight(self, scan: Path, picture: Picture, wavelengths: Sequence[float]) -> None:
        if self.weights:
            from oldfilm.rtn import weights

            weights.load(self.weights)

    @staticmethod
    def measure(trace: np.ndarray) -> dict[str, float]:
        return {"defect_area": float(np.count_nonzero(trace) / trace.size)}

    def describe(self, measured: Callable[[str], np.ndarray]) -> str:
        return "repaired and enhanced" if self.mode == "enhance" else "repaired"

    def __call__(
        self, frames: Sequence[np.ndarray], device: str, wanted: slice = WHOLE
    ) -> Iterator[Change]:
        from oldfilm.imaging.lazy import spare_threads
        from oldfilm.imaging.shot_analysis import analyse_shot
        from oldfilm.rtn import weights
        from oldfilm.rtn.pyramid import Scale
        from oldfilm.rtn.restorer import Restorer

        scale = Scale(*frames[0].shape[:2])
        readers = spare_threads(scale.height * scale.width)
        # A flash is part of the film: it is left alone, and is no reference frame.
        # A repeat has its original's dirt, which would pass for picture: it gets the same change.
        flashes, gains = analyse_shot(frames, readers)
        distinct, numbers = list(gains), range(len(frames))[wanted]
        start = max(bisect_right(distinct, numbers[0]) - 1, 0)
        stop = bisect_right(distinct, numbers[-1])
        # One picture held for many frames is a title or a freeze, in which nothing tells dirt.
        held = self.mode == "repair" and len(distinct) == 1 < len(frames)

        path, digest = self.weights or SHIPPED_WEIGHTS, self.identity()["weights_sha256"]
        restorer = Restorer(
            weights.ready(path, digest, device), scale, self.mode == "enhance", readers
        )
        changes = restorer.restore(frames, gains, range(start, stop))
        change, upcoming = None, start
        for number in numbers:
            if not held and upcoming < stop and distinct[upcoming] <= number:
                change, upcoming = Change(*next(changes)), upcoming + 1
            yield Change.none(frames[number]) if flashes[number] or change is None else change
