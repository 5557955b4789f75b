"""E_warp: how much a picture changes along its own motion (Lai et al., 2018).

They take the flow from FlowNet2. Here it is DIS, so the figures do not compare with published ones.
"""

import numpy as np

from oldfilm.imaging.colour import luma
from oldfilm.imaging.motion import flow, warp


def _squared(vectors: np.ndarray) -> np.ndarray:
    return np.einsum("...c,...c", vectors, vectors)


def visible(onward: np.ndarray, backward: np.ndarray) -> np.ndarray:
    """The pixels `(y, x)` of a frame that can be followed into the next, from the flow each way.

    These are the two tests that Lai et al. use, for occlusion and for a motion boundary. A pixel
    that leaves the picture is occluded too.
    """
    returning, speed = warp(backward, onward), _squared(onward)
    comes_back = _squared(onward + returning) <= 0.01 * (speed + _squared(returning)) + 0.5
    steps = (np.diff(onward, axis=axis, append=onward.take([-1], axis)) for axis in (0, 1))
    smooth = sum(map(_squared, steps)) <= 0.01 * speed + 0.002
    inside = warp(np.ones(speed.shape, np.float32), onward) > 0.999
    return comes_back & smooth & inside


def warping_error(
    frame: np.ndarray, following: np.ndarray, guide: np.ndarray, following_guide: np.ndarray
) -> float:
    """The mean squared difference of two frames where they show the same things. NaN if nowhere.

    All are float32 RGB `(y, x, 3)` in 0-1. The motion is that of the guides. The mean is over the
    channels too, as in the authors' code.
    """
    first, second = luma(guide), luma(following_guide)
    onward = flow(first, second)
    differences = (warp(following, onward) - frame)[visible(onward, flow(second, first))]
    return float(np.mean(np.square(differences), dtype=float)) if differences.size else np.nan
