"""Postfilter for the RTN's defect masks, which uses the frames around each."""

from collections import deque
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import cv2
import numpy as np

from oldfilm.imaging import moving_objects
from oldfilm.imaging.lazy import windows
from oldfilm.rtn.hysteresis import hysteresis
from oldfilm.rtn.inference import Prediction
from oldfilm.rtn.levels import POSSIBLE, Thresholds
from oldfilm.rtn.network import logit_of
from oldfilm.rtn.pyramid import Scale

_LIKELY, SURE, CERTAIN = 0.5, 0.6, 0.93
_EDGE = 0.02
"""The share of the frame, on each side, in which its own edge may show."""


class Postfilter(NamedTuple):
    spared: np.ndarray | None
    """A soft mask, at the prediction's size, of what must be left as it is."""
    rarity: float
    """0 on dirty film, and 1 where no frame nearby has a certain mark."""

    def masks(
        self, probability: np.ndarray, scale: Scale, dirt: Thresholds, scratches: Thresholds
    ) -> tuple[np.ndarray, np.ndarray]:
        """The defects to repair, and all those that are likely, from a probability at full size."""

        def defects(thresholds: Thresholds) -> np.ndarray:
            # The network learned on filthy film. Where dirt is rare, an unsure mark is seldom dirt.
            sure = float(np.interp(self.rarity, (0, 1), thresholds.defect))
            return hysteresis(unspared, POSSIBLE, sure)

        spared, likely = self.spared, probability > _LIKELY
        unspared = probability if spared is None else probability * (1 - scale.large(spared))
        if dirt == scratches:
            return defects(dirt), likely
        lines = _lines(unspared > POSSIBLE, scale.factor)
        return np.where(lines, defects(scratches), defects(dirt)), likely


def _lines(marks: np.ndarray, factor: int) -> np.ndarray:
    """The parts of a mask that are scratches, and not dirt: upright, long and narrow."""

    def opened(mask: np.ndarray, rows: int, columns: int) -> np.ndarray:
        kernel = np.ones((rows * factor | 1, columns * factor | 1))
        return cv2.morphologyEx(mask, cv2.MORPH_OPEN, kernel)

    slack = np.ones((5 * factor, 3 * factor))
    long = opened(cv2.dilate(marks.view(np.uint8), slack), 41, 1)
    return cv2.dilate(long, slack) > opened(marks.view(np.uint8), 5, 11)


class _Seen(NamedTuple):
    probability: np.ndarray
    blobs: np.ndarray
    certain: int


def postfiltered(predictions: Iterable[Prediction]) -> Iterator[tuple[Prediction, Postfilter]]:
    # Of the frames gone by, only what was seen in them is kept.
    unseen, coming = deque[Prediction](), deque[Prediction]()

    def luma(prediction: Prediction) -> np.ndarray:
        unseen.append(prediction)
        return prediction.frame[0].mean(0).cpu().numpy()

    def look(lumas: dict[int, np.ndarray]) -> _Seen:
        coming.append(unseen.popleft())
        return _look(coming[-1], lumas)

    seen = map(look, windows(map(luma, predictions), 2))
    for around in windows(seen, moving_objects.REACH):
        probability = around[0].probability
        blobs = {distance: other.blobs for distance, other in around.items()}
        rarity = float(np.exp(-np.mean([other.certain for other in around.values()]) / 1.5))
        certain = CERTAIN + rarity / 10
        spared = moving_objects.in_flight(blobs, probability, certain)
        if (edges := _frame_edges(probability)) is not None:
            spared = edges if spared is None else np.maximum(spared, edges)
        yield coming.popleft(), Postfilter(spared, rarity)


def _frame_edges(probability: np.ndarray) -> np.ndarray | None:
    """A mask of suspect lines along the frame's sides. They are its own edge, which weaves."""
    suspect, edges = probability > POSSIBLE, np.zeros(probability.shape, np.float32)
    for turns in range(4):
        marks, mask = np.rot90(suspect, turns), np.rot90(edges, turns)
        margin = round(_EDGE * marks.shape[1])
        if margin and (lines := np.flatnonzero(marks[:, :margin].mean(0) > 0.3)).size:
            mask[:, : lines[-1] + 3] = 1
    return edges if edges.any() else None


def _look(prediction: Prediction, lumas: dict[int, np.ndarray]) -> _Seen:
    """`lumas` has those of the frames nearby, by their distance."""
    frame = prediction.frame[0].permute(1, 2, 0).cpu().numpy()
    probability = logit_of(prediction.maps)[0, 0].sigmoid().cpu().numpy()
    residuals = [prediction.residuals[0].mean(1).cpu().numpy()]
    # Flow that catches a ball hides it, and a slow ball overlaps itself in the next frame.
    for apart in 1, 2:
        if others := [lumas[n] - lumas[0] for n in (-apart, apart) if n in lumas]:
            residuals.append(np.stack([others[0], others[-1]]))
    blobs = [moving_objects.find_blobs(frame, each, probability) for each in residuals]
    marks = (probability > CERTAIN).view(np.uint8)
    certain = len(cv2.findContours(marks, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0])
    return _Seen(probability, np.concatenate(blobs), certain)
