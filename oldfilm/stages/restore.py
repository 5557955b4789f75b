"""Restoration of one shot: deflicker, then the RTN."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar, Literal

import numpy as np

from oldfilm.imaging.lazy import spare_threads
from oldfilm.imaging.shot_analysis import analyse_shot
from oldfilm.rtn import SHIPPED_WEIGHTS
from oldfilm.stages.files import sha256
from oldfilm.stages.protocol import WHOLE, Change

_VERSION = 3
"""Raise it when the same frames, settings and weights would give other pixels."""


@dataclass(frozen=True)
class Restore:
    """`repair` changes only defects and flicker. `enhance` also denoises and sharpens."""

    layer: ClassVar[str] = "restored"
    trace: ClassVar[str] = "defects"
    """255 where a defect was found, and 0 elsewhere."""
    uses_torch: ClassVar[bool] = True
    context: ClassVar[int | None] = 48
    """What deflickering averages over. The network needs only a few."""
    adds_colour: ClassVar[bool] = False

    mode: Literal["repair", "enhance"] = "repair"
    weights: Path | None = None

    @staticmethod
    def read_trace(trace: np.ndarray) -> tuple[np.ndarray, dict[str, float]]:
        return trace, {"defect_area": float(np.count_nonzero(trace) / trace.size)}

    def identity(self) -> dict[str, str | int]:
        weights = sha256(self.weights or SHIPPED_WEIGHTS, "file of weights")
        return {"mode": self.mode, "version": _VERSION, "weights_sha256": weights}

    def __call__(
        self, frames: Sequence[np.ndarray], device: str, wanted: slice = WHOLE
    ) -> Iterator[Change]:
        # Deferred: planning and status ask for a stage's identity, and should not wait for torch.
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
