"""What a frame's colours say of its fading, as a few hundred numbers.

Shading moves the three dyes alike, shadows and highlights tend to grey, and natural colours
lie mostly between orange and blue. The statistics are those in which such things show.
"""

from typing import NamedTuple

import cv2
import numpy as np

from oldfilm.codebook.correction import from_density, to_density

WIDTH, HEIGHT = 56, 38
_PLACES = np.arange(HEIGHT * WIDTH).reshape(HEIGHT, WIDTH)[:-1, :-1].ravel()
_STEPS = np.where(np.arange(len(_PLACES)) % 2, 1, WIDTH)
_QUANTILES = (np.array([0.002, 0.02, 0.1, 0.5, 0.9, 0.98, 0.998]) * len(_PLACES)).astype(int)
OPPONENTS = np.array([[1 / 3, 1 / 3, 1 / 3], [1, -1, 0], [0.5, 0.5, -1]], np.float32)
"""Lightness, red against green, and yellow against blue."""
_TONES = np.linspace(0.05, 0.95, 6, dtype=np.float32)[:, None]
_MATTE, _BARE_LIGHT = 0.025, 0.985
_LEAST_FILM, _LEAST_RANGE = 0.1, 0.06


class Sample(NamedTuple):
    """The film in a frame, without any matte or bare light."""

    density: np.ndarray  # 3, HEIGHT * WIDTH
    places: np.ndarray  # of the pixels that are film, repeated to a fixed number
    quantiles: np.ndarray  # 3, 7: of their density
    covered: np.ndarray  # the shares of matte and of bare light, in all and in the middle


def sample(rgb: np.ndarray) -> Sample | None:
    """Of display RGB `(y, x, 3)`. None if the frame shows too little film, or a blank."""
    small = cv2.resize(rgb, (WIDTH, HEIGHT), interpolation=cv2.INTER_AREA)
    planes = np.ascontiguousarray(np.moveaxis(small, -1, 0))
    matte, bare = planes.max(0) < _MATTE, planes.min(0) > _BARE_LIGHT
    near = cv2.dilate((matte | bare).view(np.uint8), np.ones((4, 4), np.uint8), anchor=(1, 1))
    film = _PLACES[near.ravel()[_PLACES] == 0]
    if len(film) < _LEAST_FILM * len(_PLACES):
        return None
    places = film[np.arange(len(_PLACES)) * len(film) // len(_PLACES)]
    density = to_density(planes.reshape(3, -1).astype(np.float32))
    quantiles = np.sort(density.take(places, 1))[:, _QUANTILES]
    if np.ptp(quantiles, 1).max() < _LEAST_RANGE:
        return None
    middle = np.s_[HEIGHT // 4 : -HEIGHT // 4, WIDTH // 4 : -WIDTH // 4]
    covered = [np.count_nonzero(x) / x.size for m in (matte, bare) for x in (m, m[middle])]
    return Sample(density, places, quantiles, np.array(covered, np.float32) ** 0.25)


def levels_of(samples: list[Sample]) -> np.ndarray:
    """The densities `(2, 3)` of the clearest and the densest film: its base, and print black."""
    quantiles = np.array([each.quantiles for each in samples])
    low, high = quantiles[..., 0].min(0), quantiles[..., -1].max(0)
    return np.array([low, np.maximum(high, low + _LEAST_RANGE)])


def statistics(given: Sample, density: np.ndarray) -> np.ndarray:
    """Of a frame as it was scanned, and as it is at this `density`, after a trial correction."""
    here = density.take(given.places, 1)
    rgb = from_density(here).clip(-0.05, 1.2)
    colour = OPPONENTS @ rgb
    light, chroma = colour[0], colour[1:]
    strength = np.square(chroma).sum(0)
    ordered = np.sort(np.vstack([rgb, colour, np.sqrt(strength)]))[:, _QUANTILES]
    tones = (1 - np.abs(light.clip(0.05, 0.95) - _TONES) / 0.18).clip(0)
    shares = tones.sum(1, keepdims=True)
    grey = 1 / (1 + strength / 0.003)
    moments = np.vstack([chroma, chroma * chroma[0], chroma[1:] ** 2, chroma * grey, grey])
    by_tone = tones @ moments.T / (shares + 3)

    edges = OPPONENTS @ (density.take(given.places + _STEPS, 1) - here)
    size = np.sqrt(np.square(edges).sum(0)) + 0.02
    way = edges / size
    shading = way[0] ** 4
    ways = np.vstack([way * way[0], way[1:] * way[1], way[2:] ** 2, way[1:] * way[0] * shading])
    thirds = tones[::2] + tones[1::2]
    by_edge = thirds @ ways.T / (thirds.sum(1, keepdims=True) + 10)

    rows = (given.places / (WIDTH * HEIGHT)).astype(np.float32)
    ends = [
        np.exp(k * (light - (light.max() if k > 0 else light.min()))) for k in (40, 12, -60, -20)
    ]
    weights = np.array([*ends, size * light.clip(0), shading, rows**4, (1 - rows) ** 4]) + 1e-9
    parts = (
        ordered,
        np.sqrt(shares / len(light)),
        by_tone[:, [0, 1, 5, 6, 7]],
        _root(by_tone[:, 2:5]),
        _root(by_edge),
        weights @ colour.T / weights.sum(1, keepdims=True),
        _beyond_tint(tones, chroma),
        from_density(given.quantiles),
        given.quantiles[:, [0, -2, -1]],
        given.covered,
    )
    return np.concatenate([part.ravel() for part in parts], dtype=np.float32)


def _beyond_tint(tones: np.ndarray, chroma: np.ndarray) -> np.ndarray:
    """The logarithms of the chroma that brightness does not explain: in all, and in detail."""
    curve = np.linalg.solve(
        tones @ tones.T + 1e-2 * np.eye(len(tones), dtype="f4"), tones @ chroma.T
    )
    rest = chroma - curve.T @ tones
    sizes = [
        np.abs(x).mean(1) for x in (rest, rest[:, 1:] - rest[:, :-1], rest[:, 4:] - rest[:, :-4])
    ]
    return np.log(np.array(sizes) + 3e-4)


def _root(values: np.ndarray) -> np.ndarray:
    return values / np.sqrt(np.abs(values) + 1e-4)
