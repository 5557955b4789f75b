"""Overscan that stops short of the perforations: neighbouring pictures, or a sound track."""

from itertools import product

import cv2
import numpy as np

from oldfilm.imaging.overscan.aperture import Aperture
from oldfilm.imaging.overscan.lines import blank_rows, edge_strength, peaks

_REACH = 0.27
"""How far from the frame's edge the picture can start, as a share of the frame."""
_CLEAR = 0.4
"""The least strength of an edge that has no perforations to vouch for it."""


def find_unperforated(greys: np.ndarray) -> tuple[np.ndarray, Aperture] | None:
    """One of the frames `(frame, y, x)`, whose film runs from top to bottom, and its picture."""
    count, rows, columns = greys.shape
    # The film may weave, and nothing has registered it yet, so each frame is taken alone.
    middles = greys[:, None, :, columns // 5 : -(columns // 5)]
    found = sorted((at, n) for n, middle in enumerate(middles) if (at := _frame_lines(middle)))
    lines, chosen = None, int(greys[:, ::4, ::4].std((1, 2)).argmax())
    if len(found) >= min(count, 2):
        lines, chosen = found[len(found) // 2]
    top, bottom = lines or (0, rows)
    halves = greys, greys[..., ::-1]
    if not (lines or any(_has_track(half[..., : int(_REACH * columns)]) for half in halves)):
        return None
    left, right = margins = [_margin(half[chosen].T[None], slice(top, bottom)) for half in halves]
    if not (lines or any(_has_track(h[..., :m]) for h, m in zip(halves, margins, strict=True))):
        return None
    sides = np.array([left or -np.inf, top or -np.inf, columns - right, bottom])
    return greys[chosen], Aperture(sides, np.sign([left, top, right, rows - bottom]))


def _margin(greys: np.ndarray, picture: slice) -> int:
    """The innermost edge that has a blank line of very dark or very clear film above it."""
    strength = edge_strength(greys[..., picture], scratches=False)
    edges = [row for row in peaks(strength, 3, _REACH * len(strength)) if strength[row] > _CLEAR]
    for row in edges[::-1]:
        line = greys[:, row - 3 : row - 2]
        if blank_rows(line)[0] and abs(np.median(line) - 0.5) > 0.3:
            return int(row)
    return 0


def _frame_lines(greys: np.ndarray) -> tuple[int, int] | None:
    """The picture's top and bottom, if what lies beyond each repeats the picture's other end."""
    rows = greys.shape[1]
    # A title's letters and rules repeat too, but it has no middle tones.
    if (abs(greys[:, ::4, ::4] - 0.5) < 0.38).mean() < 0.15:
        return None
    strength = edge_strength(greys)
    tops, bottoms = (
        [row for row in peaks(strength, start * rows, stop * rows) if strength[row] > _CLEAR]
        for start, stop in ((0.015, _REACH), (1 - _REACH, 0.985))
    )
    if not (tops and bottoms):
        return None
    # Detail that varies both ways, since uprights and horizons match themselves anywhere.
    detail = np.array([cv2.Sobel(cv2.pyrDown(cv2.pyrDown(g)), -1, 1, 1, ksize=3) for g in greys])
    detail = (detail / (abs(detail) + 0.03))[:, 1:-1]
    lags = np.arange(int(0.5 * detail.shape[1]), int(0.96 * detail.shape[1]))
    likeness = [_likeness(detail[:, lag:], detail[:, :-lag]) for lag in lags]
    repeats, pitch = (
        max(likeness) - max(np.quantile(likeness, 0.85), 0),
        4 * lags[np.argmax(likeness)],
    )
    busy = ~blank_rows(greys)
    pairs = []
    for top, bottom in product(tops, bottoms):
        line = pitch - (bottom - top)
        # Two frame lines of one width need less of a repeat, as in a shot with much movement.
        ruled = any(
            min(top - above, below - bottom) > 4
            and abs(top - above - (below - bottom)) < 3
            and abs(below - top - pitch) < 0.03 * pitch
            for above, below in product(tops, bottoms)
        )
        strays = busy[bottom : bottom + line].sum() + busy[max(top - line, 0) : top].sum()
        beyond = busy[:top].sum() + busy[bottom:].sum()
        fits = line > -6 and strays < 0.05 * pitch and beyond > 0.02 * rows
        if fits and repeats > (0.18 if ruled else 0.32):
            pairs.append((ruled, strength[top] + strength[bottom], int(top), int(bottom)))
    return max(pairs)[2:] if pairs else None


def _likeness(first: np.ndarray, second: np.ndarray) -> float:
    power = np.sqrt(np.square(first).mean() * np.square(second).mean())
    return float((first * second).mean() / (power + 0.003))


def _has_track(margin: np.ndarray) -> bool:
    """Whether a margin holds sound: stripes, or a two-toned wave, new in every frame."""
    count, rows, columns = margin.shape
    width = max(rows // 40, 2)
    for start in range(0, (columns - width + 1) * (count > 1), width // 2):
        strip = margin[..., start : start + width]
        wave = np.diff(strip.mean(2), axis=1)
        # Sound runs the whole height, and subtitles and logos do not.
        loud = np.min([abs(part).mean(1) for part in np.array_split(wave, 4, 1)], 0) > 0.015
        if loud.sum() < 2:
            continue
        likeness = abs(np.corrcoef(wave[loud])[np.triu_indices(loud.sum(), 1)])
        strip = strip[loud]
        low, high = np.quantile(strip, (0.05, 0.95))
        two_toned = (np.minimum(abs(strip - low), abs(strip - high)) < (high - low) / 5).mean()
        striped = strip.std(2).mean() < strip.std(1).mean() / 3
        if np.median(likeness) < 0.4 and (striped or (two_toned > 0.7 and high - low > 0.4)):
            return True
    return False
