"""The gauges' standard geometry, and which of them a column of holes belongs to."""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from oldfilm.imaging.overscan.perforations import Hole


class Gauge(NamedTuple):
    """Nominal sizes in millimetres, with the film running from top to bottom."""

    pitch: float
    """From one perforation to the next."""
    hole: tuple[float, float]
    """Width and height."""
    widths: tuple[float, ...]
    """From the perforations to the picture's far side, for each aperture, the usual one first."""
    pulldowns: tuple[int, ...]
    """Perforations to a frame."""
    centre: float | None
    """From a perforation's centre to the picture's, in pitches, if that is fixed."""
    track: float = 0
    """From the perforations to the picture, where a sound track lies between them."""


GAUGES = (
    Gauge(4.75, (2.8, 1.92), (25.15,), (4, 3, 2), None, 3.05),  # 35 mm
    Gauge(7.62, (1.83, 1.27), (10.4, 12.55), (1,), 0.5),  # 16 mm and Super 16
    Gauge(3.81, (1.83, 1.27), (4.95,), (1,), 0.5),  # 8 mm
    Gauge(4.234, (0.914, 1.143), (5.8,), (1,), 0),  # Super 8
)


class Strip(NamedTuple):
    """A column of perforations at the left of a frame."""

    holes: list[Hole]
    opposite: list[Hole]
    """Those level with them on the film's other edge."""
    gauge: Gauge | None
    scale: float
    """Pixels to a millimetre."""
    phase: float
    """The row of one perforation's centre."""
    blank: bool
    """Whether the film between them is of one tone, but for edge print."""

    @property
    def rounded(self) -> bool:
        return 2 * sum(hole.rounded for hole in self.holes) >= len(self.holes)

    @property
    def signs(self) -> int:
        """How many things say that this is film."""
        count = len(self.holes) + len(self.opposite)
        return (count > 1) + (count > 3) + self.rounded + self.blank


def find_strips(grey: np.ndarray, holes: list[Hole]) -> Iterator[Strip]:
    """The columns of like holes at the left of a frame, each with the gauge that fits it."""
    rows, columns = grey.shape
    near = [hole for hole in holes if hole.right < 0.4 * columns]
    near = [hole for hole in near if not any(_is_film_beside(hole, other) for other in near)]
    while near:
        first = max(near, key=lambda hole: hole.width * hole.height)
        column = sorted((h for h in near if _in_line(h, first)), key=lambda hole: hole.top)
        near = [hole for hole in near if hole not in column]
        fits = [fit for gauge in GAUGES if (fit := _fit(gauge, column, rows, columns))]
        _, gauge, scale, phase = min(fits, key=lambda fit: fit[0], default=(0, None, 0, 0))
        if not (gauge or _evenly_spaced(column, rows)) or not _is_extreme(grey, column):
            continue
        opposite = [
            hole
            for hole in holes
            if gauge
            and abs((hole.left - first.right) / scale / gauge.widths[0] - 1.01) < 0.07
            and any(_level(hole, other, 0.03 * columns) for other in column)
        ]
        yield Strip(column, opposite, gauge, scale, phase, _is_blank(grey, column))


def _is_film_beside(patch: Hole, hole: Hole) -> bool:
    """Whether a patch is the clear film next to a hole, with only an outline between them."""
    return (
        patch.left < hole.right
        and hole.left < patch.right
        and min(abs(patch.top - hole.bottom), abs(patch.bottom - hole.top)) < 6
        and 0 < (hole.tone - patch.tone) * np.sign(hole.tone - 0.5) < 0.25
    )


def _in_line(hole: Hole, other: Hole) -> bool:
    skew = 2 + 0.03 * abs(hole.top - other.top)
    return (
        abs(hole.right - other.right) < skew + 0.05 * other.width
        and abs(hole.left - other.left) < skew + 0.2 * other.width
        and abs(hole.tone - other.tone) < 0.15
    )


