"""Optical flow between frames."""

from functools import lru_cache

import cv2
import numpy as np

FLOW_STRIDE = 4
"""Pixels of picture to each vector of a coarse flow field."""

_SMALLEST_SIDE = 32
"""DIS refuses, or reads out of bounds on, pictures that are only a few patches across."""


def flow(
    frame: np.ndarray, neighbour: np.ndarray, *, fine: bool = False, finest: int = 1
) -> np.ndarray:
    """Where each pixel of `frame` is found in `neighbour`, by dense inverse search.

    Both are luma `(y, x)` in 0-1. The result is `(y, x, 2)`: x then y offsets, in pixels.
    `fine` smooths it variationally, at twice the cost. It is measured after `finest` halvings.
    """
    height, width = frame.shape
    pad = 0, max(_SMALLEST_SIDE - height, 0), 0, max(_SMALLEST_SIDE - width, 0)
    first, second = (
        cv2.copyMakeBorder(cv2.convertScaleAbs(luma, alpha=255), *pad, cv2.BORDER_REPLICATE)
        for luma in (frame, neighbour)
    )
    preset = cv2.DISOPTICAL_FLOW_PRESET_FAST if fine else cv2.DISOPTICAL_FLOW_PRESET_ULTRAFAST
    search = cv2.DISOpticalFlow.create(preset)
    search.setFinestScale(finest)
    return search.calc(first, second, None)[:height, :width]


def coarse_flow(frame: np.ndarray, neighbour: np.ndarray) -> np.ndarray:
    """`flow`, averaged over blocks of `FLOW_STRIDE`. The offsets stay in full-size pixels."""
    size = frame.shape[1] // FLOW_STRIDE, frame.shape[0] // FLOW_STRIDE
    return cv2.resize(flow(frame, neighbour), size, interpolation=cv2.INTER_AREA)


@lru_cache(4)
def _places(height: int, width: int) -> np.ndarray:
    return np.dstack(np.meshgrid(np.arange(width, dtype="f4"), np.arange(height, dtype="f4")))


def camera_flow(field: np.ndarray, known: np.ndarray | None = None) -> np.ndarray:
    """The affine part of a flow field: that which most of it, or of its `known` part, follows."""
    places, step = _places(*field.shape[:2]), max(min(field.shape[:2]) // 12, 1)
    grid = np.s_[step // 2 :: step, step // 2 :: step]
    chosen = np.ones(field[grid].shape[:2], bool) if known is None else known[grid]
    start, offsets = places[grid][chosen], field[grid][chosen]
    motion = None
    if len(start) > 8:
        motion = cv2.estimateAffine2D(start, start + offsets, None, cv2.RANSAC, 0.7, 200)[0]
    return np.zeros_like(field) if motion is None else cv2.transform(places, motion) - places


def in_view(field: np.ndarray) -> np.ndarray:
    """1 where a flow field points inside the other frame, and 0 where it points outside."""
    return warp(np.ones(field.shape[:2], np.float32), field)


def warp(
    image: np.ndarray, offsets: np.ndarray, *, extend: bool = False, cubic: bool = False
) -> np.ndarray:
    """Fetch `image` along a flow field. Outside it is 0, or with `extend` the nearest pixel."""
    flags = (cv2.INTER_CUBIC if cubic else cv2.INTER_LINEAR) | cv2.WARP_RELATIVE_MAP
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
