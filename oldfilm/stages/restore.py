"""Restoration of one shot: deflicker, then the RTN."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from typing import ClassVar, Literal

import cv2
import numpy as np

from oldfilm.imaging import flicker
from oldfilm.imaging.colour import luma, shrink
from oldfilm.imaging.lazy import LazyFrames
from oldfilm.imaging.survey import find_flashes, is_repeat
from oldfilm.rtn import SHIPPED_WEIGHTS
from oldfilm.stages.protocol import Change

_VERSION = 1
"""Raise it when the same frames, settings and weights would give other pixels."""

_NEUTRAL = 0.01

_SURE, _POSSIBLE = 0.6, 0.15
"""A defect is a connected patch of possible pixels that holds a sure one."""


@cache
def _weights_hash() -> str:
    return hashlib.sha256(SHIPPED_WEIGHTS.read_bytes()).hexdigest()


@dataclass(frozen=True)
class Restore:
    """`repair` changes only defects and flicker. `enhance` also denoises and sharpens."""

    layer: ClassVar[str] = "restored"
    trace: ClassVar[str] = "defects"
    """255 where a defect was found, and 0 elsewhere."""
    uses_torch: ClassVar[bool] = True

    mode: Literal["repair", "enhance"] = "repair"

    @staticmethod
    def read_trace(trace: np.ndarray) -> tuple[np.ndarray, dict[str, float]]:
        return trace, {"defect_area": float(np.count_nonzero(trace) / trace.size)}

    def identity(self) -> dict[str, str | int]:
        return {"mode": self.mode, "version": _VERSION, "weights_sha256": _weights_hash()}

    def __call__(self, frames: Sequence[np.ndarray], device: str) -> Iterator[Change]:
        shape = frames[0].shape
        nothing = Change(np.zeros(shape, np.float32), np.zeros(shape[:2], np.uint8))
        # A flash is part of the film: it is left alone, and is no witness for its neighbours.
        flashes = find_flashes(map(luma, frames))
        gains = _distinct_gains(frames, flashes)
        changes, change = self._restore(frames, gains, device), nothing
        for number, flash in enumerate(flashes):
            if number in gains:
                change = next(changes)
            yield nothing if flash else change

    def _restore(
        self, frames: Sequence[np.ndarray], gains: dict[int, np.ndarray], device: str
    ) -> Iterator[Change]:
        # Deferred: planning and status ask for a stage's identity, and should not wait for torch.
        from oldfilm.rtn.inference import predict, shipped_network

        steadied = LazyFrames(lambda n: flicker.apply_gain(frames[n], gains[n]), list(gains))
        predictions = predict(shipped_network(device), steadied, self.mode == "enhance")
        for (number, gain), (change, probability) in zip(gains.items(), predictions, strict=True):
            frame, defects = frames[number], _defects(probability)
            if np.ptp(frame[::4, ::4], axis=2).max() < _NEUTRAL:  # Grey film must gain no colour.
                change = cv2.cvtColor(luma(change), cv2.COLOR_GRAY2RGB)
            if self.mode == "repair":
                weight = defects * np.minimum(probability / _SURE, 1)
                change = change * cv2.cvtColor(weight, cv2.COLOR_GRAY2RGB)
            if gain.any():
                change += flicker.apply_gain(frame, gain) - frame
            yield Change(change, defects * np.uint8(255))


def _distinct_gains(frames: Sequence[np.ndarray], flashes: np.ndarray) -> dict[int, np.ndarray]:
    """The deflickering gain of each frame that is neither a flash nor a repeat, by its number.

    A repeat has its original's dirt, which would pass for picture. It gets its original's change.
    """
    steps: dict[int, np.ndarray] = {}
    original = previous = np.empty(0)
    for number in np.flatnonzero(~flashes).tolist():
        frame = frames[number]
        picture, thumbnail = luma(frame), shrink(frame, flicker.THUMBNAIL_SIDE)
        if steps and is_repeat(picture, original):
            continue
        steps[number] = (
            flicker.exposure_step(previous, thumbnail) if steps else np.zeros(flicker.TERMS)
        )
        original, previous = picture, thumbnail
    return dict(zip(steps, flicker.corrections(np.array(list(steps.values()))), strict=True))


def _defects(probability: np.ndarray) -> np.ndarray:
    possible = (probability > _POSSIBLE).view(np.uint8)
    patches: np.ndarray = cv2.connectedComponents(possible)[1]
    return np.isin(patches, patches[probability > _SURE], kind="table")
