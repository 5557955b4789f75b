"""Restoration of one shot: deflicker, then the RTN."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar, Literal

import numpy as np

from oldfilm.imaging.lazy import spare_threads
from oldfilm.rtn import DETECTOR_WEIGHTS, SHIPPED_WEIGHTS
from oldfilm.stages.files import sha256
from oldfilm.stages.protocol import WHOLE, Change

_VERSION = 4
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
        from oldfilm.rtn.transfer import restore_shot

        scale = Scale(*frames[0].shape[:2])
        path, digest = self.weights or SHIPPED_WEIGHTS, self.identity()["weights_sha256"]
        detectors = (weights.ready_detector(k, p, "", device) for k, p in DETECTOR_WEIGHTS.items())
        restorer = Restorer(
            weights.ready(path, digest, device),
            *detectors,
            scale,
            float(self.mode == "enhance"),
            readers=spare_threads(scale.height * scale.width),
        )
        for repair in restore_shot(restorer, frames, range(len(frames))[wanted])[1]:
            yield Change(repair.change, repair.defects.view(np.uint8) * np.uint8(255))
