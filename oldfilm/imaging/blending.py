"""Frame blending: video frames that are mixtures of two film frames.

A blend is a linear combination of the frames around it, grain and all, which no film frame is. That
shows in the `products` `(frame, lag)` of the fine differences between neighbours: row `n` holds the
product of the difference into frame `n` with itself, and with each of those before it.
"""

from functools import cache

import numpy as np

WINDOW = 15
"""Differences that are judged together, and so the lags in `products`."""

_RATIOS, _PHASES = np.arange(0.5, 0.885, 0.01), 24
"""Film frames to a video frame. Nearer to one, too few frames are redundant to tell the blend."""
_EXPLAINED = 0.04
"""The most of the differences' power that a blend may leave over, as noise and compression."""
_LOOSELY_EXPLAINED = 0.18
"""The same, for a blend whose neighbours leave over far more. Compression takes grain from it."""

type Weights = dict[int, float]


def _gram(products: np.ndarray, start: int, count: int) -> np.ndarray:
    """The products of the `count` differences that follow frame `start`."""
    rows, columns = np.indices((count, count))
    return products[start + 1 + np.maximum(rows, columns), np.abs(rows - columns)]


def isolated_blends(products: np.ndarray) -> dict[int, float]:
    """Blends that lie between two unblended frames, each with its share of the later one."""
    singles = [_between(products, number - 1, 2) for number in range(len(products) + 1)]
    blends, number = {}, 1
    while number < len(products) - 1:
        (shares, error), count = singles[number], 2
        limit = min(_LOOSELY_EXPLAINED, 0.5 * singles[number - 1][1], 0.5 * singles[number + 1][1])
        if error >= limit:  # Two blends in a row both fit well.
            (shares, error), count = _between(products, number - 1, 3), 3
            outer = singles[number - 1][1], singles[min(number + 2, len(products))][1]
            limit = min(_EXPLAINED, 0.1 * min(outer))
        if error < limit:
            for place, share in enumerate(shares.tolist(), number):
                blends[place] = share
            number += count - 1
        number += 1
    return blends


def _between(products: np.ndarray, start: int, count: int) -> tuple[np.ndarray, float]:
    """The shares of the frames between `start` and `start + count`, and their worst error."""
    if start < 0 or start + count >= len(products):
        return np.zeros(0), np.inf
    reached = _gram(products, start, count).cumsum(0).cumsum(1)
    whole = reached[-1, -1] + 1e-12
    shares = reached[:-1, -1] / whole
    if shares.min() < 0.05 or shares.max() > 0.95:
        return shares, np.inf
    # Rounding leaves a little of any frame, so in a perfect fade none stands out from the rest.
    errors = 0.01 + (reached.diagonal()[:-1] / whole - shares**2) / (4 * shares * (1 - shares))
    return shares, float(errors.max())


def _progress(times: np.ndarray, shutter: float) -> np.ndarray:
    """The place in the film at each time, if a cross-fade takes `shutter` of a film frame."""
    whole, part = np.divmod(times, 1)
    return whole + ((part - 0.5) / shutter + 0.5).clip(0, 1)


def _unexplained(phases: np.ndarray, ratio: float, shutter: float) -> np.ndarray:
    """Matrices whose product with a window's `_gram` is the power that such a blend leaves over."""
    progress = _progress(phases[:, None] % 1 + ratio * np.arange(WINDOW + 1), shutter)
    steps = np.diff((progress[..., None] - np.arange(WINDOW + 1)).clip(0, 1), axis=1)
    mixing = steps @ steps.transpose(0, 2, 1)
    rest = 1e-4 * np.linalg.inv(mixing + 1e-4 * np.eye(WINDOW))
    return rest / np.trace(rest, axis1=1, axis2=2).clip(0.5)[:, None, None]


def _shutters(ratio: float) -> tuple[float, float]:
    """A converter interpolates between frames, or weighs each by how long it is on screen."""
    return 1, ratio


