"""Blotch removal: large marks are found in thumbnails, and filled before the RTN sees the frame."""

from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache, partial
from typing import NamedTuple

import cv2
import numpy as np
import torch

from oldfilm.imaging.colour import luma
from oldfilm.imaging.filling import Fill, Holed, fill_holes, grown
from oldfilm.rtn.blotch_cues import REACH, blotch_cues, contrast, references, spikes
from oldfilm.rtn.hysteresis import hysteresis
from oldfilm.rtn.unet import UNet, blotch_logit

SIGHT = 3 * REACH + 1
"""The furthest frame whose thumbnail a frame's blotches can depend on."""

_POSSIBLE, _LIKELY = 0.1, 0.3
_FRINGE, _LEAST_AREA = 3, 5
"""In a thumbnail's pixels. Smaller marks are the RTN's."""
_MOST_AREA = 0.45
"""Of the frame. A wider change is a fade, or leaves too little to check a fill against."""
_SMALL = 250
"""In a thumbnail's pixels. A larger mark is not taken for a thing in flight."""
_FAINTEST, _FAINTEST_AT_END, _ONE_SIGNED = 0.04, 0.2, 0.85
"""A mark's least mean difference from its fill, and the least share of that which has one sign."""


class Blotches(NamedTuple):
    """One frame's."""

    pixels: tuple[np.ndarray, ...]
    """The rows and columns of those that are filled."""
    colours: np.ndarray  # pixel, 3
    suspected: np.ndarray
    """A bool mask, at the thumbnail's size, of likely marks that are left."""

    def filled(self, frame: np.ndarray) -> np.ndarray:
        if len(self.colours):
            frame = frame.copy()
            frame[self.pixels] = self.colours
        return frame


class _Detection(NamedTuple):
    probability: np.ndarray
    spikes: np.ndarray
    contrast: np.ndarray
    luma: np.ndarray

    def within(self, box: tuple[slice, slice]) -> "_Detection":
        return _Detection(*(image[box] for image in self))


def _detect(
    network: UNet, thumbnail: Callable[[int], np.ndarray], length: int, index: int
) -> _Detection:
    near = {n: thumbnail(n) for n in sorted({index, *references(index, length)})}
    cues = blotch_cues(near, index, length)
    outputs = network(torch.from_numpy(cues)[None].to(network.stem.weight.device))
    probability = blotch_logit(outputs)[0, 0].sigmoid().cpu().numpy()
    furthest = references(index, length)[:: 2 * REACH - 1]
    probability[_surround(near[index], [near[n] for n in furthest])] = 0
    return _Detection(probability, spikes(cues), contrast(cues), luma(near[index]))


class BlotchRemover:
    """Finds and fills the blotches of a shot. It holds only a few thumbnails at a time.

    A mark must somewhere have the probability `sure`.
    """

    def __init__(
        self,
        network: UNet,
        frames: Sequence[np.ndarray],
        thumbnails: Sequence[np.ndarray],
        sure: float,
    ) -> None:
        self.frames, self.sure = frames, sure
        # A cache of a method would make a cycle, which keeps the frames until the next collection.
        detect = partial(_detect, network, thumbnails.__getitem__, len(frames))
        self.detect = lru_cache(4 * REACH)(detect)

    def _near(self, index: int) -> list[_Detection]:
        return [self.detect(n) for n in (index - 1, index + 1) if 0 <= n < len(self.frames)]

    def probability(self, index: int) -> np.ndarray:
        """The detector's, raised where the frame before or after has a mark in the same place."""
        own = self.detect(index).probability
        beside = np.max([other.probability for other in self._near(index)], 0)
        return np.maximum(own, np.minimum(beside, 4 * own))

    def _is_near_an_end(self, index: int) -> bool:
        return min(index, len(self.frames) - 1 - index) < REACH

    def _cores(self, index: int, probability: np.ndarray) -> np.ndarray:
        """The sure marks. Those that may be moving things are left to the RTN's finer sight."""
        # At the end of a shot, what has just arrived cannot be seen to stay.
        sure = 1 - (1 - self.sure) / (3 if self._is_near_an_end(index) else 1)
        cores = hysteresis(probability, _LIKELY, sure, _LEAST_AREA)
        _, labels, patches, _ = cv2.connectedComponentsWithStats(cores.view(np.uint8))
        for label, (left, top, width, height, area) in enumerate(patches[1:].tolist(), 1):
            reach = _reach(area) + 1
            rows = slice(max(top - reach, 0), top + height + reach)
            box = rows, slice(max(left - reach, 0), left + width + reach)
            mark, own = labels[box] == label, self.detect(index).within(box)
            # The detector suspects any blank, black area, even one that is in every frame.
            lasting = np.abs(own.contrast[mark]).mean() < _FAINTEST / 2
            if lasting or _may_be_moving(mark, own, [n.within(box) for n in self._near(index)]):
                cores[box] &= ~mark
        return cores

    def _holed(self, index: int, marks: np.ndarray) -> Holed:
        return Holed(self.frames[index], grown(marks.repeat(2, 0).repeat(2, 1), 1))

    def _references(self, index: int, step: int, marks: np.ndarray) -> Iterator[Holed]:
        for number in range(index + step, index + step * (REACH + 2), step):
            if 0 <= number < len(self.frames):
                probability = self.detect(number).probability
                # Where this frame has a mark, a hint is enough that the same one is there too.
                seeds = np.where(marks & (probability > 1.5 * _POSSIBLE), 1, probability)
                yield self._holed(number, hysteresis(seeds, _POSSIBLE, 0.5))

    def __call__(self, index: int) -> Blotches:
        nothing = (np.zeros(0, int),) * 2, np.zeros((0, 3), np.float32)
        if len(self.frames) < 3:  # One reference frame cannot tell whose mark a difference is.
            return Blotches(*nothing, np.zeros((1, 1), bool))
        probability = self.probability(index)
        cores = self._cores(index, probability)
        # A fringe follows the mark only so far, or a speck could take a moving arm with it.
        marks = grown(cores, _FRINGE) & (probability > _POSSIBLE)
        suspected = hysteresis(probability, 0.5, 0.5, _LEAST_AREA)
        if not 0 < marks.mean() < _MOST_AREA:
            return Blotches(*nothing, suspected)
        own = self._holed(index, marks)
        fill = fill_holes(own, *(self._references(index, step, marks) for step in (-1, 1)))
        filled = np.zeros(own.frame.shape[:2], bool)
        likelihood = cv2.resize(probability * grown(marks, 1), filled.shape[::-1])[fill.box]
        unit = max(round(len(filled) / len(marks) / 4), 1)
        # Passing light or shade is faint, and near an end it cannot be seen to come and go slowly.
        faintest = _FAINTEST_AT_END if self._is_near_an_end(index) else _FAINTEST
        filled[fill.box] = _outline(own.frame[fill.box], fill, likelihood, unit, faintest)
        done = cv2.resize(filled.astype("f4"), marks.shape[::-1], interpolation=cv2.INTER_AREA) > 0
        colours = fill.picture[filled[fill.box]]
        return Blotches(np.nonzero(filled), colours, suspected & ~grown(done, 2))


