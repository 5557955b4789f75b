"""Fits `rgb_fit` to a codebook's pairs."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.ndimage import distance_transform_edt

from oldfilm.codebook import cast, states
from oldfilm.codebook.averaging import averaged, filled
from oldfilm.codebook.density import density_rgb, lightness, log_levels, log_rgb, rgb_density
from oldfilm.codebook.pair import Pair
from oldfilm.codebook.rgb_fit import LEVELS, colour_cells, terms

_ANCHORS = 32
_FINEST, _SLACK = 0.025, 1.1
_RIDGES = [(1e-6, 1e-4, 5e-5), (1e-4, 1e-2, 1e-2), (1e-4, 1e-1, 1e-1)]
"""For each mode: on the linear terms, the quadratic ones, and those of single colours."""
_JITTER = 0.03
_SEEN_STATES = 40
_STRENGTHS = {0.15: 0.07, 0.3: 0.07, 0.5: 0.07, 0.75: 0.07, 1.0: 0.5, 1.25: 0.07}
"""Multiples of the states seen that other frames may have, and the odds of each."""
_UNFADED_ODDS = 0.15
_EVEN_STIFFNESS = 8
"""Where the pairs have faded evenly, other frames are judged in regions so much wider."""
_DOUBT = 0.2
_BLIND, _SIGHTED = 0.25, 0.45
"""The share of the pairs' fading that `cast` must see to have any say, and a full one."""


def fit_rgb(pairs: Sequence[Pair], encoding: str, seed: int) -> dict[str, np.ndarray]:
    """The weights of an `RgbFit`."""
    if encoding != "log":
        return _fit(pairs, seed)
    codes = density_rgb(np.concatenate([x[p.usable] for p in pairs for x in (p.good, p.faded)]))
    levels = log_levels(codes)

    def shown(density: np.ndarray) -> np.ndarray:
        return rgb_density(log_rgb(density_rgb(density), levels))

    pairs = [replace(pair, good=shown(pair.good), faded=shown(pair.faded)) for pair in pairs]
    return _fit(pairs, seed) | {"log_levels": levels}


def _fit(pairs: Sequence[Pair], seed: int) -> dict[str, np.ndarray]:
    rng = np.random.default_rng(seed)
    good, faded = (
        np.concatenate([getattr(p, x)[p.usable] for p in pairs]) for x in ("good", "faded")
    )
    anchors = far_apart(density_rgb(faded[rng.integers(len(faded), size=2000)]), _ANCHORS)
    sheets = []
    for pair in pairs:
        usable = pair.usable[::2, ::2]
        before, after = (pair.soften(x)[::2, ::2][usable] for x in (pair.faded, pair.good))
        shows = lightness(after.mean(1))
        # Jitter keeps the correction from turning so sharply with colour that grain would mottle.
        jittered = before + _JITTER * rng.standard_normal(before.shape, np.float32)
        sheets.append(states.Sheet(usable, terms(jittered, anchors), after - before, shows))
    ridges = np.repeat(_RIDGES, [4, 6, _ANCHORS], axis=1)
    model = states.factorise(sheets, ridges, _FINEST, _SLACK)
    seen = model.states[np.argsort(model.states[:, 0])]
    seen = seen[np.linspace(0, len(seen) - 1, 1 if model.even else _SEEN_STATES).astype(int)]
    odds = np.repeat(list(_STRENGTHS.values()), len(seen)) / len(seen)
    look = np.mean([cast.stock(filled(pair.good), pair.usable) for pair in pairs], axis=0)
    seeming, sight = _seeming(pairs, look)
    weights = {
        "anchors": anchors,
        "modes": model.modes,
        "candidates": np.concatenate([0 * seen[:1], *(strength * seen for strength in _STRENGTHS)]),
        "odds": np.r_[_UNFADED_ODDS, odds],
        "stiffness": np.array([_EVEN_STIFFNESS if model.even else 1]),
        "look": look,
        "seeming": seeming,
        "sight": np.array([np.interp(sight, [_BLIND, _SIGHTED], [0, 1])]),
        "apart": np.column_stack([_apart(good + s * (faded - good)) for s in (0, *_STRENGTHS)]),
    }
    return {name: np.ascontiguousarray(x, np.float32) for name, x in weights.items()}


def _seeming(pairs: Sequence[Pair], look: np.ndarray) -> tuple[np.ndarray, float]:
    """The map `(3, 3)` from density really lost to the loss that `cast` sees, and its share.

    They differ when the good frames were graded or scanned otherwise than the faded ones.
    """
    real, seen = [], []
    for pair in pairs:
        lost, _ = cast.lost_density(filled(pair.faded), look)
        change = np.nan_to_num(pair.good - pair.faded) * pair.usable[..., None]
        real.append(averaged(change, lost.shape).reshape(-1, 3))
        seen.append((lost * averaged(pair.usable, lost.shape)[..., None]).reshape(-1, 3))
    x, y = np.concatenate(real), np.concatenate(seen)
    ridge = (_DOUBT * np.square(x).sum() + 1e-6) * np.eye(3)
    return np.linalg.solve(x.T @ x + ridge, x.T @ y + ridge), np.sum(x * y) / (np.sum(x * x) + 1e-6)


def far_apart(colours: np.ndarray, count: int) -> np.ndarray:
    """Colours that span the rest, however rare: each is the farthest from those before it."""
    chosen, gaps = [np.median(colours, axis=0)], np.full(len(colours), np.inf)
    while len(chosen) < count:
        gaps = np.minimum(gaps, np.linalg.norm(colours - chosen[-1], axis=1))
        chosen.append(colours[gaps.argmax()])
    return np.array(chosen)


def _apart(colours: np.ndarray) -> np.ndarray:
    """A table of each RGB's distance from the nearest of these densities, stray ones aside."""
    counts = np.bincount(colour_cells(density_rgb(colours)), minlength=LEVELS**3)
    unseen = counts < min(len(colours) / 5000, counts.max())
    return distance_transform_edt(unseen.reshape((LEVELS,) * 3)).ravel() / LEVELS
