"""Patches of a frame that could be perforations: flat, sharp-edged, oblong, and of extreme tone."""

from collections.abc import Iterator
from typing import NamedTuple

import cv2
import numpy as np


class Hole(NamedTuple):
    """Its sides are in pixels, and those that the frame cuts off are the frame's."""

    left: float
    top: float
    right: float
    bottom: float
    tone: float
    rounded: bool

    @property
    def width(self) -> float:
        return self.right - self.left

    @property
    def height(self) -> float:
        return self.bottom - self.top


def find_holes(grey: np.ndarray) -> list[Hole]:
    """The possible perforations in a frame whose tones span 0 to 1."""
    smooth = cv2.GaussianBlur(grey, (5, 5), 0.8)
    holes: list[Hole] = []
    for mask in _masks(smooth):
        # Opening closes the gaps in a faint outline.
        opened = cv2.morphologyEx(mask.view(np.uint8), cv2.MORPH_OPEN, np.ones((5, 5), np.uint8))
        for outline in cv2.findContours(opened, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0]:
            x, y, wide, high = cv2.boundingRect(outline)
            if (
                0.02 < max(wide, high) / max(grey.shape) < 0.4
                and -cv2.contourArea(outline, oriented=True) > 0.84 * (wide - 1) * (high - 1)
                and not any(
                    h.left < x + wide / 2 < h.right and h.top < y + high / 2 < h.bottom
                    for h in holes
                )
                and (hole := _measure(smooth, outline[:, 0]))
            ):
                holes.append(hole)
    return holes


def _masks(smooth: np.ndarray) -> Iterator[np.ndarray]:
    """Holes in dark film stand out by tone. In clear film they may have only an outline."""
    for depth in 0.35, 0.12, 0.04, 0.012:
        yield smooth > 1 - depth
        yield smooth < depth
    slope = cv2.morphologyEx(smooth, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8))
    extreme = abs(smooth - 0.5) > 0.2
    for limit in 0.06, 0.03, 0.015:
        yield (slope < limit) & extreme


def _measure(smooth: np.ndarray, outline: np.ndarray) -> Hole | None:
    """The hole within an outline `(point, xy)`, with each side moved to its steepest line."""
    _, (long, short), turn = cv2.minAreaRect(outline)
    fill = cv2.contourArea(outline) / (long * short)
    if fill < 0.87 or abs((turn + 45) % 90 - 45) > 5:
        return None
    (left, top), (right, bottom) = outline.min(0), outline.max(0) + 1
    rows = slice(top + (bottom - top) // 5, bottom - (bottom - top) // 5)
    columns = slice(left + (right - left) // 5, right - (right - left) // 5)
    inside = smooth[rows, columns]
    tone, roughness = float(inside.mean()), float(inside.std())
    if roughness > 0.03:
        return None
    across, along = smooth[rows].T, smooth[:, columns]
    sides, contrasts = [], []
    for lines, start, outwards in (
        (across, left, -1),
        (along, top, -1),
        (across, right, 1),
        (along, bottom, 1),
    ):
        if not 2 < start < len(lines) - 2:
            sides.append(0 if outwards < 0 else len(lines))
            continue
        places = (start + outwards * np.arange(-2, 7) - (outwards > 0)).clip(0, len(lines) - 1)
        # The film is always further from the extreme tone than the hole is.
        fall = (tone - lines[places]) * np.sign(tone - 0.5)
        contrasts.append(np.median(fall.max(0)))
        steps = np.diff(fall.mean(1))
        sides.append(start + outwards * (int(np.argmax(steps > 0.7 * steps.max())) - 2))
    if len(contrasts) < 2 or min(contrasts) < max(2.5 * roughness, 0.015):
        return None
    corners = [
        (x, y)
        for x in (left, right - 1)
        for y in (top, bottom - 1)
        if 2 < x < smooth.shape[1] - 3 and 2 < y < smooth.shape[0] - 3
    ]
    gaps = sorted(abs(outline - corner).sum(1).min() for corner in corners)
    size = min(right - left, bottom - top)
    rounded = bool(gaps) and fill > 0.92 and bool(gaps[len(gaps) // 2] > max(0.05 * size, 2))
    left, top, right, bottom = map(float, sides)
    return Hole(left, top, right, bottom, tone, rounded)
