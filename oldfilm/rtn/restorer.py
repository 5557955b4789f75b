"""The restorer: from a shot's film frames to the changes that are made to them.

Each frame is deflickered, its blotches are filled and its fine scratches lifted. The RTN then takes
what is left: dirt, hairs and deep scratches.
"""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice
from typing import NamedTuple

import cv2
import numpy as np

from oldfilm.imaging.colour import is_neutral, luma
from oldfilm.imaging.flicker import apply_gain
from oldfilm.imaging.grain import lost_texture, missing_grain
from oldfilm.imaging.lazy import LazyFrames, Rolling, trios
from oldfilm.imaging.threads import in_parallel
from oldfilm.rtn.blotch_cues import thumbnail_of
from oldfilm.rtn.blotches import SIGHT, Blotches, BlotchRemover
from oldfilm.rtn.hysteresis import holding
from oldfilm.rtn.inference import Followed, Prediction, followed, predict
from oldfilm.rtn.levels import THRESHOLDS, Thresholds
from oldfilm.rtn.network import RTN
from oldfilm.rtn.postfilter import CERTAIN, SURE, Postfilter, postfiltered
from oldfilm.rtn.pyramid import Level, Pyramid, Restoration, Scale
from oldfilm.rtn.scratches import Scratches, find_scratches
from oldfilm.rtn.unet import UNet

_RUN_UP = 5
"""Frames that the network sees on each side of those that are wanted."""

_KEPT_FRAMES, _KEPT_PIXELS = 9, 13_000_000
"""The most that is kept of deflickered frames, for the fills of blotches in the frames nearby."""


class Repair(NamedTuple):
    """What is done to one film frame."""

    change: np.ndarray  # y, x, 3: float32, to be added to the frame
    defects: np.ndarray  # y, x: bool, what was repaired
    suspected: np.ndarray  # y, x: bool, likely damage that was left
    uncertain: np.ndarray  # y, x: bool, the RTN's repairs in which it is nowhere certain


class _Prepared(NamedTuple):
    """What is done to a frame before the RTN sees it."""

    number: int
    gain: np.ndarray
    blotches: Blotches
    scratches: Scratches


class _Enlarged(NamedTuple):
    """A prediction, with its frame at full size as it was prepared."""

    prediction: Prediction
    postfilter: Postfilter
    prepared: _Prepared
    cleaned: np.ndarray
    lifted: np.ndarray
    levels: list[Level]


class _Shrunk(NamedTuple):
    thumbnail: np.ndarray
    small: list[np.ndarray]
    """The frame at the RTN's size, until it is taken."""


