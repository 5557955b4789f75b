"""What a codebook keeps of one pair of frames."""

from dataclasses import dataclass

import numpy as np

from oldfilm.codebook.averaging import averaged, averaged_strips, blurred, scaled
from oldfilm.codebook.capture import Capture
from oldfilm.codebook.density import bin_centres, rgb_density, soundness
from oldfilm.codebook.registration import SIDE, landmarks, lay_over, register, rescaling, unmoved
from oldfilm.errors import OldfilmError
from oldfilm.imaging.colour import shrink
from oldfilm.imaging.spectra import resample

RGB_SIDE = 256
_CUBE_SIDE = 128
_SOFTNESS = 0.7
_FEWEST_PIXELS = 400
_ASSUMED_FLARE = 0.002
_MORE_CONTRAST, _MORE_CAST = 1.13, 1.28
"""Ratios of faded to good past which a difference is no accident of scanning or grading."""


@dataclass(frozen=True)
class Source:
    """Where a pair came from, and how well it registered."""

    good: str
    faded: str
    matrix: list[list[float]]
    """The affine map from x, y in the faded frame to x, y in the good one."""
    error: float
    """RMS distance between matched landmarks, in the good frame's pixels."""
    matches: int
    used: float
    """The share of the faded frame that is neither masked nor outside the good one."""


@dataclass(frozen=True)
class Pair:
    """Both frames in register, and averaged until grain, which they do not share, is gone."""

    source: Source
    good: np.ndarray  # y, x, channel: RGB density or binned reflectance; NaN where masked
    faded: np.ndarray
    overlay: np.ndarray  # y, x, 3: uint8

    @property
    def usable(self) -> np.ndarray:
        return np.isfinite(self.good + self.faded).all(-1)

    def soften(self, density: np.ndarray) -> np.ndarray:
        """Blurs either frame's density alike, or a fit would learn that one is the sharper."""
        usable, sigma = self.usable[..., None], _SOFTNESS / max(density.shape[:2])
        return blurred(np.where(usable, density, 0), sigma) / blurred(usable, sigma).clip(1e-6)


def study(
    good: Capture, faded: Capture, mask: np.ndarray | None, wavelengths: np.ndarray | None
) -> tuple[Pair, np.ndarray]:
    """The registered pair, and which pixels `(y, x)` of the faded frame may become codewords."""
    frame = faded.pixels.shape[:2]
    if mask is not None and mask.shape != frame:
        raise OldfilmError(
            f"The mask's shape is {mask.shape}, and that of {faded.name} is {frame}: "
            "draw the mask on the faded frame."
        )
    good_rgb, good_density = _reduced(good, wavelengths)
    faded_rgb, faded_density = _reduced(faded, wavelengths)
    registration = register(landmarks(good_rgb), landmarks(faded_rgb))
    if registration is None:
        raise OldfilmError(
            f"{faded.name} does not register with {good.name}: "
            "give two frames of the same picture, with some detail in it."
        )
    matrix, reduced = registration.matrix, faded_rgb.shape
    preview = shrink(faded_rgb, RGB_SIDE)
    laid = lay_over(good_rgb, matrix, reduced, preview.shape)
    keep = unmoved(laid, preview)
    if mask is not None:
        keep &= shrink((mask != 0).astype(np.float32), RGB_SIDE) == 0
    side = RGB_SIDE if wavelengths is None else _CUBE_SIDE
    small = averaged(faded_density, scaled(frame, min(side / max(frame), 1)))
    over = lay_over(good_density, matrix, reduced, small.shape)
    if wavelengths is not None:
        small, over = (np.exp(-density) + _ASSUMED_FLARE for density in (small, over))
    over[averaged(keep, small.shape) < 0.99] = np.nan
    enlarge = rescaling(good_rgb.shape, good.pixels.shape)
    whole = (enlarge @ np.vstack([matrix, [0, 0, 1]]) @ rescaling(frame, reduced))[:2].tolist()
    error = float(registration.error * enlarge[0, 0])
    source = Source(good.name, faded.name, whole, error, registration.matches, float(keep.mean()))
    pair = Pair(source, over, small, _overlay(laid, preview, keep))
    if pair.usable.sum() < _FEWEST_PIXELS:
        raise OldfilmError(
            f"Too little of {faded.name} matches {good.name} after masking: "
            "choose frames that are closer in time, or mask less."
        )
    if good.encoding == faded.encoding and _are_swapped(laid[keep], preview[keep]):
        raise OldfilmError(
            f"{good.name}, given as the good frame, is more faded than {faded.name}: "
            "swap the two, or choose a better good frame."
        )
    return pair, averaged(keep, frame) > 0.99


def _are_swapped(good: np.ndarray, faded: np.ndarray) -> bool:
    """Whether matching RGB pixels `(n, 3)` show that the faded frame is the better kept.

    Fading takes dye away, which lowers contrast and tints the shadows. A faded frame may have had
    its contrast raised when it was scanned, so one with more of a tint is believed.
    """
    both = rgb_density(np.stack([good, faded]))
    both = both[:, np.isfinite(both).all((0, 2))]
    fifths = np.array_split(both[:, both.mean((0, 2)).argsort()], 5, axis=1)
    lights, shadows = fifths[0].mean(1), fifths[-1].mean(1).clip(0.05)
    contrast = np.exp(np.log((shadows - lights).clip(0.05)).mean(1))
    cast = shadows.max(1) / shadows.min(1)
    return contrast[1] > _MORE_CONTRAST * contrast[0] and cast[1] < _MORE_CAST * cast[0]


def _reduced(capture: Capture, wavelengths: np.ndarray | None) -> list[np.ndarray]:
    """A frame's picture and density within `SIDE`, so that memory does not follow its size.

    Density is averaged, because over an edge that still gives a mixture of the same dyes.
    """

    def density(strip: np.ndarray) -> np.ndarray:
        if wavelengths is None or capture.wavelengths is None:
            return rgb_density(strip)
        bins = resample(strip, capture.wavelengths, bin_centres(wavelengths))
        bins = np.where(soundness(bins, -1)[..., None], bins, np.nan)
        return -np.log((bins - _ASSUMED_FLARE).clip(_ASSUMED_FLARE / 4))

    frame = capture.pixels.shape[:2]
    strips = (np.dstack([capture.shown(x), density(x)]) for _, x in capture.strips())
    return np.dsplit(
        averaged_strips(strips, frame[0], scaled(frame, min(SIDE / max(frame), 1))), [3]
    )


def _overlay(good: np.ndarray, faded: np.ndarray, keep: np.ndarray) -> np.ndarray:
    """A chequerboard of the two frames, beside the faded frame with what is left out in blue."""
    rows, columns = np.indices(keep.shape) // 24
    chequers = np.where(((rows + columns) % 2 == 0)[..., None] & np.isfinite(good), good, faded)
    masked = np.where(keep[..., None], faded, 0.35 * faded + [0, 0.15, 0.65])
    return np.rint(255 * np.nan_to_num(np.hstack([chequers, masked])).clip(0, 1)).astype(np.uint8)
