"""Fits `cube_fit` to a codebook's pairs.

One pair shows each state of fading on only the colours that happen to lie there. So the pair is
first explained by `states`, and the network then learns from every state on every colour,
including colours that the scene lacks and film that has not faded at all.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np
import torch
from numpy.random import Generator
from scipy.interpolate import CubicSpline

from oldfilm.codebook import states
from oldfilm.codebook.codewords import principal_axes
from oldfilm.codebook.cube_fit import HALO, LEAST_LIGHT, network
from oldfilm.codebook.density import bin_centres, lightness
from oldfilm.codebook.pair import Pair
from oldfilm.imaging.spectra import resampling

_RANK, _WIDTH = 6, 56
_EXAMPLES, _BATCH, _STEPS = 80_000, 256, 6000
_RIDGES = np.repeat([(1e-6, 1e-2), (1e-5, 1), (1e-5, 10)], [4, 6], axis=1)
"""For each mode: on the linear terms, and on the quadratic ones, which misjudge unseen colours."""
_FINEST, _SLACK = 0.04, 1.02
_LEAST_NOISE, _TOLERANCE = 0.002, 0.01
"""In density: what the brightest pixel varies by, and the least that counts as a difference."""


def fit_cubes(
    pairs: Sequence[Pair], wavelengths: np.ndarray, noise: np.ndarray, seed: int
) -> dict[str, np.ndarray]:
    """The weights of a `CubeFit`. `noise` is the sensor's, in reflectance, for each band."""
    rng = np.random.default_rng(seed)
    centres = bin_centres(wavelengths)
    binning = resampling(wavelengths, centres)
    noise = np.sqrt(noise**2 @ binning**2)
    flare = _flare(np.concatenate([pair.good[pair.usable] for pair in pairs]), noise)

    def density(pair: Pair, light: np.ndarray) -> np.ndarray:
        return pair.soften(-np.log((light - flare).clip(LEAST_LIGHT)))[pair.usable]

    good = np.concatenate([density(pair, pair.good) for pair in pairs])
    faded = np.concatenate([density(pair, pair.faded) for pair in pairs])

    clean, around, lost, strength = _examples(pairs, good, faded, rng)
    pixel = _noisy(clean, noise, 1, rng)
    around = _noisy(around, noise, 2 * HALO + 1, rng)
    centre, spread = around.mean(0), (pixel - clean).std(0)
    axes = principal_axes((around - centre) / spread) / spread
    whiten = (
        axes / np.hypot(((around - centre) @ axes.T).std(0), _TOLERANCE * _norms(axes))[:, None]
    )
    scores = [(x - centre) @ whiten.T for x in (pixel, around)]
    basis = principal_axes(lost)[:_RANK]
    weights = _train(
        np.hstack([x[:, :_RANK] for x in scores]),
        np.column_stack([lost @ basis.T, strength]),
        basis,
        lightness(clean + lost) * spread.min() / spread,
        seed,
    )
    weights |= {
        "binning": binning,
        "flare": np.array([flare]),
        "centre": centre[:, None],
        "whiten": whiten,
        "reach": np.array([1.25 * np.quantile(_norms(scores[1]), 0.99)]),
        "spectra": CubicSpline(centres, basis, axis=1, bc_type="natural")(wavelengths),
    }
    return {name: np.ascontiguousarray(x, np.float32) for name, x in weights.items()}


def _norms(rows: np.ndarray) -> np.ndarray:
    return np.linalg.norm(rows, axis=1)


