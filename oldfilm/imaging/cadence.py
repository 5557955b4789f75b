"""The cadence of a video transfer: its film frames, and how each video frame shows them.

A transfer repeats, interlaces or blends film frames, and their dirt with them. Dirt that lasts
passes for picture. So the film frames are recovered and restored, and their changes carried back.
"""

from collections import deque
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from oldfilm.imaging import blending, fields
from oldfilm.imaging.blending import Weights
from oldfilm.imaging.colour import luma, shrink
from oldfilm.imaging.lazy import LazyFrames
from oldfilm.imaging.threads import in_parallel

Mix = tuple[Weights, Weights]
"""A picture's even rows and its odd rows, each as a weighted sum of other pictures' rows."""

WHOLE_FRAMES, REPEATS, BLENDS = "whole frames", "repeated frames", "blended frames"
PULLDOWN, THREE_TWO, INTERLACE = "pulldown", "3:2 pulldown", "interlaced fields"

_SAMPLES = 30_000
_PEAK = 0.085
"""A difference of luma, over three by three pixels, that neither noise nor compression reaches."""


class Cadence(NamedTuple):
    kind: str
    film: list[Mix]
    """Each film frame, from video frames."""
    video: list[Mix]
    """Each video frame, from film frames."""

    @property
    def notes(self) -> tuple[str, ...]:
        """What a report says of it. A stray repeat, or one held picture, is no transfer."""
        transfer = self.kind != REPEATS or 0.2 < len(self.film) / len(self.video) < 0.95
        return (f"video transfer with {self.kind}",) * (transfer and self.kind != WHOLE_FRAMES)

    def repeats(self, index: int, most: int) -> tuple[int, int]:
        """How many frames just before a video frame, and just after, show any of its film."""
        own = set(sources(self.video[index]))
        sides = self.video[max(index - most, 0) : index], self.video[index + 1 : index + 1 + most]
        before, after = (sum(not own.isdisjoint(sources(mix)) for mix in side) for side in sides)
        return before, after

    def film_frames(self, frames: Sequence[np.ndarray]) -> LazyFrames:
        return LazyFrames(lambda n: mixed(frames.__getitem__, self.film[n]), range(len(self.film)))


def sources(mix: Mix) -> list[int]:
    return sorted(mix[0] | mix[1])


def mixed(fetch: Callable[[int], np.ndarray], mix: Mix) -> np.ndarray:
    """The picture that `mix` describes. A field with no sources is interpolated from the other."""
    numbers = sources(mix)
    if len(numbers) == 1 and all(mix):
        return fetch(numbers[0])
    total: np.ndarray = np.empty(0)
    for number in numbers:
        image = fetch(number)
        total = total if total.size else np.zeros(image.shape, np.float32)
        for parity, weights in enumerate(mix):
            if number in weights:
                total[parity::2] += np.float32(weights[number]) * image[parity::2]
    return total if all(mix) else cv2.filter2D(total, -1, np.array([[0.5], [1], [0.5]]))


class _Measures(NamedTuple):
    combing: np.ndarray  # frame, 4
    steps: np.ndarray  # frame, 4: `_step` from the frame before
    products: np.ndarray  # frame, lag: as `blending` describes


def _step(previous: np.ndarray, frame: np.ndarray) -> tuple[float, float, float, float]:
    """Two lumas' difference: its mean, its mean and peak with less noise, and its broad part."""
    difference = frame - previous
    smooth = np.abs(cv2.blur(difference, (3, 3)))
    broad = np.abs(shrink(difference, 16)).mean()
    return cv2.mean(np.abs(difference))[0], cv2.mean(smooth)[0], smooth.max(), broad


