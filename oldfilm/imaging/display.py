"""Log, linear and HDR scans as a screen should show them. Nothing archival passes through here."""

import numpy as np

from oldfilm.imaging.colour import GAMMA, thumbnail
from oldfilm.imaging.picture import Picture

_DENSITIES = ("printing-density", "logarithmic")
# The decades of light that the log curves of ITU-T H.273 span.
_DECADES = {"log100": 2.0, "log316": 2.5}
# Kodak's Cineon convention: 10-bit codes of 0.002 density, on a negative of gamma 0.6.
_BLACK, _WHITE, _CODES_A_DECADE = 95, 685, 300
_XYZ_TO_SRGB = np.array(
    [[3.2406, -1.5372, -0.4986], [-0.9689, 1.8758, 0.0415], [0.0557, -0.2040, 1.0570]], np.float32
)
_BT2020_TO_SRGB = np.array(
    [[1.6605, -0.5876, -0.0728], [-0.1246, 1.1329, -0.0083], [-0.0182, -0.1006, 1.1187]], np.float32
)
_HDR_WHITE = 203
"""In candelas a square metre (ITU-R BT.2408)."""
_KNEE = 0.6
"""Light above this is rolled off, so that highlights past white keep their detail."""


def is_display_ready(picture: Picture) -> bool:
    """Integer scans tagged linear count as ready: scanners and FFmpeg write that tag by default."""
    is_log = picture.transfer in (*_DENSITIES, *_DECADES)
    return not (picture.floating or picture.is_xyz or picture.is_hdr or is_log)


def for_display(rgb: np.ndarray, picture: Picture) -> np.ndarray:
    """Working RGB of any shape, as `colour.to_rgb` gives it, as float32 from 0 to 1 for a screen.

    Log, floating-point, HDR and X'Y'Z' scans get the sRGB curve, and others are only clipped. But
    for the last two, each sample is mapped on its own. NaN is shown as black.
    """
    values = np.nan_to_num(np.asarray(rgb, np.float32))
    if is_display_ready(picture):
        return values.clip(0, 1)
    if picture.is_xyz:
        light = (values.clip(0, 1) ** 2.6 * (52.37 / 48) @ _XYZ_TO_SRGB.T).clip(0, 1)
    elif picture.is_hdr:
        light = _hdr_light(values.clip(0, 1), picture.transfer) / _HDR_WHITE
        light = _rolled_off(light if picture.primaries == "bt709" else light @ _BT2020_TO_SRGB.T)
    elif picture.transfer in _DECADES:
        light = 10 ** (_DECADES[picture.transfer] * (values.clip(0, 1) - 1))
    elif picture.transfer in _DENSITIES:
        black = 10 ** ((_BLACK - _WHITE) / _CODES_A_DECADE)
        exposure = 10 ** ((1023 * values.clip(0, 1) - _WHITE) / _CODES_A_DECADE)
        light = _rolled_off((exposure - black) / (1 - black))
    else:
        light = _rolled_off(values.clip(0, 10) ** GAMMA)
    return np.where(light < 0.0031308, 12.92 * light, 1.055 * light ** (1 / 2.4) - 0.055)


def preview(frame: np.ndarray, picture: Picture, side: int) -> np.ndarray:
    """A native frame for a screen, no larger than `side`."""
    return for_display(thumbnail(frame, picture, side), picture)


def _hdr_light(rgb: np.ndarray, transfer: str) -> np.ndarray:
    """Candelas a square metre by ITU-R BT.2100: table 4 for PQ, and table 5 for HLG at 1,000."""
    if transfer == "smpte2084":
        root = rgb ** (32 / 2523)
        return 10_000 * ((root - 107 / 128).clip(0) / (2413 / 128 - 2392 / 128 * root)) ** (
            8192 / 1305
        )
    bright = (np.exp((rgb - 0.55991073) / 0.17883277) + 0.28466892) / 12
    scene = np.where(rgb <= 0.5, rgb**2 / 3, bright)
    return 1000 * scene * (scene @ np.array([[0.2627], [0.6780], [0.0593]], np.float32)) ** 0.2


def _rolled_off(light: np.ndarray) -> np.ndarray:
    excess = (light - _KNEE).clip(0)
    return light.clip(0, _KNEE) + (1 - _KNEE) * (excess / (excess + 1 - _KNEE))