def _surround(own: np.ndarray, others: list[np.ndarray]) -> np.ndarray:
    """The pixels near a thumbnail's sides that stay the same, as a black border does in a pan."""
    still = luma(np.max([cv2.absdiff(own, other) for other in others], 0)) < _FAINTEST
    margin = max(len(own) // 10, 1)
    still[margin:-margin, margin:-margin] = False
    return still


def _reach(area: float) -> int:
    """How far a thing of this area may move in a frame."""
    return round(4 * area**0.5)


def _may_be_moving(mark: np.ndarray, own: _Detection, near: list[_Detection]) -> bool:
    """Whether a mark is small, and in the frames beside it is not in its place but nearby."""
    if (area := int(np.count_nonzero(mark))) > _SMALL:
        return False
    depth = np.median(own.contrast[mark])
    moved = min(np.quantile(np.abs(other.luma - own.luma)[mark], 0.6) for other in near)
    if moved < 0.3 * abs(depth):
        return False
    reach = grown(mark, _reach(area))
    for other in near:
        alike = reach & (other.spikes * np.sign(depth) > max(0.3 * abs(depth), 0.05))
        solid = cv2.morphologyEx(alike.view(np.uint8), cv2.MORPH_OPEN, np.ones((2, 2)))
        areas = cv2.connectedComponentsWithStats(solid)[2][1:, cv2.CC_STAT_AREA]
        if areas.max(initial=0) > area / 12:
            return True
    return False


def _outline(
    frame: np.ndarray, fill: Fill, probability: np.ndarray, unit: int, faintest: float
) -> np.ndarray:
    """The pixels to replace. A thumbnail places a mark to within about `4 * unit` of them.

    Near its edge, only those that differ from the fill are taken. A mark is left whole unless the
    fill bears it out. The frame must be steadily darker, or brighter, and by more than the fill's
    own error, which shows around the mark and between the fill's two sides.
    """
    size = (2 * unit + 1,) * 2
    difference = cv2.blur(luma(cv2.absdiff(frame, fill.picture)), size)
    signed = cv2.blur(luma(frame - fill.picture), size)
    zone = (probability > _POSSIBLE / 2) & fill.known
    count, patches = cv2.connectedComponents(grown(zone, 3 * unit).view(np.uint8))
    labels = np.asarray(patches, np.int32)

    def mean(image: np.ndarray, weights: np.ndarray) -> np.ndarray:
        where = weights > 0
        sums = np.bincount(labels[where], image[where] * weights[where], count)
        return sums / (np.bincount(labels[where], weights[where], count) + 1e-9)

    inside, around = zone * probability**2, fill.known & ~zone
    harm, error = mean(difference, inside), mean(difference, around)
    lean, swing = (cv2.blur(x * inside, (21 * unit,) * 2) for x in (signed, np.abs(signed)))
    margin = np.interp(mean(probability, inside), (0.4, 0.9), (4.5, 2.5))
    risk = margin * np.maximum(error, 0.7 * mean(fill.disagreement, inside))
    borne_out = (harm > risk.clip(faintest)) & (
        mean(np.abs(lean), inside) > _ONE_SIGNED * mean(swing, inside)
    )
    noise = np.median(difference[around]) if around.any() else 0
    plain = difference > 2 * noise + 0.01 + (1 - probability) * (fill.disagreement + error[labels])
    inner = ~grown(probability < 0.5, 2 * unit)
    return (plain | inner) & zone & borne_out[labels]