def _measure(frames: Sequence[np.ndarray], readers: int) -> _Measures:
    def look(number: int) -> tuple[np.ndarray, np.ndarray]:
        grey = luma(frames[number])
        stride = max(round((grey.size / _SAMPLES) ** 0.5), 1)
        detail = cv2.blur(grey, (2, 2)) - cv2.blur(grey, (8, 8))
        return grey, detail[::stride, ::stride].ravel()

    combing, steps = np.zeros((2, len(frames), 4))
    products, previous = np.zeros((len(frames), blending.WINDOW)), None
    differences = deque[np.ndarray](maxlen=blending.WINDOW)
    for number, (grey, detail) in enumerate(in_parallel(look, range(len(frames)), readers)):
        before, earlier = previous or (grey, detail)
        combing[number] = fields.combing(fields.columns_of(before), fields.columns_of(grey))
        steps[number] = _step(before, grey)
        differences.appendleft(detail - earlier)
        products[number, : len(differences)] = [differences[0] @ other for other in differences]
        previous = grey, detail
    return _Measures(combing, steps, products)


def _repeats(steps: np.ndarray) -> np.ndarray:
    """Which frames differ from the one before by compression alone, or by a transfer's noise."""
    mean, smooth, peak, broad = steps.T
    windows = sliding_window_view(np.pad(smooth, 3), 7)
    sides = np.stack([windows[:, :3].max(1), windows[:, 4:].max(1)])
    usual = np.where(sides.all(0), sides.min(0), sides.max(0))
    quiet = ((mean < 0.0045) | (smooth < 0.5 * usual)) & (peak < _PEAK)
    # Hard compression rings at edges, even in a repeat.
    repeats = (quiet | ((smooth < 0.12 * usual) & (peak < 2 * _PEAK))) & (broad < 0.0035)
    # What creeps, as a slow fade or pan does, becomes a new picture before it has gone far.
    drift = np.zeros(2)
    for number in range(1, len(steps)):
        drift = drift + steps[number, 2:] if repeats[number] else 0 * drift
        if (drift > (2.5 * _PEAK, 0.007)).any():
            repeats[number], drift = False, 0 * drift
    repeats[0] = False
    return repeats


def _whole_frames(measures: _Measures) -> tuple[str, list[Weights], list[Weights]]:
    """The kind, the film frames and the video frames of a shot that is not interlaced."""
    repeats = _repeats(measures.steps)
    blends = blending.isolated_blends(measures.products)
    if (places := blending.steady_blend(measures.products)) is not None:
        return BLENDS, blending.unmixed(places), [*map(blending.mixture, places)]
    blends = {n: blend for n, blend in blends.items() if not repeats[n : n + 2].any()}
    if len(blends) < max(0.15 * len(repeats), 2):
        blends = {}
    new = ~repeats
    new[list(blends)] = False
    places = new.cumsum() - 1.0
    for number, share in blends.items():
        places[number] += share
    kind = BLENDS if blends else REPEATS if repeats.any() else WHOLE_FRAMES
    return kind, [{n: 1} for n in np.flatnonzero(new).tolist()], [*map(blending.mixture, places)]


def _field(pictures: Iterable[tuple[fields.Pair, float]], parity: int) -> Weights:
    total: Weights = {}
    for pair, weight in pictures:
        if (number := pair[parity]) is None:
            return {}
        total[number] = total.get(number, 0) + weight
    return total


def find_cadence(frames: Sequence[np.ndarray], readers: int = 0) -> Cadence:
    """The cadence of one shot's RGB frames. `readers` threads fetch them."""
    measures = _measure(frames, readers)
    if (match := fields.match_fields(measures.combing)) is None:
        kind, film, video = _whole_frames(measures)
        return Cadence(kind, [(each, each) for each in film], [(each, each) for each in video])

    def woven(weights: Weights) -> Mix:
        pictures = [(match.pictures[number], weight) for number, weight in weights.items()]
        return _field(pictures, 0), _field(pictures, 1)

    whole = Cadence("", [woven({n: 1}) for n in range(len(match.pictures))], [])
    _, film, video = _whole_frames(_measure(whole.film_frames(frames), readers))
    lone = np.mean([None in pair for pair in match.pictures]) > 0.5
    shown = [(video[even], video[odd]) for even, odd in match.shown]
    kind = THREE_TWO if abs(len(film) - 0.8 * len(frames)) < 1.5 + 0.01 * len(frames) else PULLDOWN
    return Cadence(INTERLACE if lone else kind, [*map(woven, film)], shown)
