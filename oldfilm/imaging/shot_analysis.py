"""One pass over a shot: which frames are repeats or flashes, and how its exposure flickers."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import cv2
import numpy as np
from scipy.ndimage import median_filter

from oldfilm.imaging import flicker
from oldfilm.imaging.colour import luma, shrink
from oldfilm.imaging.threads import in_parallel


class ShotAnalysis(NamedTuple):
    flashes: np.ndarray
    gains: dict[int, np.ndarray]
    """The deflickering gain of each frame that is neither a flash nor a repeat, by its number."""


def is_repeat(frame: np.ndarray, original: np.ndarray) -> bool:
    """Whether two lumas are one film frame, as in a video transfer, compression aside."""
    difference = cv2.absdiff(frame, original)
    return bool(cv2.mean(difference)[0] < 0.0045 and cv2.blur(difference, (3, 3)).max() < 0.085)


def _flashes(levels: np.ndarray) -> np.ndarray:
    """Marks runs of up to three frames whose mean or contrast `(frame, 2)` is far from the rest."""
    usual = median_filter(levels, (7, 1), mode="mirror")
    level, contrast = np.log((levels + 0.02) / (usual + 0.02)).T
    return (np.abs(level) > 0.45) | (contrast < -0.9)


def analyse_shot(frames: Sequence[np.ndarray], readers: int = 0) -> ShotAnalysis:
    levels = np.empty((len(frames), 2))

    def look(number: int) -> tuple[np.ndarray, np.ndarray]:
        frame = frames[number]
        thumbnail = shrink(frame, flicker.THUMBNAIL_SIDE)
        tiny = shrink(luma(thumbnail), 64)
        levels[number] = max(tiny.mean(), 0), tiny.std()
        return luma(frame), thumbnail

    def distinct() -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
        original = previous = np.empty(0)
        for number, (picture, thumbnail) in enumerate(
            in_parallel(look, range(len(frames)), readers)
        ):
            if not number or not is_repeat(picture, original):
                yield number, previous if number else thumbnail, thumbnail
                original, previous = picture, thumbnail

    steps = dict(in_parallel(lambda d: (d[0], flicker.exposure_step(*d[1:])), distinct(), readers))
    flashes, kept, bridge = _flashes(levels), list[int](), False
    for number, flash in enumerate(flashes):
        if bridge and not flash:  # A flash is no reference frame: step over it.
            before = look(kept[-1] if kept else number)[1]
            steps[number] = flicker.exposure_step(before, look(number)[1])
        kept += [number] if number in steps and not flash else []
        bridge = flash
    gains = flicker.corrections(np.array([steps[n] for n in kept]).reshape(-1, flicker.TERMS))
    return ShotAnalysis(flashes, dict(zip(kept, gains, strict=True)))
