"""The dyes of a cube's film, and a correction of its colour made by putting those dyes back.

Light that is seen is a sum over a spectrum, but dyes add in the spectrum's density. So each pixel
gets the amounts of cyan, magenta and yellow with which it looks as the correction would have it.
"""

import numpy as np

from oldfilm.codebook.averaging import runs
from oldfilm.codebook.correction import Correction, to_density
from oldfilm.codebook.density import bin_centres, soundness
from oldfilm.imaging.spectra import Lamp, render, resampling, to_light, weigh

_PEAKS, _WIDTHS = np.array([[655], [542], [446]]), np.array([[56], [39], [38]])
"""In nm: the bells that cyan, magenta and yellow are like in most stocks."""
_TRUST = 1e-3
"""The variance in its amount below which a dye keeps that shape: too little of it is left."""
_DARKEST, _STEPS, _DAMPING = 1e-3, 4, 2e-3


def unmixed(spectra: np.ndarray, wavelengths: np.ndarray) -> np.ndarray:
    """The density `(3, band)` of each dye, from some of the film's spectra `(n, band)`."""
    usual = np.exp(-0.5 * np.square((wavelengths - _PEAKS) / _WIDTHS))
    known = np.isfinite(spectra).all(0)
    density = -np.log(spectra[:, known].clip(_DARKEST))
    if len(density) < 2 or known.sum() < 4:
        return usual
    density -= density.mean(0)
    amounts = density @ np.linalg.pinv(usual[:, known])
    normal = amounts.T @ amounts / len(amounts) + _TRUST * np.eye(3)
    found = np.linalg.solve(normal, amounts.T @ density / len(amounts) + _TRUST * usual[:, known])
    return np.array([np.interp(wavelengths, wavelengths[known], dye) for dye in found])


def put_back(
    tile: np.ndarray, wavelengths: np.ndarray, lamp: Lamp, dyes: np.ndarray, correction: Correction
) -> None:
    """Correct a tile `(y, x, band)` in place. Dead, saturated and NaN pixels stay."""
    binning = resampling(wavelengths, bin_centres(wavelengths))
    # Each wide bin's share of the light is that of the bands which it holds.
    to_rgb = (binning / binning.sum(1, keepdims=True).clip(1e-9)).T @ to_light(wavelengths, lamp)
    for rows in runs(tile.shape):
        bins, shown = weigh(tile[rows], binning), render(tile[rows], wavelengths, lamp)
        sound = soundness(bins, -1)
        wanted = np.exp(-2.4 * to_density((shown + correction.change(shown))[sound]))
        amounts = np.zeros(shown.shape, np.float32)
        amounts[sound] = _amounts(bins[sound].clip(0), wanted, dyes @ binning, to_rgb)
        tile[rows] *= np.exp(amounts @ -dyes)


def _amounts(
    bins: np.ndarray, wanted: np.ndarray, dyes: np.ndarray, to_rgb: np.ndarray
) -> np.ndarray:
    """The dye `(n, 3)` to add for each pixel to give this linear RGB, by Newton's method."""
    slopes = (to_rgb[:, :, None] * dyes.T[:, None]).reshape(-1, 9)
    amounts, damping = np.zeros_like(wanted), _DAMPING * np.eye(3, dtype=np.float32)
    for _ in range(_STEPS):
        spectra = bins * np.exp(amounts @ -dyes)
        light = spectra @ to_rgb
        # A faded colour can be outside sRGB, where a channel is negative and has no logarithm.
        lift = _DARKEST + 0.1 * light.mean(1, keepdims=True).clip(0) - light.clip(None, 0)
        slope = (spectra @ slopes).reshape(-1, 3, 3) / (light + lift)[..., None]
        pull = slope.mT @ np.log((light + lift) / (wanted + lift))[..., None]
        amounts += np.linalg.solve(slope.mT @ slope + damping, pull)[..., 0].clip(-2, 2)
    return amounts
