"""Find the hard cuts in a reel of damaged film.

Each frame is reduced to its fine detail and correlated with the few frames before it. A cut is a
place that no pair of frames bridges, or bridges far worse than the places around it.
"""

from collections import deque
from collections.abc import Iterable
from itertools import pairwise

import cv2
import numpy as np
from scipy import ndimage

THUMBNAIL = (96, 72)
LONGEST_FLASH = 3
REACH = LONGEST_FLASH + 1
DETAIL_SIGMAS = (0.7, 1.5)
CONTRAST_SIGMA = 2.0
FAINTEST_DETAIL = 1e-4
UNRELATED = 0.17
DIP = 0.65
FLAT = 0.2
FADE_FRAMES = 24
BURNT = 0.25
FAINT_MATCH = 0.25


def find_shots(frames: Iterable[np.ndarray]) -> list[range]:
    """Split a reel at its hard cuts, into half-open ranges that cover every frame once."""
    likeness, washed = _measure(frames)
    if not len(washed):
        return []
    places, strengths = _strengths(likeness, washed)
    cuts = _without_scraps(places, strengths, washed)
    return [range(start, stop) for start, stop in pairwise([0, *cuts, len(washed)])]


def _measure(frames: Iterable[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    recent: deque[np.ndarray] = deque(maxlen=REACH)
    rows = []
    for frame in frames:
        thumbnail = cv2.resize(frame, THUMBNAIL, interpolation=cv2.INTER_AREA)
        spectrum = cv2.dft(_detail(thumbnail))
        row = np.zeros(REACH + 2, np.float32)
        row[: len(recent)] = [_likeness(spectrum, earlier) for earlier in recent]
        low, high, upper, top = np.quantile(thumbnail, [0.1, 0.9, 1 - BURNT, 0.98])
        row[REACH:] = high - low, top - upper < 0.01
        rows.append(row)
        recent.appendleft(spectrum)
    table = np.reshape(rows, (-1, REACH + 2))
    contrast, burnt = table[:, REACH:].T
    flat = contrast <= FLAT * ndimage.maximum_filter1d(contrast, 2 * FADE_FRAMES + 1)
    return table[:, :REACH], flat | (burnt > 0)


def _detail(thumbnail: np.ndarray) -> np.ndarray:
    fine, coarse = (cv2.GaussianBlur(thumbnail, (0, 0), sigma) for sigma in DETAIL_SIGMAS)
    detail = fine - coarse
    energy = cv2.GaussianBlur(detail**2, (0, 0), CONTRAST_SIGMA)
    detail /= np.sqrt(energy + np.median(energy) + FAINTEST_DETAIL**2)
    detail -= detail.mean(axis=0)
    detail -= detail.mean(axis=1, keepdims=True)
    return detail / max(float(np.linalg.norm(detail)), 1.0)


def _likeness(first: np.ndarray, second: np.ndarray) -> float:
    product = cv2.mulSpectrums(first, second, 0, conjB=True)
    return float(cv2.idft(product, flags=cv2.DFT_SCALE | cv2.DFT_REAL_OUTPUT).max())


def _strengths(likeness: np.ndarray, washed: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    count = len(likeness)
    padded = np.pad(likeness, ((0, REACH), (0, 0)))
    best = likeness.max(axis=1)
    bridge = np.zeros(count)
    for gap in range(1, REACH + 1):
        best = np.maximum(best, padded[gap : gap + count, gap - 1])
        for ahead in range(gap):
            bridge = np.maximum(bridge, padded[ahead : ahead + count, gap - 1])
    pictures = np.flatnonzero(~washed | (best > FAINT_MATCH))
    before, after = pictures[:-1], pictures[1:]
    links = np.array([bridge[a + 1 : b + 1].min() for a, b in pairwise(pictures)])
    strengths = np.zeros(len(links))
    for i, (a, b) in enumerate(pairwise(pictures)):
        gap = min(b - a, REACH)
        around = [*links[max(i - 3, 0) : i], *links[i + 1 : i + 4]]
        usual = min(*around, likeness[a, gap - 1], padded[b + gap, gap - 1])
        strengths[i] = max(UNRELATED, DIP * usual) / max(links[i], 0.01)
    return (before + after + 1) // 2, strengths


def _without_scraps(places: np.ndarray, strengths: np.ndarray, washed: np.ndarray) -> list[int]:
    cuts = [(0, np.inf)]
    found = strengths > 1
    for place, strength in [
        *zip(places[found], strengths[found], strict=True),
        (len(washed), np.inf),
    ]:
        start, start_strength = cuts[-1]
        if place - start > LONGEST_FLASH or not washed[start:place].all():
            cuts.append((int(place), strength))
        elif strength > start_strength:
            cuts[-1] = (int(place), strength)
    return [place for place, _ in cuts if 0 < place < len(washed)]
