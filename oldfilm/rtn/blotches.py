"""Blotch removal: large marks are found in thumbnails, and filled before the RTN sees the frame."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

import cv2
import numpy as np
import torch

from oldfilm.imaging import moving_objects
from oldfilm.imaging.colour import luma
from oldfilm.imaging.filling import Fill, Holed, fill_holes, grown
from oldfilm.rtn.blotch_cues import REACH, blotch_cues, nearest_residuals, references
from oldfilm.rtn.hysteresis import hysteresis
from oldfilm.rtn.unet import UNet, blotch_logit

_POSSIBLE, _LIKELY = 0.12, 0.5
_FRINGE, _LEAST_AREA = 3, 5
"""In a thumbnail's pixels. Smaller marks are the RTN's."""
_ONE_SIGNED = 0.7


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
    blobs: np.ndarray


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
        self.network, self.frames, self.sure = network, frames, sure
        self.thumbnail = lru_cache(4 * REACH)(thumbnails.__getitem__)
        self.detect = lru_cache(4 * REACH)(self._detect)

    def _detect(self, index: int) -> _Detection:
        length = len(self.frames)
        near = {n: self.thumbnail(n) for n in sorted({index, *references(index, length)})}
        cues = blotch_cues(near, index, length)
        outputs = self.network(torch.from_numpy(cues)[None].to(self.network.stem.weight.device))
        probability = blotch_logit(outputs)[0, 0].sigmoid().cpu().numpy()
        # A ball is as likely to be mistaken in each frame, so none is ruled out as one.
        unsure = np.full_like(probability, 0.1)
        blobs = moving_objects.find_blobs(near[index], nearest_residuals(cues), unsure)
        return _Detection(probability, blobs)

    def probability(self, index: int) -> np.ndarray:
        """The probability of a blotch at each pixel of a thumbnail, less what is in flight."""
        probability = self.detect(index).probability
        if probability.max() < _LIKELY:
            return probability
        steps = range(-moving_objects.REACH, moving_objects.REACH + 1)
        around = {
            n: self.detect(index + n).blobs for n in steps if 0 <= index + n < len(self.frames)
        }
        spared = moving_objects.in_flight(around, probability.shape, 1)
        return probability if spared is None else probability * (1 - spared)

    def _holed(self, index: int, marks: np.ndarray) -> Holed:
        return Holed(self.frames[index], grown(marks.repeat(2, 0).repeat(2, 1), 1))

    def _references(self, index: int, step: int, marks: np.ndarray) -> Iterator[Holed]:
        for number in range(index + step, index + step * (REACH + 2), step):
            if 0 <= number < len(self.frames):
                probability = self.detect(number).probability
                # Where this frame has a mark, a hint is enough that the same one is there too.
                seeds = np.where(marks & (probability > 2 * _POSSIBLE), 1, probability)
                yield self._holed(number, hysteresis(seeds, _POSSIBLE, _LIKELY))

    def __call__(self, index: int) -> Blotches:
        nothing = (np.zeros(0, int),) * 2, np.zeros((0, 3), np.float32)
        if len(self.frames) < 3:  # One reference frame cannot tell whose mark a difference is.
            return Blotches(*nothing, np.zeros((1, 1), bool))
        probability = self.probability(index)
        cores = hysteresis(probability, _LIKELY, self.sure, _LEAST_AREA)
        # A fringe follows the mark only so far, or a speck could take a moving arm with it.
        marks = grown(cores, _FRINGE) & (probability > _POSSIBLE)
        suspected = hysteresis(probability, _LIKELY, _LIKELY, _LEAST_AREA)
        if not marks.any():
            return Blotches(*nothing, suspected)
        own = self._holed(index, marks)
        fill = fill_holes(own, *(self._references(index, step, marks) for step in (-1, 1)))
        filled = np.zeros(own.frame.shape[:2], bool)
        likelihood = cv2.resize(probability * grown(marks, 1), filled.shape[::-1])[fill.box]
        unit = max(round(len(filled) / len(marks) / 4), 1)
        filled[fill.box] = _outline(own.frame[fill.box], fill, likelihood, unit)
        done = cv2.resize(np.float32(filled), marks.shape[::-1], interpolation=cv2.INTER_AREA) > 0
        colours = fill.picture[filled[fill.box]]
        return Blotches(np.nonzero(filled), colours, suspected & ~grown(done, 2))


def _outline(frame: np.ndarray, fill: Fill, probability: np.ndarray, unit: int) -> np.ndarray:
    """The pixels to replace. A thumbnail places a mark to within about `4 * unit` of them.

    Near its edge, only those that differ from the fill are taken. A mark is left whole unless the
    fill bears it out. The frame must be darker throughout, or brighter, and by more than the fill's
    own error, which shows around the mark and between the fill's two sides.
    """
    size = (2 * unit + 1,) * 2
    difference = cv2.blur(luma(cv2.absdiff(frame, fill.picture)), size)
    signed = cv2.blur(luma(frame - fill.picture), size)
    zone = (probability > _POSSIBLE / 2) & fill.known
    count, labels = cv2.connectedComponents(grown(zone, 3 * unit).view(np.uint8))

    def mean(image: np.ndarray, weights: np.ndarray) -> np.ndarray:
        where = weights > 0
        sums = np.bincount(labels[where], image[where] * weights[where], count)
        return sums / (np.bincount(labels[where], weights[where], count) + 1e-9)

    inside, around = zone * probability**2, fill.known & ~zone
    harm, lean, error = mean(difference, inside), mean(signed, inside), mean(difference, around)
    risk = np.maximum(2 * error, mean(fill.disagreement, inside))
    borne_out = (harm > risk) & (np.abs(lean) > _ONE_SIGNED * mean(np.abs(signed), inside))
    noise = np.median(difference[around]) if around.any() else 0
    plain = difference > 2 * noise + 0.01 + (1 - probability) * (fill.disagreement + error[labels])
    inner = ~grown(probability < 0.6, 2 * unit)
    return (plain | inner) & zone & borne_out[labels]