def _flare(good: np.ndarray, noise: np.ndarray) -> float:
    """Light that never entered the film: without it, good film is most nearly three dyes."""
    good = good[:: len(good) // 4000 + 1]
    trust = 1 / np.hypot(noise / np.quantile(good, 0.1, axis=0), _LEAST_NOISE)

    def misfit(flare: float) -> float:
        density = np.log((good - flare).clip(LEAST_LIGHT)) * trust
        power = np.linalg.svd(density - density.mean(0), compute_uv=False) ** 2
        return power[3:].sum() / power.sum()

    return float(min(np.linspace(0, max(np.quantile(good, 0.001), 0), 24), key=misfit))


def _examples(
    pairs: Sequence[Pair], good: np.ndarray, faded: np.ndarray, rng: Generator
) -> tuple[np.ndarray, ...]:
    """Faded densities, those of their surroundings, the density lost, and the state's strength."""
    centre, dyes = good.mean(0), principal_axes(good - good.mean(0))[:3]
    scale = ((good - centre) @ dyes[0]).std() + 1e-6
    basis = principal_axes(faded - good)[:_RANK]

    def terms(density: np.ndarray) -> np.ndarray:
        return states.quadratic((density - centre) @ dyes.T / scale)

    splits = np.cumsum([pair.usable.sum() for pair in pairs])[:-1]
    columns = terms(good), (faded - good) @ basis.T, lightness(good.mean(1))
    parts = zip(pairs, *(np.split(x, splits) for x in columns), strict=True)
    sheets = [states.Sheet(pair.usable, *rest) for pair, *rest in parts]
    modes, seen, trust, *_ = states.factorise(sheets, _RIDGES, _FINEST, _SLACK)

    def pick(rows: np.ndarray) -> np.ndarray:
        return rows[rng.integers(len(rows), size=_EXAMPLES)]

    def uniform(low: float, high: float) -> np.ndarray:
        return rng.uniform(low, high, (_EXAMPLES, 1)).astype(np.float32)

    state = pick(seen)
    state += uniform(-0.3, 0.3) * (pick(seen) - state)
    state *= np.where(uniform(0, 1) < 0.5, uniform(0.85, 1.25), uniform(-0.3, 1).clip(0))
    colours = _recoloured(pick(good), dyes, rng)
    others = colours + uniform(0, 0.7) * (pick(colours) - colours) * uniform(0, 1)
    lost, lost_around = (-states.change(terms(x), modes, state) @ basis for x in (colours, others))
    typical = states.responses(terms(centre), modes) @ basis
    strength = _norms(state @ typical) / np.sqrt(len(centre))
    made = colours - lost, others - lost_around, lost, strength
    # The pair's own pixels teach whatever the smooth model misses.
    trusted = np.flatnonzero(trust >= np.quantile(trust, 0.2))
    real = pick(trusted)[: _EXAMPLES // 6]
    own = faded, faded, good - faded, _norms(seen @ typical) / np.sqrt(len(centre))
    return tuple(np.concatenate([a, b[real]]) for a, b in zip(made, own, strict=True))


def _recoloured(good: np.ndarray, dyes: np.ndarray, rng: Generator) -> np.ndarray:
    """Other mixtures of the same dyes, no thinner than clear film nor much denser than black."""
    low, high = good.min(0) - 0.15, good.max(0) + 0.4
    vivid = rng.uniform(0, 0.3, (len(good), 1)) * np.linalg.norm(high - low)
    step = (rng.normal(size=(len(good), 3)) * [0.5, 0.7, 0.7] * vivid) @ dyes
    headroom = np.where(step > 0, high - good, good - low) / (np.abs(step) + 1e-9)
    return (good + step * headroom.min(1, keepdims=True).clip(0, 1)).astype(np.float32)


def _noisy(density: np.ndarray, noise: np.ndarray, less: float, rng: Generator) -> np.ndarray:
    sigma = np.hypot((noise * np.exp(density.clip(None, 8))).clip(0, 0.7), _LEAST_NOISE) / less
    return density + sigma * rng.standard_normal(density.shape, np.float32)


@contextmanager
def _one_thread() -> Iterator[None]:
    """The network is so small that further threads only spin, and slow it on a busy machine."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)


@_one_thread()
def _train(
    inputs: np.ndarray, targets: np.ndarray, basis: np.ndarray, shows: np.ndarray, seed: int
) -> dict[str, np.ndarray]:
    generator = torch.Generator().manual_seed(seed)
    x, y, spectra, visible = (
        torch.from_numpy(a.astype("f4")) for a in (inputs, targets, basis, shows)
    )
    scale = y.std(0)[:, None] + 1e-6
    shapes = {
        "first": (0.25, _WIDTH, x.shape[1]),
        "first_bias": (0.3, _WIDTH, 1),
        "second": (0.15, _WIDTH, _WIDTH),
        "second_bias": (0.1, _WIDTH, 1),
        "last": (0.02, y.shape[1], _WIDTH),
        "direct": (0, y.shape[1], x.shape[1]),
        "last_bias": (0, y.shape[1], 1),
    }
    weights = {
        name: (size * torch.randn(shape, generator=generator)).requires_grad_()
        for name, (size, *shape) in shapes.items()
    }
    optimiser = torch.optim.Adam(weights.values(), fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 0.015, _STEPS, pct_start=0.1)
    for rows in torch.randint(len(x), (_STEPS, _BATCH), generator=generator):
        error = (scale * network(weights, x[rows].T)).T - y[rows]
        loss = (error[:, :-1] @ spectra * visible[rows]).norm(dim=1)
        loss = loss + 0.1 * error[:, -1].abs() / (y[rows, -1] + 0.1)
        optimiser.zero_grad()
        loss.mean().backward()
        optimiser.step()
        schedule.step()
    scaled = "last", "direct", "last_bias"
    return {n: (w * scale if n in scaled else w).detach().numpy() for n, w in weights.items()}
