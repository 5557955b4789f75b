"""Restoration of one shot: flicker, blotches and fine scratches, then the RTN."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar, Literal

import numpy as np

from oldfilm.imaging.picture import Picture
from oldfilm.rtn import DETECTOR_WEIGHTS, SHIPPED_WEIGHTS
from oldfilm.rtn.levels import THRESHOLDS, Level
from oldfilm.stages.checks import Check
from oldfilm.stages.files import sha256
from oldfilm.stages.protocol import WHOLE, Change, Stage
from oldfilm.stages.settings import File, setting

REPEATS = "repeats_before", "repeats_after"
"""In a transfer, the figures for how many frames on each side show the same film frame."""
_MOST_REPEATS = 3


@dataclass(frozen=True)
class Restore(Stage):
    """Removes defects and flicker. Its trace is 255 where a defect was found, and 0 elsewhere."""

    version = 5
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
    plots: ClassVar = {
        "defect_area": "Changed area, as a share of the frame",
        "suspected_area": "Suspected damage that was left, as a share of the frame",
    }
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
    dirt: Level = setting(
        "normal", "How hard dirt, hairs, blotches and splices are pursued.", by_range=True
    )
    scratches: Level = setting("normal", "How hard upright scratches are pursued.", by_range=True)
    flicker: Level = setting("normal", "How hard flicker is corrected.", by_range=True)
    enhance_strength: float = setting(
        1.0,
        "For enhance: 0 only repairs, 1 sharpens and removes noise but keeps fine grain, and 2 "
        "removes that too.",
        by_range=True,
        least=0,
        most=2,
    )

    def identity(self) -> dict[str, str | int]:
        weights = sha256(self.weights or SHIPPED_WEIGHTS, "file of weights")
        detectors = {f"{k}_sha256": sha256(p, "detector") for k, p in DETECTOR_WEIGHTS.items()}
        return super().identity() | {"weights_sha256": weights, **detectors}

    def preflight(self, scan: Path, picture: Picture, wavelengths: Sequence[float]) -> None:
        if self.weights:
            from oldfilm.rtn import weights

            weights.load(self.weights)

    @staticmethod
    def measure(trace: np.ndarray) -> dict[str, float]:
        return {"defect_area": float(np.count_nonzero(trace) / trace.size)}

    def describe(self, measured: Callable[[str], np.ndarray]) -> str:
        if np.nansum(measured("defect_area")):
            return "repaired and enhanced" if self.mode == "enhance" else "repaired"
        if self.mode == "enhance":
            return "enhanced, with nothing to repair"
        return "deflickered only" if np.nansum(measured("difference")) else "nothing to repair"

    def __call__(
        self, frames: Sequence[np.ndarray], device: str, wanted: slice = WHOLE
    ) -> Iterator[Change]:
        from oldfilm.imaging.lazy import spare_threads
        from oldfilm.rtn import weights
        from oldfilm.rtn.pyramid import Scale
        from oldfilm.rtn.restorer import Restorer
        from oldfilm.rtn.transfer import restore_shot

        scale, hashes = Scale(*frames[0].shape[:2]), self.identity()
        blotch_detector, scratch_detector = (
            weights.ready_detector(finds, path, hashes[f"{finds}_sha256"], device)
            for finds, path in DETECTOR_WEIGHTS.items()
        )
        restorer = Restorer(
            weights.ready(self.weights or SHIPPED_WEIGHTS, hashes["weights_sha256"], device),
            blotch_detector,
            scratch_detector,
            scale,
            enhance=self.enhance_strength if self.mode == "enhance" else 0,
            dirt=THRESHOLDS[self.dirt],
            scratches=THRESHOLDS[self.scratches],
            flicker=THRESHOLDS[self.flicker],
            readers=spare_threads(scale.height * scale.width),
        )
        cadence, repairs = restore_shot(restorer, frames, range(len(frames))[wanted])
        notes = cadence.notes
        for index, repair in zip(range(len(frames))[wanted], repairs, strict=True):
            figures = _located("suspected", repair.suspected)
            figures |= _located("uncertain", repair.uncertain)
            if notes:
                figures |= zip(REPEATS, cadence.repeats(index, _MOST_REPEATS), strict=True)
            trace = repair.defects.view(np.uint8) * np.uint8(255)
            yield Change(repair.change, trace, figures=figures, notes=notes)


def _located(name: str, mask: np.ndarray) -> dict[str, float]:
    """The area of a mask, and the middle of its largest patch, as shares of the frame."""
    import cv2

    x = y = 0.0
    if outlines := cv2.findContours(mask.view("u1"), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)[0]:
        largest = max(outlines, key=lambda outline: cv2.contourArea(outline) + len(outline) / 2)
        x, y = largest[:, 0].mean(0) / mask.shape[::-1]
    figures = {"area": np.count_nonzero(mask) / mask.size, "x": x, "y": y}
    return {f"{name}_{part}": round(float(value), 6) for part, value in figures.items()}
