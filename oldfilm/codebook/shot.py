"""Unfading of a shot. Fading changes slowly, so frames share their surveys and cannot flicker."""

from collections.abc import Iterator, Sequence
from itertools import chain, groupby, pairwise, starmap

import numpy as np

from oldfilm.codebook.correction import Correction
from oldfilm.codebook.density import colourless, rgb_density
from oldfilm.codebook.distance import to_trace
from oldfilm.codebook.unfader import Unfader
from oldfilm.imaging.colour import shrink
from oldfilm.imaging.lazy import LazyFrames

_SPAN, _SAMPLES = 96, 6
"""Fading is surveyed once in so many frames, from so many of them."""
_SAME_PICTURE, _JUMP = 0.85, 0.06
"""A correlation of edges, and a change of colour in density, from one frame to the next."""
_DIMMING, _DIMMED, _EVENLY = 0.01, 0.7, 0.1
"""In logarithms: a fade's least step and depth, and how far its channels may differ by step."""


def unfade_shot(
    unfader: Unfader, frames: Sequence[np.ndarray], wanted: slice
) -> Iterator[tuple[np.ndarray, np.ndarray, float]]:
    """Each wanted frame's change in RGB, its 8-bit distance, and the share that was inferred."""
    means, jumps, grey = _skim(frames)
    gains = _gains(means)
    undimmed = LazyFrames(
        lambda n: frames[n] if gains[n] == 1 else frames[n] / gains[n], range(len(frames))
    )
    surveys = chain.from_iterable(
        _surveys(unfader, LazyFrames(undimmed.__getitem__, [n for n in passage if not grey[n]]))
        for passage in _passages(jumps)
    )
    for number in range(len(frames)):
        survey = unfader.survey([]) if grey[number] else next(surveys)
        if number in range(len(frames))[wanted]:
            change, distance, inferred = unfader.change(undimmed[number], survey)
            change *= gains[number]
            yield change, to_trace(distance), inferred


def correct_shot(
    correction: Correction, frames: Sequence[np.ndarray], wanted: slice
) -> Iterator[np.ndarray]:
    """Each wanted frame's change in RGB under one correction."""
    means, _, grey = _skim(frames)
    gains = _gains(means)
    for number in range(len(frames))[wanted]:
        frame, gain = frames[number], gains[number]
        yield np.zeros_like(frame) if grey[number] else gain * correction.change(frame / gain)


def _skim(frames: Sequence[np.ndarray]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each frame's mean RGB, its jump in colour if the picture stays, and whether it is grey."""
    means, jumps, before = np.zeros((len(frames), 3)), np.zeros(len(frames)), None
    grey = np.zeros(len(frames), bool)
    for number, frame in enumerate(frames):
        grey[number] = colourless(frame)
        thumbnail = shrink(frame if np.isfinite(frame).all() else np.nan_to_num(frame), 24).clip(
            1e-4, 1
        )
        means[number], after = thumbnail.mean((0, 1)), rgb_density(thumbnail)
        if before is not None:
            a, b = (np.diff(x.mean(-1)).ravel() for x in (before, after))
            if a @ b > _SAME_PICTURE * np.linalg.norm(a) * np.linalg.norm(b):
                jumps[number] = np.median((after - before).std(-1))
        before = after
    return means, jumps, grey


def _gains(means: np.ndarray) -> np.ndarray:
    """What each frame was multiplied by in a fade from or to black that was made after scanning.

    Such a fade dims all channels alike. One that is in the print dims the faded channel least.
    """
    steps = np.diff(np.log(means).mean(1))
    gains, start = np.ones(len(means), np.float32), 0
    for _, run in groupby(np.sign(steps) * (np.abs(steps) > _DIMMING)):
        stop = start + len(list(run))
        levels = np.log(means[start : stop + 1])
        dimming = levels[levels.sum(1).argmax()] - levels
        depth = dimming.mean(1)
        dimmed = (depth > 0) & (depth < 4)  # Darker frames have lost their colour to rounding.
        deep = dimmed.sum() > 1 and depth.max() > _DIMMED
        if deep and np.median(dimming[dimmed].std(1) / depth[dimmed]) < _EVENLY:
            gains[start : stop + 1][dimmed] = np.exp(-depth[dimmed])
        start = stop
    return gains


def _passages(jumps: np.ndarray) -> Iterator[range]:
    """Splits a shot at a lone jump, as at a splice of two prints. A run of them is a fade."""
    beside = np.maximum(np.r_[0, jumps[:-1]], np.r_[jumps[1:], 0])
    splices = np.flatnonzero(jumps > np.maximum(_JUMP, 3 * beside))
    return starmap(range, pairwise([0, *splices.tolist(), len(jumps)]))


def _surveys(unfader: Unfader, frames: Sequence[np.ndarray]) -> Iterator[np.ndarray]:
    """One for each frame, gliding from the middle of each span to the middle of the next."""
    edges = np.linspace(0, len(frames), -(-len(frames) // _SPAN) + 1)
    done, before = 0, None
    for start, stop in pairwise(edges):
        samples = np.unique(np.linspace(start, stop, 2 * _SAMPLES + 1)[1::2].astype(int))
        survey = unfader.survey(frames[number] for number in samples.tolist())
        middle = int(start + stop) // 2
        for step in range(middle - done):
            yield (
                survey if before is None else before + (survey - before) * (step / (middle - done))
            )
        done, before = middle, survey
    yield from (survey for _ in range(done, len(frames)))
