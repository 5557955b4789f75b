"""Finds frames that a good reel and a faded reel share."""

from collections.abc import Sequence

import cv2
import numpy as np

from oldfilm.codebook.registration import landmarks, lay_over, register, rescaling
from oldfilm.errors import OldfilmError
from oldfilm.imaging.colour import luma, shrink

_THUMBNAIL = 72, 96
_SCOUTS = 40
_ALIKE = 0.5


def match_frames(
    good: Sequence[np.ndarray], faded: Sequence[np.ndarray], count: int = 6
) -> list[tuple[int, int]]:
    """Up to `count` pairs (good frame, faded frame) of numbers, spread over the faded reel.

    Frames are RGB in 0-1. No order is assumed, so either reel may lack footage, and they may be
    cropped differently. The good reel is read once, and memory does not grow with either.
    """
    if not len(good) or not len(faded):
        raise OldfilmError("A reel has no frames: give two reels that share some footage.")
    numbers = _spread(len(faded), 4 * count)
    framings = _framings(good, faded)
    probes = np.array([[_detail(faded[n], matrix) for matrix in framings] for n in numbers])
    best, partners = np.zeros(len(numbers)), np.zeros(len(numbers), int)
    for number in range(len(good)):
        likeness = (probes @ _detail(good[number])).max(1)
        partners[likeness > best] = number
        best = np.maximum(best, likeness)
    # A frame whose twin is missing still resembles its neighbours, but less than twins do.
    found = np.flatnonzero(best > max(_ALIKE, 0.9 * np.quantile(best, 0.9)))
    pairs = []
    for stretch in np.array_split(found, count):
        for probe in stretch[np.argsort(-best[stretch])]:
            partner, number = int(partners[probe]), numbers[probe]
            if register(landmarks(good[partner]), landmarks(faded[number])):
                pairs.append((partner, number))
                break
    if not pairs:
        raise OldfilmError(
            "No frame of the faded reel was found in the good reel: "
            "give reels of the same film, or a pair of single frames."
        )
    return pairs


def _spread(length: int, count: int) -> list[int]:
    return np.unique((np.arange(count) + 0.5) * length // count).astype(int).tolist()


def _framings(good: Sequence[np.ndarray], faded: Sequence[np.ndarray]) -> list[np.ndarray]:
    """Likely maps from a good thumbnail to a faded frame: a plain resize, and what SIFT finds."""
    scouts = [
        [landmarks(reel[n], 400, 300) for n in _spread(len(reel), _SCOUTS)]
        for reel in (good, faded)
    ]
    descriptors = np.concatenate([scout.descriptors for scout in scouts[0]])
    owners = np.repeat(np.arange(len(scouts[0])), [len(scout.places) for scout in scouts[0]])
    found = []
    for scout in scouts[1] if len(owners) else []:
        nearest = (scout.descriptors @ descriptors.T).argmax(1)  # SIFT's are of one length.
        partner = scouts[0][np.bincount(owners[nearest], minlength=1).argmax()]
        if registration := register(scout, partner):
            found.append(registration)
    found.sort(key=lambda registration: -registration.matches)
    matrices = [registration.matrix for registration in found[:4]]
    if found:  # The camera's moves between scouts average out.
        matrices.append(np.median([registration.matrix for registration in found], axis=0))
    to_good = rescaling(_THUMBNAIL, good[0].shape)
    return [rescaling(_THUMBNAIL, faded[0].shape)[:2], *(matrix @ to_good for matrix in matrices)]


def _detail(frame: np.ndarray, matrix: np.ndarray | None = None) -> np.ndarray:
    """A unit vector of the frame's fine detail, which fading leaves in place."""
    grey = luma(np.nan_to_num(frame))
    if matrix is None:
        grey = cv2.resize(shrink(grey, 400), _THUMBNAIL[::-1], interpolation=cv2.INTER_AREA)
    else:
        grey = lay_over(grey, matrix, _THUMBNAIL, _THUMBNAIL)
    detail = np.nan_to_num(grey - cv2.GaussianBlur(grey, (7, 7), 1.5))
    detail /= np.sqrt(cv2.GaussianBlur(detail**2, (0, 0), 3) + 1e-5)
    return detail.ravel() / (np.linalg.norm(detail) + 1e-6)