@dataclass(frozen=True)
class Restorer:
    network: RTN
    blotch_detector: UNet
    scratch_detector: UNet
    scale: Scale
    enhance: float = 0
    """Up to 1, the share of the RTN's change that is made outside defects. At 2, grain goes too."""
    dirt: Thresholds = THRESHOLDS["normal"]
    scratches: Thresholds = THRESHOLDS["normal"]
    flicker: Thresholds = THRESHOLDS["normal"]
    readers: int = 0
    """Threads that read and finish frames while the network runs."""

    def restore(
        self, frames: Sequence[np.ndarray], gains: dict[int, np.ndarray], wanted: range
    ) -> Iterator[Repair]:
        """The repair of each of the `wanted` entries of `gains`, which is by frame number."""
        pyramid = Pyramid(self.network, self.scale, self.enhance > 0)
        seen = range(max(wanted.start - _RUN_UP, 0), min(wanted.stop + _RUN_UP, len(gains)))
        waiting = deque[_Prepared]()
        given = self._given(frames, gains, seen, waiting)
        predictions = postfiltered(predict(self.network, given, len(seen), self.readers))

        def enlarged(item: tuple[Prediction, Postfilter, _Prepared]) -> _Enlarged:
            cleaned, lifted = self._cleaned(frames[item[2].number], item[2])
            levels = pyramid.levels(cleaned) if self.scale.factor > 1 else []
            return _Enlarged(*item, cleaned, lifted, levels)

        items = in_parallel(enlarged, ((*p, waiting.popleft()) for p in predictions), self.readers)
        first = wanted.start - seen.start
        restorations = (
            (pyramid.restore(trio[0].prediction, [item.levels for item in trio]), trio[0])
            for trio in islice(trios(items, len(seen)), first, first + len(wanted))
        )
        return in_parallel(lambda each: self._finish(frames, *each), restorations, self.readers)

    def _given(
        self,
        frames: Sequence[np.ndarray],
        gains: dict[int, np.ndarray],
        seen: range,
        waiting: deque[_Prepared],
    ) -> Iterator[Followed]:
        """The frames as `predict` takes them. What was done to each is added to `waiting`."""
        numbers, filled = list(gains), deque[Blotches]()
        kept = min(_KEPT_PIXELS // (self.scale.height * self.scale.width), _KEPT_FRAMES)
        steadied = LazyFrames(lru_cache(kept)(lambda n: apply_gain(frames[n], gains[n])), numbers)
        shrunk = self._shrunk(frames, gains, seen)
        thumbnails = LazyFrames(lambda index: shrunk[index].thumbnail, range(len(numbers)))
        remove_blotches = BlotchRemover(
            self.blotch_detector, steadied, thumbnails, self.dirt.blotch
        )

        def blotches() -> Iterator[tuple[int, Blotches, np.ndarray]]:
            for index in seen:
                filled.append(remove_blotches(index))
                yield index, filled[-1], shrunk[index].small.pop()

        def small(item: tuple[int, Blotches, np.ndarray]) -> np.ndarray:
            index, marks, frame = item
            if len(marks.colours):
                frame = self.scale.small(marks.filled(steadied[index]))
            else:
                frame = apply_gain(frame, gains[numbers[index]])
            return cv2.merge([frame, np.full(frame.shape[:2], self.enhance > 0, np.float32)])

        smalls = followed(in_parallel(small, blotches(), self.readers), len(seen), self.readers)
        found = find_scratches(self.scratch_detector, smalls, len(seen), self.scratches.scratch)
        for index, ((frame, flows), scratches) in zip(seen, found, strict=True):
            number = numbers[index]
            waiting.append(_Prepared(number, gains[number], filled.popleft(), scratches))
            if scratches.columns.size:
                frame[..., :3] += scratches.lifted(frame[..., :3], frame.shape)[0]
            yield Followed(frame, flows)

    def _shrunk(
        self, frames: Sequence[np.ndarray], gains: dict[int, np.ndarray], seen: range
    ) -> Rolling[_Shrunk]:
        """The frames in and around `seen`, each read once for both of its smaller sizes."""
        numbers = list(gains)

        def shrink(index: int) -> _Shrunk:
            frame, gain = frames[numbers[index]], gains[numbers[index]]
            small = [self.scale.small(frame)] if index in seen else []
            return _Shrunk(apply_gain(thumbnail_of(frame), gain), small)

        near = range(max(seen.start - SIGHT, 0), min(seen.stop + SIGHT, len(numbers)))
        return Rolling(in_parallel(shrink, near, self.readers), near.start, 2 * SIGHT + 1)

    def _cleaned(self, frame: np.ndarray, prepared: _Prepared) -> tuple[np.ndarray, np.ndarray]:
        """A frame at full size as it was prepared, and the mask of its lifted scratches."""
        frame = prepared.blotches.filled(apply_gain(frame, prepared.gain))
        if not prepared.scratches.columns.size:
            return frame, np.zeros(frame.shape[:2], bool)
        change, mask = prepared.scratches.lifted(frame, self.scale.padded_shape)
        return frame + change, mask

    def _finish(
        self, frames: Sequence[np.ndarray], restoration: Restoration, enlarged: _Enlarged
    ) -> Repair:
        _, postfilter, prepared, cleaned, lifted, _ = enlarged
        frame, (change, probability) = frames[prepared.number], restoration
        if is_neutral(frame):  # Grey film must gain no colour.
            change = cv2.cvtColor(luma(change), cv2.COLOR_GRAY2RGB)
        defects, suspected = postfilter.masks(probability, self.scale, self.dirt, self.scratches)
        if self.enhance:
            change = self._enhanced(cleaned, change, probability, defects, postfilter)
        else:
            change = self._repaired(cleaned, change, probability, defects, prepared.blotches)
        uncertain = defects & ~holding(defects, probability > CERTAIN)
        defects[prepared.blotches.pixels] = True
        change += cleaned - frame
        if self.flicker.flicker_share < 1:  # Damage is sought without flicker, even where it stays.
            kept = (self.flicker.flicker_share * prepared.gain, prepared.gain)
            change += apply_gain(frame, kept[0]) - apply_gain(frame, kept[1])
        for left in prepared.blotches.suspected, prepared.scratches.suspected:
            if left.any():
                suspected |= cv2.resize(left.view(np.uint8), frame.shape[1::-1]) > 0
        defects |= lifted
        return Repair(change, defects, suspected & ~defects, uncertain)

    def _repaired(
        self,
        frame: np.ndarray,
        change: np.ndarray,
        probability: np.ndarray,
        defects: np.ndarray,
        blotches: Blotches,
    ) -> np.ndarray:
        """The RTN's change under its defects alone, with grain for those and the blotches."""
        filled = defects.copy()
        filled[blotches.pixels] = True
        y, x = np.divmod(np.flatnonzero(filled), self.scale.width)
        fills = change[y, x] * (defects[y, x] * np.minimum(probability[y, x] / SURE, 1))[:, None]
        change, grey = np.zeros(frame.shape, np.float32), luma(frame)
        grey[y, x] += fills.mean(1)
        change[y, x] = fills + missing_grain(grey, y, x, self._grain_size)[:, None]
        return change

    def _enhanced(
        self,
        frame: np.ndarray,
        change: np.ndarray,
        probability: np.ndarray,
        defects: np.ndarray,
        postfilter: Postfilter,
    ) -> np.ndarray:
        """The RTN's change at this strength, less where it would erase what is to stay."""
        suspicion = np.minimum(8 * probability, 1)
        if self.enhance < 2:
            texture = lost_texture(luma(frame), luma(change), self.scale.factor)
            change += (min(2 - self.enhance, 1) * (1 - suspicion) * texture)[..., None]
        share = np.full(defects.shape, min(self.enhance, 1), np.float32)
        if postfilter.spared is not None:
            share *= 1 - self.scale.large(postfilter.spared) * suspicion
        if max(self.dirt.defect, self.scratches.defect) > THRESHOLDS["normal"].defect:
            share *= 1 - suspicion
        return change * np.maximum(share, defects)[..., None]

    @property
    def _grain_size(self) -> int:
        return min(3 + 2 * self.scale.factor, 11)
