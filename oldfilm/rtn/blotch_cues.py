"""The blotch detector's inputs: a thumbnail, and how it differs from six frames around it.

The RTN compares a frame with its two neighbours, over a few dozen pixels. A mark that is larger, or
lasts longer, shows plainly in a thumbnail against frames further away.
"""

from collections.abc import Mapping

import cv2
import numpy as np

from oldfilm.imaging.colour import luma
from oldfilm.imaging.motion import camera_flow, flow, in_view, warp

REACH = 3
"""Reference frames on each side, and so the most frames that a mark can last."""

_THUMBNAIL_PIXELS = 15_000
_SORTING_NETWORK = [(a, a + 1) for turn in range(6) for a in range(turn % 2, 5, 2)]


def thumbnail_of(frame: np.ndarray) -> np.ndarray:
    """A frame as the detector sees it: at most half its size, and about 160 pixels across."""
    share = min((_THUMBNAIL_PIXELS / frame[..., 0].size) ** 0.5, 0.5)
    size = [max(round(side * share), 1) for side in frame.shape[1::-1]]
    return cv2.resize(frame, size, interpolation=cv2.INTER_AREA)


def references(index: int, length: int) -> list[int]:
    """The frames at -3 to 3 from `index`. Those beyond the shot are taken from its other side.

    >>> references(5, 20), references(1, 20), references(0, 3)
    ([2, 3, 4, 6, 7, 8], [6, 5, 0, 2, 3, 4], [2, 2, 2, 1, 2, 2])
    """
    last, chosen = length - 1, []
    furthest = last if index < last - index else 0
    for number in range(index - REACH, index + REACH + 1):
        if number != index:
            if number < 0:
                number = index + REACH - number
            elif number > last:
                number = index - REACH - (number - last)
            chosen.append(number if 0 <= number <= last else furthest)
    return chosen


def blotch_cues(thumbnails: Mapping[int, np.ndarray], index: int, length: int) -> np.ndarray:
    """Float32 `(channel, y, x)` for one of a shot's RGB thumbnails, given its `references`.

    Each reference is aligned twice. Dense flow explains what moves, but also follows a mark. The
    camera's motion alone cannot be misled.
    """
    frame, chosen = thumbnails[index], references(index, length)
    own = luma(frame)
    dense, rigid, seen, cameras = [], [], [], []
    for number in chosen:
        other = luma(thumbnails[number])
        field = flow(own, other, finest=int(abs(number - index) > 1))
        camera = camera_flow(field)
        seen.append(in_view(camera))
        dense.append(warp(other, field, extend=True) - own)
        rigid.append((warp(other, camera, extend=True) - own) * seen[-1])
        cameras.append(camera)
    # A mark can be in two of the four furthest frames, but not in both that are three away.
    first, last = (warp(thumbnails[chosen[k]], cameras[k], extend=True) for k in (0, -1))
    far = np.stack(cv2.split((first + last) / 2 - frame))
    hue = np.abs(far - far.mean(0)).sum(0)
    residuals = [*dense, *rigid, _middle(dense), _middle(rigid), hue]
    missing = max(REACH - index, 0), max(index + REACH + 1 - length, 0)
    return np.stack(
        [
            *np.arcsinh(12 * np.stack(residuals)),
            np.mean(seen[:REACH], 0, np.float32) - 1,
            np.mean(seen[REACH:], 0, np.float32) - 1,
            *(np.full_like(own, count / 2) for count in missing),
            4 * own - 2,
            6 * np.ptp(cv2.split(frame), axis=0),
            np.log(cv2.blur(np.abs(own - cv2.blur(own, (3, 3))), (3, 3)) + 1e-3) + 4.5,
            np.arcsinh(12 * np.min(np.abs(dense), 0)),
        ]
    )


def spikes(cues: np.ndarray) -> np.ndarray:
    """From the cues: how much brighter a frame is than both of its neighbours, or else darker.

    Only the camera's motion is allowed for, so all that moves fast shows.
    """
    residuals = np.sinh(cues[3 * REACH - 1 : 3 * REACH + 1]) / 12
    return -residuals.max(0).clip(max=0) - residuals.min(0).clip(0)


def contrast(cues: np.ndarray) -> np.ndarray:
    """From the cues: a frame's luma less the median of its references."""
    return np.sinh(cues[4 * REACH + 1]) / -12


def _middle(images: list[np.ndarray]) -> np.ndarray:
    """The median of six images. Comparing them whole is far faster than sorting each pixel's."""
    images = list(images)
    for a, b in _SORTING_NETWORK:
        images[a], images[b] = cv2.min(images[a], images[b]), cv2.max(images[a], images[b])
    return (images[2] + images[3]) / 2
