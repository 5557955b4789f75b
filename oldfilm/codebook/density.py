"""Dyes add in density, so every estimate of fading is made there. Logarithms are natural."""

import numpy as np

_BIN, _FEWEST_BINS = 16.0, 8
_GAMMA = 2.2
_COLOURLESS = 0.004
_BLACK = 0.004
"""Light added before the logarithm, so that noise in the shadows is not taken for dye."""
_LOG_LEVELS = 95 / 1023, 685 / 1023
"""Cineon's black and white, as code values in 0-1."""
_LOG_DECADES = 1023 / 300
_UNFADED, _FADED = 0.02, 0.04
"""RMS density lost. Below the first nothing is changed; above the second, all is put back."""


def rgb_density(rgb: np.ndarray) -> np.ndarray:
    """Density of display RGB: about 0 at white and 5.5 at black."""
    return -np.log(rgb.clip(0, 2) ** _GAMMA + _BLACK)


def density_rgb(density: np.ndarray) -> np.ndarray:
    """The inverse of `rgb_density`."""
    return (np.exp(-density.clip(-2, None)) - _BLACK).clip(0) ** (1 / _GAMMA)


def lightness(density: np.ndarray) -> np.ndarray:
    """How bright a density looks, from 0 to 1, and so how much an error there would show."""
    return np.exp(density / -_GAMMA)


def colourless(frame: np.ndarray) -> bool:
    """Faded colour film is never exactly grey, as digital leader, titles and flashes are."""
    step = max(frame.shape[1] // 256, 1)
    return bool(np.mean(np.ptp(np.nan_to_num(frame[::step, ::step]), -1) > _COLOURLESS) < 0.005)


def share_restored(strength: np.ndarray) -> np.ndarray:
    """How much to put back of a loss of this RMS density. A slight one may be no fading at all."""
    return ((strength - _UNFADED) / (_FADED - _UNFADED)).clip(0, 1)


def log_levels(codes: np.ndarray) -> np.ndarray:
    """A log scan's black and white. Scanners do not all keep a print between Cineon's."""
    darkest, lightest = np.quantile(codes, [0.001, 0.999])
    return np.array([min(darkest, _LOG_LEVELS[0]), max(lightest, _LOG_LEVELS[1])], np.float32)


def log_rgb(codes: np.ndarray, levels: np.ndarray) -> np.ndarray:
    """Display RGB from log code values in 0-1, whose black and white are `levels`."""
    light, black = (10 ** (_LOG_DECADES * (x - levels[1])) for x in (codes.clip(0, 1), levels[0]))
    return ((light - black) / (1 - black)).clip(0) ** (1 / _GAMMA)


def rgb_log(rgb: np.ndarray, levels: np.ndarray) -> np.ndarray:
    """The inverse of `log_rgb`."""
    black = 10 ** (_LOG_DECADES * (levels[0] - levels[1]))
    return levels[1] + np.log10(black + (1 - black) * rgb**_GAMMA) / _LOG_DECADES


def bin_centres(wavelengths: np.ndarray) -> np.ndarray:
    """Wavelengths of the few wide bins in which a cube is judged. Dyes have no finer features."""
    low, high = wavelengths.min(), wavelengths.max()
    count = max(round((high - low) / _BIN), _FEWEST_BINS)
    if len(wavelengths) <= count:
        return wavelengths
    return low + (high - low) * (np.arange(count) + 0.5) / count


def soundness(bins: np.ndarray, axis: int) -> np.ndarray:
    """False for pixels that are NaN, too bright for film, or flat like a dead or full sensor."""
    highest = bins.max(axis)
    with np.errstate(invalid="ignore"):
        return (highest < 1.5) & (highest - bins.min(axis) > 1e-5)
