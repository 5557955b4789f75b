"""Teaches the networks of `stock_network` from simulated reels."""

from collections.abc import Callable, Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from oldfilm.codebook import stock_network as network
from oldfilm.codebook.colour_statistics import Sample, levels_of, sample
from oldfilm.codebook.correction import Correction, terms, to_density
from oldfilm.progress import bar, log

_WIDTH, _BATCH, _DROPOUT = 128, 256, 0.04
_NETWORKS = 3
_SEEN, _PLAIN = 4, 10
"""The dE of fading that is first noticed, and of fading that must be."""


class Shot(NamedTuple):
    frame: np.ndarray  # y, x, 3: as it is scanned
    faded: np.ndarray  # 3, n: some of its colours
    good: np.ndarray  # 3, n: what they were


class Reel(NamedTuple):
    shots: list[Shot]
    spliced: Shot | None  # of another stock


class _Lesson(NamedTuple):
    features: np.ndarray  # frame, feature
    ways: np.ndarray  # TERMS, n: the directions at each colour
    now: np.ndarray  # 3, n: its density under the trial
    good: np.ndarray
    answers: np.ndarray  # the chance that the odds are to give, and how much the colours count


type Weights = dict[str, np.ndarray]


def train(reels: Callable[[float], Reel], count: int, epochs: int) -> dict[str, Weights]:
    """The weights for reels and for shots. `reels` takes the chance of a spliced shot."""

    def some(lessons: Iterator[_Lesson], share: float) -> list[_Lesson]:
        return list(bar("simulate", wanted := int(share * count), islice(lessons, wanted), "reels"))

    reel = _several(some(_reel_lessons(reels), 1), epochs)
    return {"reel": reel, "shot": _several(some(_shot_lessons(reels, reel), 0.3), epochs // 2)}


def _several(lessons: list[_Lesson], epochs: int) -> Weights:
    """Networks that err differently on real film, and so do better together."""
    each = [_fit(lessons, epochs, seed) for seed in range(_NETWORKS)]
    return {name: np.stack([np.atleast_2d(one[name]) for one in each]) for name in each[0]}


def _seen(reel: Reel) -> tuple[list[tuple[Shot, Sample]], float]:
    """The shots that show film, and the dE of their fading."""
    shots = [(shot, found) for shot in reel.shots if (found := sample(shot.frame))]
    harm = [np.linalg.norm(shot.faded - shot.good, axis=0).mean() for shot, _ in shots]
    return shots, 255 * sum(harm) / max(len(harm), 1)


def _reel_lessons(reels: Callable[[float], Reel]) -> Iterator[_Lesson]:
    while True:
        shots, harm = _seen(reels(0))
        if not shots:
            continue
        answers = float(np.interp(harm, [_SEEN, _PLAIN], [0, 1])), 1 if harm else 0.05
        trial = network.stretched(levels_of([found for _, found in shots]))
        yield _lesson(shots, trial, *answers)


def _shot_lessons(reels: Callable[[float], Reel], weights: Weights) -> Iterator[_Lesson]:
    while True:
        shots, harm = _seen(reel := reels(0.5))
        if harm < _SEEN:
            continue
        trial = network.stretched(levels_of(samples := [found for _, found in shots]))
        trial = network.opinion(weights, samples, trial).correction
        yield from (_lesson([each], trial, 0, 1) for each in shots)
        if reel.spliced and (found := sample(reel.spliced.frame)):
            yield _lesson([(reel.spliced, found)], trial, 1, 0)


def _lesson(shots: list[tuple[Shot, Sample]], trial: Correction, *answers: float) -> _Lesson:
    # Every lesson has as many colours, so each shot gives its share of them.
    length = shots[0][0].faded.shape[1]
    chosen = np.arange(length) % len(shots), slice(None), np.arange(length)
    faded, good = (np.array([shot[n] for shot, _ in shots])[chosen].T for n in (1, 2))
    density = to_density(faded)
    parts = (
        network.inputs([found for _, found in shots], trial),
        network.directions(trial) @ terms(density, trial.levels)[0],
        trial.density(density),
        good,
        np.array(answers),
    )
    return _Lesson(*(part.astype(np.float16) for part in parts))


def _fit(lessons: list[_Lesson], epochs: int, seed: int) -> Weights:
    torch.manual_seed(seed)
    features = torch.from_numpy(np.concatenate([lesson.features for lesson in lessons]))
    counts = torch.tensor([len(lesson.features) for lesson in lessons])
    rest = [torch.from_numpy(np.stack(part)) for part in list(zip(*lessons, strict=True))[1:]]
    starts, weights = counts.cumsum(0) - counts, _initial(features[:20000].float())
    learned = [w for w in weights.values() if w.requires_grad]
    optimiser = torch.optim.AdamW(learned, weight_decay=0.15, betas=(0.9, 0.99), fused=True)
    steps = epochs * -(-len(lessons) // _BATCH)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 3e-3, steps, pct_start=0.05)
    for epoch in range(epochs):
        errors = []
        for batch in torch.randperm(len(lessons)).split(_BATCH):
            sizes = counts[batch]
            firsts = (starts[batch] - sizes.cumsum(0) + sizes).repeat_interleave(sizes)
            given = features[firsts + torch.arange(len(firsts))].float()
            given = torch.where(torch.rand_like(given) < _DROPOUT, weights["centre"], given)
            says = network.embedded(weights, given)
            pooled = (torch.segment_reduce(says, way, lengths=sizes) for way in ("mean", "max"))
            loss, error = _loss(network.judged(weights, *pooled), *(x[batch].float() for x in rest))
            optimiser.zero_grad()
            loss.backward()
            torch.nn.utils.clip_grad_norm_(learned, 1)
            optimiser.step()
            schedule.step()
            errors.append(error)
        log.info("epoch %d: dE %.2f", epoch, np.mean(errors))
    return {name: w.detach().numpy() for name, w in weights.items()}


def _loss(
    outputs: Tensor, ways: Tensor, now: Tensor, good: Tensor, answers: Tensor
) -> tuple[Tensor, float]:
    density = now + network.moves(outputs, torch.from_numpy) @ ways
    made = torch.exp(-density.clip(-0.5)) * 1.055 - 0.055
    wrong = 255 * (made.lerp(made.clip(0, 1), 0.8) - good)
    # A cast shows more than an error of exposure, and can be told more surely.
    error, cast = (
        (x.square().sum(1) + 1).sqrt().mean(1) for x in (wrong, wrong - wrong.mean(1, keepdim=True))
    )
    chance, counted = answers.T
    doubt = (outputs[:, -1] - (error.detach() / 10).log()).abs()
    loss = (counted * ((error + 1.5 * cast) / 14 + 0.2 * doubt)).mean()
    loss += F.binary_cross_entropy_with_logits(outputs[:, -2], chance)
    return loss, float(error.detach()[counted == 1].mean())


def _initial(features: Tensor) -> dict[str, Tensor]:
    def random(gain: float, *shape: int) -> Tensor:
        return (gain * torch.randn(shape) / shape[0] ** 0.5).requires_grad_()

    weights = {
        "centre": features.mean(0),
        "scale": 1 / (features.std(0) + 0.003),
        "in": random(0.7, features.shape[1], _WIDTH),
        "in_bias": random(0, _WIDTH),
        "up": random(1, _WIDTH, _WIDTH),
        "up_bias": random(0, _WIDTH),
        "down": random(0.5, _WIDTH, _WIDTH),
        "most": random(0.3, _WIDTH, _WIDTH),
        "out": random(0.02, _WIDTH, network.OUTPUTS),
        "out_bias": random(0, network.OUTPUTS),
    }
    for n in range(2):
        weights[f"up{n}"] = random(1, _WIDTH, 2 * _WIDTH)
        weights[f"bias{n}"] = random(0, 2 * _WIDTH)
        weights[f"down{n}"] = random(0.3, 2 * _WIDTH, _WIDTH)
    return weights
