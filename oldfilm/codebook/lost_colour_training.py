"""Fits `lost_colour` to a codebook's pairs, if `fit` leaves enough of them wrong."""

from collections.abc import Mapping, Sequence
from itertools import pairwise

import numpy as np

from oldfilm.codebook import lost_colour
from oldfilm.codebook.averaging import filled
from oldfilm.codebook.density import density_rgb
from oldfilm.codebook.pair import Pair
from oldfilm.codebook.rgb_fit import RgbFit
from oldfilm.codebook.rgb_training import far_apart

_GONE = 6
"""The dE that `fit` must leave in the pairs, grain aside, for a dye to count as gone."""
_NETWORKS, _WIDTH, _STEPS, _BATCH = 3, 48, 1200, 384
_ZOOMS = 1, 0.7
"""A pair may show overscan, and the frames that are restored only the picture."""
_JITTER, _COLOUR_JITTER = 0.15, 0.025
_KNOWN, _MOST_PIXELS = 160, 100_000


def fit_lost_colour(
    weights: Mapping[str, np.ndarray], pairs: Sequence[Pair], seed: int
) -> dict[str, np.ndarray]:
    """The further weights of an `RgbFit`: none, where its dyes can be put back pixel by pixel."""
    rng, seen, missing, left = np.random.default_rng(seed), [], [], []
    for pair in pairs:
        fit, faded = RgbFit(weights, [pair]), density_rgb(filled(pair.faded))
        wrong = density_rgb(pair.good) - faded - fit.change(faded, fit.survey([faded]))
        left.append(np.linalg.norm(pair.soften(wrong)[pair.usable], axis=1).mean())
        some = rng.permutation(pair.usable.sum())[: _MOST_PIXELS // len(pairs)]
        for zoom in _ZOOMS:
            seen.append(lost_colour.looks(faded, zoom)[pair.usable][some])
            missing.append(wrong[pair.usable][some])
    if 255 * np.mean(left) < _GONE:
        return {}
    looks = np.concatenate(seen)
    sample = looks[rng.integers(len(looks), size=3000)]
    known = far_apart(sample, _KNOWN)
    reach = 10 * np.quantile(lost_colour.strangeness(sample, known), [0.95])
    found = _learned(looks, np.concatenate(missing), seed)
    return found | {"lost_known": known, "lost_reach": reach.astype(np.float32)}


def _learned(looks: np.ndarray, missing: np.ndarray, seed: int) -> dict[str, np.ndarray]:
    import torch  # It is slow to load, and most codebooks need none of this.

    generator = torch.Generator().manual_seed(seed)
    given, wanted = torch.from_numpy(looks), torch.from_numpy(missing)
    weights, widths = {}, [given.shape[1], *[_WIDTH] * (lost_colour.LAYERS - 1), 3]
    for n, (inputs, outputs) in enumerate(pairwise(widths)):
        layer = torch.randn((_NETWORKS, inputs, outputs), generator=generator) / (3 * inputs) ** 0.5
        weights[f"lost_layer{n}"] = layer.requires_grad_()
        weights[f"lost_bias{n}"] = torch.zeros((_NETWORKS, 1, outputs), requires_grad=True)
    optimiser = torch.optim.AdamW(weights.values(), weight_decay=0.05, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 2e-2, _STEPS)
    weights["lost_centre"] = given.mean(0)
    jitter = torch.tensor([_COLOUR_JITTER] * 3 + [_JITTER] * (given.shape[1] - 3))
    for _ in range(_STEPS):
        batch = torch.randint(len(given), (_NETWORKS, _BATCH), generator=generator)
        shaken = given[batch] + jitter * torch.randn(given[batch].shape, generator=generator)
        errors = lost_colour.opinions(weights, shaken) - wanted[batch]
        optimiser.zero_grad()
        (errors.square().sum(-1) + 1e-4).sqrt().mean().backward()
        optimiser.step()
        schedule.step()
    return {name: w.detach().numpy() for name, w in weights.items()}
