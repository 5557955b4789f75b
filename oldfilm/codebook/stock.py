"""How a reel's stock has faded, and each of its shots, judged with no good frame to compare."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cache
from itertools import compress
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
from safetensors.numpy import load_file

from oldfilm.codebook.colour_statistics import Sample, levels_of, sample
from oldfilm.codebook.correction import Correction, from_density
from oldfilm.codebook.density import colourless
from oldfilm.codebook.stock_network import GROUP, Opinion, Weights, opinion, stretched
from oldfilm.imaging.chroma import beyond_tint

WEIGHTS = Path(__file__).with_name("stock.safetensors")
# The networks give log odds, for a scan that is as likely as not to have faded.
_FADED, _LIKELY, _STRAY = 0.5, 2, 4
_SURE = 4.5
"""Below this, a night or a red lamp could as well be the cause."""
_AGAINST_THE_REEL = 6
"""That one shot has faded in a reel that has not."""
_SLIGHT, _GREAT = 15, 70
"""The dE of a correction that needs the least evidence, and the most."""
_PLAIN = 50
"""The dE of a correction that a still gets on little evidence. Its doubt then calls for review."""
_CLEAR = 0.6
"""A channel whose shadows are lighter than this has lost its dye."""
_TINTED = (0.006, 0.012), (20, 0)
"""Chroma that brightness does not explain, and the log odds that the lack of it takes away."""
_MAGENTA = (0.015, 0.07), (0, 6)
"""How far green falls short of both red and blue in most of a picture, and the log odds added."""

Seen = Literal["reel", "take", "still"]
"""One take or one still shows a single scene, whose own colours can pass for fading."""


class Judgement(NamedTuple):
    correction: Correction
    """The best that there is, if the shot has faded."""
    faded: bool
    doubt: float
    """The dE that is expected, whether from a wrong correction or from a wrong judgement."""
    like_reel: bool = True
    undecided: bool = False
    """Whether it shows signs of fading, but too few for it to count as faded."""


def samples_of(frames: Iterable[np.ndarray]) -> list[Sample]:
    """Of those display RGB frames that show film, and are not grey."""
    return [found for frame in frames if not colourless(frame) and (found := sample(frame))]


def judge_stock(samples: Sequence[Sample], seen: Seen) -> Judgement | None:
    """From frames along a reel. Those that are plainly unlike most of it have no say."""
    if not samples:
        return None
    alone = np.array([_judged([each]).odds for each in samples])
    usual = np.sort(alone)[len(alone) // 2]
    like = ((alone > _LIKELY) == (usual > _LIKELY)) | (np.abs(alone - usual) < _STRAY)
    kept = list(compress(samples, like))
    return _decided(_judged(kept), kept, seen)


def judge_shot(
    stock: Judgement, samples: Sequence[Sample], *, still: bool, departs: bool
) -> Judgement:
    """A shot takes its reel's correction, and unless it `departs` from it, exactly that."""
    if not samples:  # Blank film has faded with the rest.
        return stock._replace(doubt=0)
    own = _judged(samples)
    alone = _decided(own, samples, "reel")._replace(like_reel=False)
    if not stock.faded:
        return alone if own.odds > _AGAINST_THE_REEL or alone.undecided else stock
    seen = _mean([opinion(_shipped("shot"), [each], stock.correction) for each in samples])
    # The less faded it seems by itself, the less it takes to count as other stock.
    if seen.odds > np.interp(own.odds, [-_STRAY, _LIKELY], [-2.5, 0]) and not still:
        return alone
    correction = seen.correction if departs else stock.correction
    return stock._replace(correction=correction, doubt=max(stock.doubt, seen.error))


def has_faded(frames: Iterable[np.ndarray]) -> bool:
    """Whether these are pictures in colour, and likely to have faded."""
    return bool(samples := samples_of(frames)) and _judged(samples).odds > _LIKELY


