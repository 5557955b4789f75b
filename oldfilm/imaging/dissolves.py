"""Find dissolves: places where a frame is the mean of two unrelated pictures on either side."""

from collections import deque
from typing import NamedTuple

import cv2
import numpy as np

from oldfilm.imaging.likeness import FAINTEST, Detail, aligned_with, correlate, new_flow

# How far from the middle the two pictures are taken, for dissolves of 4 to about 60 frames.
HALF_LENGTHS = (3, 5, 8, 12, 18, 26)
# The bands of contrast, in thumbnail pixels.
BAND_SIGMAS = (0.7, 1.5, 3, 8)
# The mean of two unrelated pictures has this share of their contrast in every band. Blur and haze
# take more from some bands than from others.
MIXED_CONTRAST = 0.7
# The evidence must pass zero. Its weights are a logistic fit to simulated dissolves of moving
# footage, against fast motion, focus pulls, changes of exposure and cuts.
BIAS, SHARED, ALIKE, UNEVEN, UNSTEADY = 2.2, 16.5, 17.0, 20.5, 6.0
# The middle is seldom more like both pictures than this, which spares most frames the flow.
MOST_SHARED = 0.5


class _Frame(NamedTuple):
    detail: Detail
    contrast: np.ndarray
    """In each band."""
    mean: float
    coarse: np.ndarray


class DissolveFinder:
    """Takes a reel's thumbnails in order, and keeps only the last few seconds of them."""

    def __init__(self) -> None:
        self._recent: deque[_Frame] = deque(maxlen=2 * max(HALF_LENGTHS) + 1)
        self._flow, self._count = new_flow(), 0
        self._candidates: list[tuple[float, int, int]] = []

    def add(self, thumbnail: np.ndarray, detail: Detail) -> None:
        blurred = np.array(
            [cv2.GaussianBlur(thumbnail, (2 * round(2.5 * s) + 1,) * 2, s) for s in BAND_SIGMAS]
        )
        contrast = np.abs(np.diff(blurred, axis=0)).mean(axis=(1, 2)) + FAINTEST
        coarse = cv2.resize(thumbnail, None, fx=0.25, fy=0.25, interpolation=cv2.INTER_AREA)
        frame = _Frame(detail, contrast, max(float(thumbnail.mean()), FAINTEST), coarse.ravel())
        self._recent.appendleft(frame)
        for half in HALF_LENGTHS:
            if 2 * half <= self._count and self._count % (half // 3) == 0:
                evidence = self._evidence(self._recent[2 * half], self._recent[half], frame)
                if evidence > 0:
                    self._candidates.append((evidence, self._count - half, half))
        self._count += 1

    def found(self) -> list[range]:
        """Frames around each dissolve's middle."""
        taken, found = np.zeros(self._count, bool), []
        for _, middle, half in sorted(self._candidates, reverse=True):
            # A lesser view of the same dissolve extends it, and so joins up a long one.
            if not taken[middle - half // 2 : middle + half // 2 + 1].any():
                found.append(range(middle - half, middle + half + 1))
            taken[middle - half // 2 - 1 : middle + half // 2 + 2] = True
        return found

    def _evidence(self, before: _Frame, middle: _Frame, after: _Frame) -> float:
        # Contrast is taken against brightness, which leaves flicker and fades out of it.
        around = (before.contrast + after.contrast) / (before.mean + after.mean)
        kept = middle.contrast / middle.mean / around
        uneven = max(kept.max() - MIXED_CONTRAST, 0) + max(MIXED_CONTRAST - kept.min(), 0)
        if (evidence := BIAS - UNEVEN * uneven) < -SHARED * MOST_SHARED / 2:
            return evidence
        evidence -= ALIKE * correlate(before.detail.spectrum, after.detail.spectrum).max()
        # The two pictures' weights in the middle one should add up to all of it.
        sides = np.column_stack([before.coarse, after.coarse, np.ones_like(middle.coarse)])
        whole = np.linalg.lstsq(sides, middle.coarse)[0][:2].sum()
        whole *= (before.mean + after.mean) / (2 * middle.mean)
        evidence -= UNSTEADY * min(abs(whole - 1), 1)
        if evidence < -SHARED * MOST_SHARED:
            return evidence
        # In a moving shot the middle is like both sides too, but then they are like each other.
        first, last = (aligned_with(middle.detail, f.detail, self._flow) for f in (before, after))
        shared = min(np.vdot(first, middle.detail.values), np.vdot(last, middle.detail.values))
        shared -= np.vdot(first, last)
        return float(evidence + SHARED * shared)
