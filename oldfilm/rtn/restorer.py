"""The restorer: from a shot's frames to the changes that are made to them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice, repeat

import cv2
import numpy as np

from oldfilm.imaging.colour import is_neutral, luma
from oldfilm.imaging.flicker import apply_gain
from oldfilm.imaging.grain import missing_grain
from oldfilm.imaging.lazy import trios
from oldfilm.imaging.threads import in_parallel
from oldfilm.rtn.inference import predict
from oldfilm.rtn.network import RTN
from oldfilm.rtn.postfilter import SURE, Postfilter, postfiltered
from oldfilm.rtn.pyramid import Pyramid, Restoration, Scale

_RUN_UP = 5
"""Frames that the network sees on each side of those that are wanted."""


@dataclass(frozen=True)
class Restorer:
    network: RTN
    scale: Scale
    enhance: bool
    readers: int = 0
    """Threads that read and finish frames while the network runs."""

    def given(self, frame: np.ndarray, gain: np.ndarray) -> np.ndarray:
        """A frame as `predict` takes it."""
        small = apply_gain(self.scale.small(frame), gain)
        return cv2.merge([small, np.full(small.shape[:2], self.enhance, np.float32)])

    def restore(
        self, frames: Sequence[np.ndarray], gains: dict[int, np.ndarray], wanted: range
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """The change and the 8-bit defect mask of each of the `wanted` entries of `gains`."""
        pyramid, first = Pyramid(self.network, self.scale, self.enhance), wanted.start
        start = max(first - _RUN_UP, 0)
        numbers = list(gains)[start : wanted.stop + _RUN_UP]
        length = len(numbers)
        small = in_parallel(lambda n: self.given(frames[n], gains[n]), numbers, self.readers)
        predictions = postfiltered(predict(self.network, small, length, self.readers), length)
        large: Iterator = repeat(())
        if self.scale.factor > 1:
            levels = in_parallel(
                lambda n: pyramid.levels(apply_gain(frames[n], gains[n])), numbers, self.readers
            )
            large = trios(levels, length)
        each = islice(zip(numbers, predictions, large, strict=False), first - start, None)
        restorations = (
            (number, pyramid.restore(prediction, trio), postfilter)
            for number, (prediction, postfilter), trio in islice(each, len(wanted))
        )
        return in_parallel(
            lambda r: self._finish(frames[r[0]], gains[r[0]], *r[1:]), restorations, self.readers
        )

    def _finish(
        self, frame: np.ndarray, gain: np.ndarray, restoration: Restoration, postfilter: Postfilter
    ) -> tuple[np.ndarray, np.ndarray]:
        (change, defect_probability), steadied = restoration, apply_gain(frame, gain)
        if is_neutral(frame):  # Grey film must gain no colour.
            change = cv2.cvtColor(luma(change), cv2.COLOR_GRAY2RGB)
        if postfilter.spared is not None:
            spared = self.scale.large(postfilter.spared)
            if self.enhance:  # It has no gate, and would erase whatever it doubts.
                change *= 1 - (spared * np.minimum(8 * defect_probability, 1))[..., None]
            defect_probability *= 1 - spared
        defects = postfilter.defects(defect_probability)
        if not self.enhance:
            y, x = np.divmod(np.flatnonzero(defects), self.scale.width)
            fills = change[y, x] * np.minimum(defect_probability[y, x, None] / SURE, 1)
            change = np.zeros(frame.shape, np.float32)
            change[y, x] = fills
            grey = luma(steadied)
            grey[y, x] += fills.mean(1)
            change[y, x] += missing_grain(grey, y, x, min(3 + 2 * self.scale.factor, 11))[:, None]
        if gain.any():
            change += steadied - frame
        return change, defects.view(np.uint8) * np.uint8(255)