def odds_of_fading(frames: Iterable[np.ndarray]) -> float:
    """Log odds for frames of colour film. They are even for titles, and the like of one hue."""
    samples = samples_of(frames)
    return _judged(samples).odds if samples and _in_colour(_pictures(samples)) else 0


def fading_in(frames: Iterable[np.ndarray]) -> float:
    """The dE of the fading that is left in frames of colour film, so far as that is sure."""
    if not (samples := samples_of(frames)):
        return 0
    found = _seen(samples)
    return _size(found.correction, samples) * float(np.interp(found.odds, [_LIKELY, 5], [0, 1]))


def _decided(found: Opinion, samples: Sequence[Sample], seen: Seen) -> Judgement:
    size = _size(found.correction, samples)
    usual = float(np.interp(size, [_SLIGHT, _GREAT], [_FADED, _SURE + 1]))
    of_still = _FADED if size > _PLAIN else _SURE
    needed = {"reel": usual, "take": max(usual, _SURE), "still": of_still}[seen]
    if faded := bool(found.odds > needed):
        doubt = found.error + (size - found.error) * _chance(_SURE - found.odds)
    else:
        doubt = size * _chance(found.odds)
    undecided = not faded and (_has_one_dye(samples) or (seen != "reel" and found.odds > _FADED))
    return Judgement(found.correction, faded, doubt, undecided=undecided)


def _pictures(samples: Sequence[Sample]) -> list[np.ndarray]:
    return [from_density(each.density[:, each.places].T[None]).copy() for each in samples]


def _in_colour(pictures: Sequence[np.ndarray]) -> bool:
    return bool(np.median([*map(beyond_tint, pictures)]) > _TINTED[0][1])


def _has_one_dye(samples: Sequence[Sample]) -> bool:
    """One dye gives each brightness one colour, as toning does, but leaves a channel clear."""
    pictures = _pictures(samples)
    darkest, lightest = np.quantile(np.concatenate(pictures, 1)[0], [0.005, 0.995], axis=0)
    is_clear = darkest.max() > _CLEAR and (lightest - darkest).max() > 1 - _CLEAR
    return bool(is_clear) and not _in_colour(pictures)


def _chance(odds: float) -> float:
    return float(1 + np.tanh(odds / 2)) / 2


def _size(correction: Correction, samples: Sequence[Sample]) -> float:
    """The dE by which it changes the samples."""
    density = np.hstack([each.density[:, each.places[::8]] for each in samples])
    moved = from_density(correction.density(density)).clip(0, 1) - from_density(density)
    return 255 * float(np.linalg.norm(moved, axis=0).mean())


def _seen(samples: Sequence[Sample]) -> Opinion:
    """The mean opinion of groups of frames, each of which spans all of them."""
    count = -(-len(samples) // GROUP)
    groups = [list(samples[n::count]) for n in range(count)]
    trial = stretched(np.median([levels_of(group) for group in groups], axis=0))
    return _mean([opinion(_shipped("reel"), group, trial) for group in groups])


def _judged(samples: Sequence[Sample]) -> Opinion:
    """The same, with what is known of real film: it may be tinted, and is seldom magenta."""
    pictures = _pictures(samples)
    colour, found = np.median([*map(beyond_tint, pictures)]), _seen(samples)
    red, green, blue = np.concatenate(pictures).T
    magenta = np.median(np.minimum(red, blue) - green)
    odds = found.odds - np.interp(colour, *_TINTED) + np.interp(magenta, *_MAGENTA)
    return found._replace(odds=float(odds))


def _mean(opinions: Sequence[Opinion]) -> Opinion:
    matrix = np.mean([each.correction.matrix for each in opinions], axis=0)
    odds, error = np.median([each[1:] for each in opinions], axis=0).tolist()
    return Opinion(replace(opinions[0].correction, matrix=matrix), odds, error)


@cache
def _shipped(name: str) -> Weights:
    parts = ((key.partition("/"), value) for key, value in load_file(WEIGHTS).items())
    return {key[2]: value.astype(np.float32) for key, value in parts if key[0] == name}
