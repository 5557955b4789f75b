"""How a reel's stock has faded, and each of its shots, judged with no good frame to compare."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from safetensors.numpy import load_file

from oldfilm.codebook.colour_statistics import Sample, levels_of, sample
from oldfilm.codebook.correction import Correction, from_density
from oldfilm.codebook.rgb_fit import colourless
from oldfilm.codebook.stock_network import GROUP, ROUNDS, Opinion, Weights, opinion, stretched

WEIGHTS = Path(__file__).with_name("stock.safetensors")
# Log odds.
_FADED = 0.5
_AGAINST_THE_REEL = 6
"""That one shot has faded in a reel that has not. A sunset or a red lamp is likelier."""
_OTHER_STOCK = 1.5
_STRAY = 3


class Judgement(NamedTuple):
    correction: Correction
    """The best that there is, if the shot has faded."""
    faded: bool
    like_reel: bool
    doubt: float
    """The dE that is expected, whether from a wrong correction or from a wrong judgement."""


def samples_of(frames: Iterable[np.ndarray]) -> list[Sample]:
    """Of those display RGB frames that show film, and are not grey."""
    return [found for frame in frames if not colourless(frame) and (found := sample(frame))]


def judge_stock(samples: Sequence[Sample]) -> Opinion | None:
    """From frames along a reel. Those that are plainly unlike most of it have no say."""
    if not samples:
        return None
    alone = np.array([_judged([each]).odds for each in samples])
    kept = alone * np.sign(np.median(alone)) > -_STRAY
    return _judged([each for each, keep in zip(samples, kept, strict=True) if keep])


def judge_shot(
    stock: Opinion | None, samples: Sequence[Sample], *, departs: bool = True
) -> Judgement | None:
    """A shot takes its reel's correction, and unless it `departs` from it, exactly that."""
    if stock is not None and stock.odds > _FADED:
        if not samples:  # Blank film has faded with the rest.
            return Judgement(stock.correction, True, True, 0)
        seen = [opinion(_shipped("shot"), [each], stock.correction) for each in samples]
        if np.median([each.odds for each in seen]) < _OTHER_STOCK:
            own = _mean(seen) if departs else stock
            return _decided(own._replace(odds=stock.odds), samples, _FADED, like_reel=True)
        return _decided(_judged(samples), samples, _FADED, like_reel=False)
    if stock is None or not samples:
        return None
    own = _judged(samples)
    if own.odds > _AGAINST_THE_REEL:
        return _decided(own, samples, _FADED, like_reel=False)
    return _decided(stock, samples, _FADED, like_reel=True)


def _decided(
    found: Opinion, samples: Sequence[Sample], least: float, *, like_reel: bool
) -> Judgement:
    density = np.hstack([each.density[:, each.places[::8]] for each in samples])
    moved = from_density(found.correction.density(density)).clip(0, 1) - from_density(density)
    size = 255 * float(np.linalg.norm(moved, axis=0).mean())
    chance, faded = 1 / (1 + np.exp(-np.clip(found.odds, -30, 30))), found.odds > least
    doubt = chance * found.error + (1 - chance) * size if faded else chance * size
    return Judgement(found.correction, faded, like_reel, float(doubt))


def _judged(samples: Sequence[Sample]) -> Opinion:
    """The mean opinion of groups of frames, each of which spans all of them."""
    count = -(-len(samples) // GROUP)
    groups = [list(samples[n::count]) for n in range(count)]
    trial, odds = (
        stretched(np.median([levels_of(group) for group in groups], axis=0)),
        list[float](),
    )
    for _ in range(ROUNDS):
        found = _mean([opinion(_shipped("reel"), group, trial) for group in groups])
        trial, odds = found.correction, [*odds, found.odds]
    return found._replace(odds=float(np.mean(odds)))


def _mean(opinions: Sequence[Opinion]) -> Opinion:
    matrix = np.mean([each.correction.matrix for each in opinions], axis=0)
    odds, error = np.median([each[1:] for each in opinions], axis=0).tolist()
    return Opinion(replace(opinions[0].correction, matrix=matrix), odds, error)


@cache
def _shipped(name: str) -> Weights:
    parts = ((key.partition("/"), value) for key, value in load_file(WEIGHTS).items())
    return {key[2]: value.astype(np.float32) for key, value in parts if key[0] == name}
