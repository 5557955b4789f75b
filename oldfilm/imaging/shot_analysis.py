"""Analysis of a shot's film frames: which are flashes, and how their exposure flickers."""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy.ndimage import median_filter

from oldfilm.imaging import flicker
from oldfilm.imaging.colour import luma, shrink
from oldfilm.imaging.threads import in_parallel


def _flashes(levels: np.ndarray) -> np.ndarray:
    """Marks runs of up to three frames whose `levels` `(frame, 3)` are far from the rest.

    Those are the mean, the median and the contrast. A large blotch moves the mean alone.
    """
    usual = median_filter(levels, (7, 1), mode="mirror")
    mean, median, contrast = np.log((levels + 0.02) / (usual + 0.02)).T
    return (np.minimum(np.abs(mean), np.abs(median)) > 0.45) | (contrast < -0.9)


def exposure_steps(frames: Sequence[np.ndarray], readers: int = 0) -> dict[int, np.ndarray]:
    """The `flicker.exposure_step` into each frame, by its number. Flashes are stepped over."""
    levels = np.empty((len(frames), 3))

    def look(number: int) -> np.ndarray:
        thumbnail = shrink(frames[number], flicker.THUMBNAIL_SIDE)
        tiny = shrink(luma(thumbnail), 64).clip(0)
        levels[number] = tiny.mean(), np.median(tiny), tiny.std()
        return thumbnail

    def pairs() -> Iterator[tuple[np.ndarray, np.ndarray]]:
        previous = None
        for thumbnail in in_parallel(look, range(len(frames)), readers):
            yield thumbnail if previous is None else previous, thumbnail
            previous = thumbnail

    steps = list(in_parallel(lambda pair: flicker.exposure_step(*pair), pairs(), readers))
    kept = np.flatnonzero(~_flashes(levels)).tolist()
    for before, number in zip([*kept[:1], *kept], kept, strict=False):
        if number and before != number - 1:
            steps[number] = flicker.exposure_step(look(before), look(number))
    return {number: steps[number] for number in kept}
