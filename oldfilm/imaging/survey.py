"""Which of a shot's frames are ordinary pictures, and which are repeats or flashes."""

from collections.abc import Iterable

import cv2
import numpy as np
from scipy.ndimage import median_filter

from oldfilm.imaging.colour import shrink


def is_repeat(frame: np.ndarray, original: np.ndarray) -> bool:
    """Whether two lumas are one film frame, as in a video transfer, compression aside."""
    difference = cv2.absdiff(frame, original)
    return bool(difference.mean() < 0.0045 and cv2.blur(difference, (3, 3)).max() < 0.085)


def find_flashes(lumas: Iterable[np.ndarray]) -> np.ndarray:
    """Marks runs of up to three frames that are far brighter, darker or blanker than the rest."""
    thumbnails = (shrink(luma, 64) for luma in lumas)
    own = np.array([(max(t.mean(), 0), t.std()) for t in thumbnails])
    usual = median_filter(own, (7, 1), mode="mirror")
    level, contrast = np.log((own + 0.02) / (usual + 0.02)).T
    return (np.abs(level) > 0.45) | (contrast < -0.9)