def _level(hole: Hole, other: Hole, skew: float) -> bool:
    return max(abs(hole.top - other.top), abs(hole.bottom - other.bottom)) < skew


def _evenly_spaced(holes: list[Hole], rows: int) -> bool:
    """Whether equal holes run the whole height, as those of an unknown gauge would."""
    whole = [hole for hole in holes if hole.top > 0 and hole.bottom < rows]
    steps, heights = np.diff([hole.top for hole in whole]), [hole.height for hole in whole]
    return bool(
        len(whole) > 2
        and steps[0] > 1.5 * heights[0]
        and np.ptp(steps) < 0.05 * steps[0]
        and np.ptp(heights) < 0.1 * heights[0]
        and max(holes[0].top, rows - holes[-1].bottom) < steps[0]
    )


def _fit(
    gauge: Gauge, holes: list[Hole], rows: int, columns: int
) -> tuple[float, Gauge, float, float] | None:
    """The misfit, gauge, scale and phase, if the holes can be this gauge's."""
    wide, high = gauge.hole
    whole = [hole for hole in holes if hole.top > 0 and hole.bottom < rows]
    if len(holes) > 1:
        gap = min(b.top - a.bottom for a, b in pairwise(holes))
        tall = np.median([hole.height for hole in whole]) if whole else 0
        scale = (gap + tall) / gauge.pitch if whole else gap / (gauge.pitch - high)
    elif whole:
        scale = whole[0].height / high
    else:
        return None
    pitch = gauge.pitch * scale
    if not (
        (0.3 if len(holes) > 3 else 0.45) * rows < pitch * gauge.pulldowns[0]
        and pitch * gauge.pulldowns[-1] < 1.15 * rows
        and 0.8 < (columns - holes[0].right) / (scale * gauge.widths[0]) < 2.5
    ):
        return None
    half = high * scale / 2
    centres = np.array(
        [
            (h.top + h.bottom) / 2 if h in whole else h.top + half if h.top else h.bottom - half
            for h in holes
        ]
    )
    steps = np.round((centres - centres[0]) / pitch)
    if steps[-1]:
        pitch = float(np.polyfit(steps, centres, 1)[0])
    phase = float(np.mean(centres - steps * pitch))
    expected = (rows - half - phase) // pitch - (half - phase) // pitch
    heights = np.array([hole.height for hole in holes]) / (2 * half) - 1
    width = max(hole.width for hole in holes) / (wide * scale) - 1
    # Any hole may be cut short by the frame, or at its outer side by the scanner's gate.
    misfit = max(
        *(abs(off) if hole in whole else off for hole, off in zip(holes, heights, strict=True)),
        width * 0.6,
        -width * (0.1 if not holes[0].left else 0.25 if holes[0].left < 0.08 * columns else 0.7),
    )
    regular = abs(centres - phase - steps * pitch).max() < 0.06 * pitch
    if misfit > 0.25 or not regular or len(holes) < 0.6 * expected:
        return None
    return misfit, gauge, pitch / gauge.pitch, phase


def _is_blank(grey: np.ndarray, holes: list[Hole]) -> bool:
    between = np.ones(len(grey), bool)
    for hole in holes:
        between[max(int(hole.top) - 4, 0) : int(hole.bottom) + 4] = False
    film = grey[between, int(holes[0].left) : int(holes[0].right)]
    if not film.size or (len(holes) == 1 and abs(np.median(film) - holes[0].tone) < 0.08):
        return False
    return bool((abs(film - np.median(film, 0)) < 0.07).mean() > 0.65)


def _is_extreme(grey: np.ndarray, holes: list[Hole]) -> bool:
    """Whether next to nothing passes more light than the holes, as nothing on film can."""
    tone = max((hole.tone for hole in holes), key=lambda tone: abs(tone - 0.5))
    beyond = (grey[::4, ::4] - tone) * np.sign(tone - 0.5) > 0.06
    return abs(tone - 0.5) > 0.3 and bool(beyond.mean() < 0.03)
