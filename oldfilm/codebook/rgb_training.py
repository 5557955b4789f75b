"""Fits `rgb_fit` to a codebook's pairs."""

from collections.abc import Sequence

import numpy as np
from scipy.ndimage import distance_transform_edt

from oldfilm.codebook import states
from oldfilm.codebook.density import density_rgb
from oldfilm.codebook.pair import Pair
from oldfilm.codebook.rgb_fit import LEVELS, colour_cells, terms

_ANCHORS = 24
_FINEST = 0.025
_RIDGES = [(1e-6, 1e-4, 1e-4), (1e-4, 1e-2, 1e-2), (1e-4, 1e-1, 1e-1)]
"""For each mode: on the linear terms, the quadratic ones, and those of single colours."""
_SEEN_STATES = 40
_STRENGTHS = 0.15, 0.3, 0.5, 0.75, 1.0, 1.25


def fit_rgb(pairs: Sequence[Pair], seed: int) -> dict[str, np.ndarray]:
    """The weights of an `RgbFit`."""
    rng = np.random.default_rng(seed)
    good, faded = (
        np.concatenate([getattr(p, x)[p.usable] for p in pairs]) for x in ("good", "faded")
    )
    anchors = _far_apart(density_rgb(faded[rng.integers(len(faded), size=2000)]), _ANCHORS)
    sheets = []
    for pair in pairs:
        usable = pair.usable[::2, ::2]
        before, after = pair.faded[::2, ::2][usable], pair.good[::2, ::2][usable]
        shows = np.exp(-after.mean(1) / 2.2)
        sheets.append(states.Sheet(usable, terms(before, anchors), after - before, shows))
    ridges = np.repeat(_RIDGES, [4, 6, _ANCHORS], axis=1)
    modes, seen, _ = states.factorise(sheets, ridges, _FINEST)
    seen = seen[np.argsort(seen[:, 0])[np.linspace(0, len(seen) - 1, _SEEN_STATES).astype(int)]]
    candidates = np.concatenate([0 * seen[:1], *(strength * seen for strength in _STRENGTHS)])
    odds = np.r_[
        0.15, np.repeat([0.5 if s == 1 else 0.07 for s in _STRENGTHS], len(seen)) / len(seen)
    ]
    weights = {
        "anchors": anchors,
        "modes": modes,
        "candidates": candidates,
        "odds": odds,
        "apart": _apart(good, faded),
    }
    return {name: np.ascontiguousarray(x, np.float32) for name, x in weights.items()}


def _far_apart(colours: np.ndarray, count: int) -> np.ndarray:
    """Colours that span the rest, however rare: each is the farthest from those before it."""
    chosen = [np.median(colours, axis=0)]
    while len(chosen) < count:
        gaps = np.linalg.norm(colours[:, None] - np.array(chosen), axis=-1).min(1)
        chosen.append(colours[gaps.argmax()])
    return np.array(chosen)


def _apart(good: np.ndarray, faded: np.ndarray) -> np.ndarray:
    """A table of each RGB's distance from the nearest colour seen, at any stage of its fading."""
    unseen = np.ones(LEVELS**3, bool)
    for stage in np.linspace(0, 1, 5):
        unseen[colour_cells(density_rgb(good + stage * (faded - good)))] = False
    return distance_transform_edt(unseen.reshape((LEVELS,) * 3)).ravel() / LEVELS
