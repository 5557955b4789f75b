"""A small network that improves a trial correction, given the statistics of its result.

One set of weights judges frames from along a reel, and another one shot. They run in NumPy.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from oldfilm.codebook.colour_statistics import OPPONENTS, Sample, statistics
from oldfilm.codebook.correction import TERMS, Correction, straight

GROUP = 6
"""The most frames that a network sees at once."""
OUTPUTS = 3 * TERMS + 2
_FROM_OPPONENTS = np.linalg.inv(OPPONENTS) * np.array([0.2, 0.1, 0.1], np.float32)

type Weights = Mapping[str, Any]


class Opinion(NamedTuple):
    correction: Correction
    odds: float
    """Log odds that the frames have faded, or that a shot is not of its reel's stock."""
    error: float
    """The dE that is expected to remain."""


def stretched(levels: np.ndarray) -> Correction:
    """Where every estimate starts: each channel's levels, taken to white and to black."""
    return Correction(levels, straight(np.full(3, 0.05), np.full(3, 1.95)))


def inputs(samples: Sequence[Sample], trial: Correction) -> np.ndarray:
    """`(frame, feature)`: each frame's statistics under a trial correction, and the trial."""
    span = trial.levels[1] - trial.levels[0]
    own = [trial.levels, np.exp(-trial.levels), np.log(span), OPPONENTS @ np.log(span)]
    own += [trial.levels @ OPPONENTS.T, OPPONENTS @ trial.matrix]
    shared = np.concatenate([part.ravel() for part in own], dtype=np.float32)
    return np.array([np.hstack([statistics(s, trial.density(s.density)), shared]) for s in samples])


def directions(trial: Correction) -> np.ndarray:
    """`(TERMS, TERMS)`: the ways to change a trial. They are of its result, so are of like size."""
    found = np.diag(np.array([1, 0, 0, 0, 3, 3, 3, 4, 4, 4], np.float32))
    found[1:4] = OPPONENTS @ trial.matrix * np.array([[1.5], [4], [4]], np.float32)
    found[1, 0] -= 1.1
    return found


def moves(outputs: Any, constant: Any = np.asarray) -> Any:
    """`(..., 3, TERMS)`: how far each channel goes in each of the `directions`."""
    return constant(_FROM_OPPONENTS) @ outputs[..., :-2].reshape(*outputs.shape[:-1], 3, TERMS)


def embedded(weights: Weights, features: Any) -> Any:
    """Each frame's say, in NumPy or torch."""
    x = ((features - weights["centre"]) * weights["scale"]).clip(-6, 6) @ weights["in"]
    x = x + weights["in_bias"]
    return x + (x.clip(0) @ weights["up"] + weights["up_bias"]).clip(0) @ weights["down"]


def judged(weights: Weights, mean: Any, most: Any) -> Any:
    """The `OUTPUTS`, from the mean and the greatest of the frames' `embedded` values."""
    x = mean + most @ weights["most"]
    for n in range(2):
        x = x + (x @ weights[f"up{n}"] + weights[f"bias{n}"]).clip(0) @ weights[f"down{n}"]
    return x @ weights["out"] + weights["out_bias"]


def opinion(weights: Weights, samples: Sequence[Sample], trial: Correction) -> Opinion:
    """The mean of several networks', whose weights are stacked."""
    says = embedded(weights, inputs(samples, trial))
    outputs = judged(weights, says.mean(1, keepdims=True), says.max(1, keepdims=True)).mean((0, 1))
    better = replace(trial, matrix=trial.matrix + moves(outputs) @ directions(trial))
    return Opinion(better, float(outputs[-2]), float(10 * np.exp(outputs[-1])))
