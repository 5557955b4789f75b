"""Whether a codebook fits a frame or a shot, from its pixels' distances."""

import numpy as np

FAR = 1.0
"""Distances are scaled so that a pixel beyond this is unlike anything in the codebook."""
FARTHEST = 4.0
"""Distances stop here. Dead, saturated and NaN pixels have it."""
MOST_FAR = 0.4
"""The share of a frame or shot that may be far, for borders, titles and new colours."""
TRACE_SCALE = 50
"""An 8-bit trace holds the distance times this."""


def to_trace(distance: np.ndarray) -> np.ndarray:
    return np.rint(distance * TRACE_SCALE).astype(np.uint8)


def far_share(distance: np.ndarray) -> float:
    """The share of pixels that are far, from float distances or an 8-bit trace.

    That of a shot is the mean of its frames'.
    """
    return float(np.mean(distance > (FAR * TRACE_SCALE if distance.dtype == np.uint8 else FAR)))


def fits(distance: np.ndarray) -> bool:
    return far_share(distance) <= MOST_FAR
