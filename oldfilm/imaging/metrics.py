"""How far a colour picture is from its reference. Pictures are sRGB `(..., 3)` in 0-1.

Equation numbers are those of the paper on unfading by vector quantization.
"""

import cv2
import numpy as np
from skimage.color import deltaE_ciede2000, rgb2lab
from skimage.metrics import structural_similarity

SSIM_WINDOW = 11


def delta_e(picture: np.ndarray, reference: np.ndarray) -> np.ndarray:
    """Equation 5: Euclidean distance in 0-255 RGB, no CIE difference. Its mean is dE (eq. 6)."""
    return 255 * np.linalg.norm(picture - reference, axis=-1)


def ciede2000(picture: np.ndarray, reference: np.ndarray) -> np.ndarray:
    """The CIEDE2000 difference of each pixel."""
    return deltaE_ciede2000(rgb2lab(reference), rgb2lab(picture))


def psnr(picture: np.ndarray, reference: np.ndarray) -> float:
    """Equation 7, in dB, with a peak of 1. Infinite for equal pictures."""
    error = np.mean(np.square(picture - reference), dtype=float)
    return float(-10 * np.log10(error)) if error else float("inf")


def ssim(picture: np.ndarray, reference: np.ndarray) -> float:
    """Wang et al. (2004) with their Gaussian window, over red, green and blue. NaN if too small."""
    if min(picture.shape[:2]) < SSIM_WINDOW:
        return float("nan")
    window = {"gaussian_weights": True, "sigma": 1.5, "use_sample_covariance": False}
    return float(structural_similarity(picture, reference, data_range=1, channel_axis=-1, **window))


def frechet_distance(first: np.ndarray, second: np.ndarray) -> float:
    """Heusel et al. (2017), between Gaussians fitted to two sets of features `(sample, feature)`.

    Where the covariances are A'A and B'B, the trace of the root of their product is the sum of the
    singular values of AB'. That is exact, and quick, with fewer samples than features.
    """
    sets = [np.asarray(features, float) for features in (first, second)]
    a, b = (np.linalg.qr((x - x.mean(0)) / np.sqrt(len(x) - 1), mode="r") for x in sets)
    shift = sets[0].mean(0) - sets[1].mean(0)
    spread = np.vdot(a, a) + np.vdot(b, b) - 2 * np.linalg.svdvals(np.inner(a, b)).sum()
    return max(float(shift @ shift + spread), 0.0)


def colour_map(differences: np.ndarray, top: float = 60) -> np.ndarray:
    """Differences `(y, x)` as 8-bit RGB, from blue at 0 to red at `top`, as in figure 5."""
    levels = np.rint(255 * np.nan_to_num(differences / top, nan=1).clip(0, 1)).astype(np.uint8)
    return cv2.cvtColor(cv2.applyColorMap(levels, cv2.COLORMAP_JET), cv2.COLOR_BGR2RGB)


def histograms(picture: np.ndarray) -> np.ndarray:
    """The share of pixels at each 8-bit level of red, green and blue: `(3, 256)`."""
    levels = np.rint(255 * picture.clip(0, 1)).astype(np.uint8).reshape(-1, 3)
    return np.stack([np.bincount(channel, minlength=256) for channel in levels.T]) / len(levels)


def histogram_chart(pictures: dict[str, np.ndarray]) -> np.ndarray:
    """Figure 3c as 8-bit RGB: a panel for each channel, and in it a line for each named picture."""
    inks = (213, 94, 0), (0, 114, 178), (0, 0, 0), (0, 158, 115)
    shares = np.stack([histograms(picture) for picture in pictures.values()], axis=1)
    panels = np.full((3, 180, 532, 3), 255, np.uint8)
    font = cv2.FONT_HERSHEY_SIMPLEX
    for panel, channel, curves in zip(panels, ("red", "green", "blue"), shares, strict=True):
        # Clipped black and white would dwarf the rest.
        heights = (curves / max(curves[:, 1:-1].max(), 1e-9)).clip(0, 1)
        cv2.putText(panel, f"{channel}, 0-255", (10, 16), font, 0.45, (90, 90, 90), 1, cv2.LINE_AA)
        for n, (name, height) in enumerate(zip(pictures, heights, strict=True)):
            ink = inks[n % len(inks)]
            line = np.column_stack([10 + 2 * np.arange(256), 172 - 145 * height]).astype(np.int32)
            cv2.polylines(panel, [line], False, ink, 1, cv2.LINE_AA)
            cv2.putText(panel, name, (140 + 100 * n, 16), font, 0.45, ink, 1, cv2.LINE_AA)
    return np.concatenate(panels)
