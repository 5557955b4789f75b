"""Optical flow between frames."""

import cv2
import numpy as np

FLOW_STRIDE = 4
"""Pixels of picture to each vector of a coarse flow field."""

_SMALLEST_SIDE = 32
"""DIS refuses, or reads out of bounds on, pictures that are only a few patches across."""


def flow(frame: np.ndarray, neighbour: np.ndarray, *, fine: bool = False) -> np.ndarray:
    """Where each pixel of `frame` is found in `neighbour`, by dense inverse search.

    Both are luma `(y, x)` in 0-1. The result is `(y, x, 2)`: x then y offsets, in pixels.
    `fine` smooths it variationally, at twice the cost.
    """
    height, width = frame.shape
    pad = 0, max(_SMALLEST_SIDE - height, 0), 0, max(_SMALLEST_SIDE - width, 0)
    first, second = (
        cv2.copyMakeBorder(cv2.convertScaleAbs(luma, alpha=255), *pad, cv2.BORDER_REPLICATE)
        for luma in (frame, neighbour)
    )
    preset = cv2.DISOPTICAL_FLOW_PRESET_FAST if fine else cv2.DISOPTICAL_FLOW_PRESET_ULTRAFAST
    search = cv2.DISOpticalFlow.create(preset)
    search.setFinestScale(1)
    return search.calc(first, second, None)[:height, :width]  # type: ignore[call-overload]


def coarse_flow(frame: np.ndarray, neighbour: np.ndarray) -> np.ndarray:
    """`flow`, averaged over blocks of `FLOW_STRIDE`. The offsets stay in full-size pixels."""
    size = frame.shape[1] // FLOW_STRIDE, frame.shape[0] // FLOW_STRIDE
    return cv2.resize(flow(frame, neighbour), size, interpolation=cv2.INTER_AREA)


def warp(image: np.ndarray, offsets: np.ndarray, *, extend: bool = False) -> np.ndarray:
    """Fetch `image` along a flow field. Outside it is 0, or with `extend` the nearest pixel."""
    flags = cv2.INTER_LINEAR | cv2.WARP_RELATIVE_MAP
    offsets = np.ascontiguousarray(offsets)
    return cv2.remap(image, offsets, None, flags, borderMode=cv2.BORDER_REPLICATE * extend)


def neighbours(index: int, length: int) -> tuple[int, int]:
    """The two frames that best show what lies under the dirt of frame `index`.

    One reference frame cannot tell whose dirt a difference is, so an end frame takes its second
    neighbour from two frames away.

    >>> neighbours(0, 9), neighbours(4, 9), neighbours(8, 9), neighbours(0, 1)
    ((2, 1), (3, 5), (7, 6), (0, 0))
    """
    last = length - 1
    before = index - 1 if index > 0 else min(2, last)
    after = index + 1 if index < last else max(last - 2, 0)
    if length == 2:
        before = after = 1 - index
    return before, after