@cache
def _candidates() -> np.ndarray:
    phases = np.arange(_PHASES) / _PHASES
    return np.array([[_unexplained(phases, r, s) for s in _shutters(r)] for r in _RATIOS], "f4")


def steady_blend(products: np.ndarray) -> np.ndarray | None:
    """Each frame's place in the film, if the whole shot was blended to a new frame rate."""
    length = len(products)
    if length <= WINDOW:
        return None
    starts = np.unique(np.linspace(0, length - WINDOW - 1, length // 5).astype(int))
    grams = np.array([_gram(products, start, WINDOW) for start in starts])
    grams *= WINDOW / (np.trace(grams, axis1=1, axis2=2)[:, None, None] + 1e-12)
    if np.median(np.linalg.eigvalsh(grams)[:, 0]) > _EXPLAINED:
        return None
    from scipy.optimize import minimize  # Deferred: few shots get this far, and it is slow to load.

    errors = np.einsum("rspij,wij->wrps", _candidates(), grams, optimize=True)

    def by_phase(ratio: float) -> np.ndarray:
        shifts = np.rint(ratio * starts * _PHASES).astype(int)[:, None] + np.arange(_PHASES)
        rough = errors[:, np.abs(_RATIOS - ratio).argmin()]
        return np.take_along_axis(rough, shifts[..., None] % _PHASES, 1).mean(0)

    ratios = np.arange(_RATIOS[0], _RATIOS[-1], 0.05 / length)
    table = np.array([by_phase(ratio) for ratio in ratios])
    best, phase, kind = np.unravel_index(table.argmin(), table.shape)

    def line(trims: np.ndarray) -> tuple[float, float, float]:
        ratio = ratios[best] + (trims[1] - trims[0]) / length
        return phase / _PHASES + trims[0], ratio, _shutters(ratio)[kind]

    def error(trims: np.ndarray) -> float:
        start, ratio, shutter = line(trims)
        return float(
            (_unexplained(start + ratio * starts, ratio, shutter) * grams).sum((1, 2)).mean()
        )

    options = {"initial_simplex": 0.02 * np.eye(3, 2), "xatol": 1e-3, "fatol": 1e-4, "maxfev": 80}
    fit = minimize(error, np.zeros(2), method="Nelder-Mead", options=options)
    # Slow, smooth movement is nearly linear too, but at any phase alike.
    if fit.fun > min(_EXPLAINED, 0.25 * np.median(table[best, :, kind])):
        return None
    start, ratio, shutter = line(fit.x)
    places = _progress(start + ratio * np.arange(length), shutter)
    # A film frame of which only a trace is shown cannot be recovered, and need not be.
    first, last = np.floor(places[0] + 0.08), np.ceil(places[-1] - 0.08)
    return places.clip(first, last) - first


def mixture(place: float) -> Weights:
    """The film frames that are shown at a place between two."""
    before, share = int(place), float(place % 1)
    return {n: weight for n, weight in ((before, 1 - share), (before + 1, share)) if weight > 0}


def unmixed(places: np.ndarray) -> list[Weights]:
    """Each film frame as a sum of the video frames near it, by least squares."""
    frames = []
    for number in range(int(np.ceil(places[-1])) + 1):
        near = np.flatnonzero(np.abs(places - number) < 4)
        film = np.arange(int(places[near[0]]), np.ceil(places[near[-1]]) + 1)
        mixing = (1 - np.abs(places[near, None] - film)).clip(0)
        steps = np.diff(np.eye(len(film)), axis=0)
        solved = np.linalg.solve(mixing.T @ mixing + 5e-4 * steps.T @ steps, mixing.T)
        weights = solved[number - int(film[0])]
        kept = np.abs(weights) > 0.008
        weights = weights[kept] / weights[kept].sum()
        frames.append(dict(zip(near[kept].tolist(), weights.tolist(), strict=True)))
    return frames
