"""Spectra moved between sets of wavelengths, and rendered to sRGB."""

from functools import lru_cache
from typing import Literal

import numpy as np

from oldfilm.errors import OldfilmError

Lamp = Literal["d65", "xenon"]

_WIDEST_BAND = 60.0
"""In nm. A wider gap between two bands is a hole in the spectrum."""
_SEEN = 420.0, 680.0
"""The least that a rendering needs. Beyond a cube's ends, its last bands stand in."""
_XYZ_TO_SRGB = np.array(  # IEC 61966-2-1
    [[3.2406, -1.5372, -0.4986], [-0.9689, 1.8758, 0.0415], [0.0557, -0.2040, 1.0570]]
)


def resampling(wavelengths: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """The matrix `(band, target)` that bins to wider bands and interpolates to narrower ones."""
    order = np.argsort(wavelengths)
    bands, targets = np.asarray(wavelengths, float)[order], np.asarray(targets, float)
    if len(bands) < 2 or not (np.diff(bands) > 0).all():
        raise OldfilmError(
            "A cube needs two or more bands of distinct wavelengths: check its header."
        )
    edges = np.interp(np.arange(len(bands) + 1) - 0.5, np.arange(len(bands)), bands)
    edges[[0, -1]] += (bands[[0, -1]] - bands[[1, -2]]) / 2
    missing = ~covered(bands, targets)
    if missing.any():
        raise OldfilmError(
            f"The cube's bands ({bands[0]:g} to {bands[-1]:g} nm) do not cover "
            f"{missing.sum()} of the wavelengths needed ({targets.min():g} to {targets.max():g} nm)"
            ": use a capture that covers them, or a codebook built on the narrower range."
        )
    width = np.interp(targets, bands, np.diff(edges))
    if len(targets) > 1:
        width = np.maximum(width, np.abs(np.gradient(targets)))
    upper = np.minimum(edges[1:, None], targets + width / 2)
    overlap = (upper - np.maximum(edges[:-1, None], targets - width / 2)) / width
    overlap[overlap < 1e-3] = 0
    return (overlap / overlap.sum(0))[np.argsort(order)].astype(np.float32)


def covered(wavelengths: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Which of `targets` lie within a band of `wavelengths`."""
    bands = np.sort(wavelengths)
    low, high = 1.5 * bands[[0, -1]] - 0.5 * bands[[1, -2]]
    nearest = np.abs(targets[:, None] - bands).min(1)
    return (targets >= low) & (targets <= high) & (nearest <= _WIDEST_BAND / 2)


def resample(cube: np.ndarray, wavelengths: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """`cube` `(..., band)` at the wavelengths `targets`, as float32; itself if they are its own."""
    cube = np.asarray(cube, np.float32)
    if len(wavelengths) == len(targets) and np.allclose(wavelengths, targets, 0, 0.01):
        return cube
    return weigh(cube, resampling(wavelengths, targets))


def weigh(cube: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Weighted means of bands, `cube @ weights`, that leave out samples which are not finite.

    A mean with no sample left is NaN.
    """
    with np.errstate(invalid="ignore", over="ignore"):
        means = cube @ weights
        spoilt = ~np.isfinite(means[..., 0])
        if spoilt.any():
            known = np.isfinite(spectra := cube[spoilt])
            means[spoilt] = (
                np.where(known, spectra, 0) @ weights / (known @ weights) * weights.sum(0)
            )
    return means


def render(cube: np.ndarray, wavelengths: np.ndarray, lamp: Lamp = "d65") -> np.ndarray:
    """Reflectance `(..., band)` as float32 sRGB in 0-1. Pixels with no finite band are black.

    A perfect white has luminance 1 and keeps the lamp's own tint.
    """
    if lamp not in _LAMPS:
        raise OldfilmError(f"There is no lamp {lamp!r}: choose {' or '.join(_LAMPS)}.")
    if min(wavelengths) > _SEEN[0] or max(wavelengths) < _SEEN[1]:
        raise OldfilmError(
            f"A cube of {min(wavelengths):g} to {max(wavelengths):g} nm cannot be shown in colour: "
            f"use one that covers {_SEEN[0]:g} to {_SEEN[1]:g} nm."
        )
    weights = _to_xyz(tuple(np.asarray(wavelengths).tolist()), lamp)
    xyz = np.nan_to_num(weigh(np.asarray(cube, np.float32), weights), posinf=0)
    light = (xyz @ _XYZ_TO_SRGB.T.astype(np.float32)).clip(0, 1)
    return np.where(light > 0.0031308, 1.055 * light ** (1 / 2.4) - 0.055, 12.92 * light)


def to_light(wavelengths: np.ndarray, lamp: Lamp) -> np.ndarray:
    """The matrix `(band, 3)` from reflectance to linear sRGB."""
    return _to_xyz(tuple(wavelengths.tolist()), lamp) @ _XYZ_TO_SRGB.T.astype(np.float32)


@lru_cache(8)
def _to_xyz(wavelengths: tuple[float, ...], lamp: Lamp) -> np.ndarray:
    """The matrix `(band, 3)`, which every strip of a cube needs."""
    nm = np.arange(380.0, 781.0)
    x, y, z, power = (
        np.interp(nm, nm[::5], np.array(table.split(), float))
        for table in (*_OBSERVER, _LAMPS[lamp])
    )
    order = np.argsort(wavelengths)
    bands = np.asarray(wavelengths)[order]
    shares = np.array([np.interp(nm, bands, row) for row in np.eye(len(bands))])[np.argsort(order)]
    return (shares @ (np.column_stack([x, y, z]) * power[:, None]) / (y @ power)).astype(np.float32)


# The tables run from 380 to 780 nm by 5 nm.
# CIE 1931 2-degree standard observer (ISO/CIE 11664-1): x, y and z.
_OBSERVER = (
    """
    0.0014 0.0022 0.0042 0.0076 0.0143 0.0232 0.0435 0.0776 0.1344 0.2148 0.2839 0.3285 0.3483
    0.3481 0.3362 0.3187 0.2908 0.2511 0.1954 0.1421 0.0956 0.058 0.032 0.0147 0.0049 0.0024
    0.0093 0.0291 0.0633 0.1096 0.1655 0.2257 0.2904 0.3597 0.4334 0.5121 0.5945 0.6784 0.7621
    0.8425 0.9163 0.9786 1.0263 1.0567 1.0622 1.0456 1.0026 0.9384 0.8544 0.7514 0.6424 0.5419
    0.4479 0.3608 0.2835 0.2187 0.1649 0.1212 0.0874 0.0636 0.0468 0.0329 0.0227 0.0158 0.0114
    0.0081 0.0058 0.0041 0.0029 0.002 0.0014 0.001 0.0007 0.0005 0.0003 0.0002 0.0002 0.0001
    0.0001 0.0001 0
    """,
    """
    0 0.0001 0.0001 0.0002 0.0004 0.0006 0.0012 0.0022 0.004 0.0073 0.0116 0.0168 0.023 0.0298
    0.038 0.048 0.06 0.0739 0.091 0.1126 0.139 0.1693 0.208 0.2586 0.323 0.4073 0.503 0.6082
    0.71 0.7932 0.862 0.9149 0.954 0.9803 0.995 1 0.995 0.9786 0.952 0.9154 0.87 0.8163 0.757
    0.6949 0.631 0.5668 0.503 0.4412 0.381 0.321 0.265 0.217 0.175 0.1382 0.107 0.0816 0.061
    0.0446 0.032 0.0232 0.017 0.0119 0.0082 0.0057 0.0041 0.0029 0.0021 0.0015 0.001 0.0007
    0.0005 0.0004 0.0002 0.0002 0.0001 0.0001 0.0001 0 0 0 0
    """,
    """
    0.0065 0.0105 0.0201 0.0362 0.0679 0.1102 0.2074 0.3713 0.6456 1.0391 1.3856 1.623 1.7471
    1.7826 1.7721 1.7441 1.6692 1.5281 1.2876 1.0419 0.813 0.6162 0.4652 0.3533 0.272 0.2123
    0.1582 0.1117 0.0782 0.0573 0.0422 0.0298 0.0203 0.0134 0.0087 0.0057 0.0039 0.0027 0.0021
    0.0018 0.0017 0.0014 0.0011 0.001 0.0008 0.0006 0.0003 0.0002 0.0002 0.0001 0 0 0 0 0 0 0 0
    0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0
    """,
)
_LAMPS = {
    # CIE standard illuminant D65 (ISO/CIE 11664-2).
    "d65": """
    49.98 52.31 54.65 68.7 82.75 87.12 91.49 92.46 93.43 90.06 86.68 95.77 104.86 110.94 117.01
    117.41 117.81 116.34 114.86 115.39 115.92 112.37 108.81 109.08 109.35 108.58 107.8 106.3
    104.79 106.24 107.69 106.05 104.41 104.22 104.05 102.02 100 98.17 96.33 96.06 95.79 92.24
    88.69 89.35 90.01 89.8 89.6 88.65 87.7 85.49 83.29 83.49 83.7 81.86 80.03 80.12 80.21 81.25
    82.28 80.28 78.28 74 69.72 70.67 71.61 72.98 74.35 67.98 61.6 65.74 69.89 72.49 75.09 69.34
    63.59 55.01 46.42 56.61 66.81 65.09 63.38
    """,
    # A Kinoton 75P projector, averaged from colour-science's SDS_LIGHT_SOURCES (BSD-3-Clause).
    "xenon": """
    11.1 15.6 21.4 28.2 35.5 42.9 50 55.5 57.9 58.9 61.5 65.9 71.2 74.6 79.5 82.8 88.1 96.7 100
    91.9 86.5 86.3 84.6 84.4 80.9 79.2 78.1 77.6 77.3 76.8 76.7 76.3 76.1 75.8 75 74.4 74 73.8
    74.5 74.8 74.6 74.2 72.4 69.9 67.7 66.8 66.8 67.7 68 66.9 64.2 60.7 56.9 54.7 53.8 52.7 52.9
    52.8 49.4 41.3 31.2 21.7 13.5 7.9 4.8 3.2 2.3 1.9 1.4 1.3 1.2 1.1 1.1 1.1 1 1 1 1.3 1.4 1.4
    1.2
    """,
}
