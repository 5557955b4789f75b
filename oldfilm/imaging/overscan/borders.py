"""Plain borders: pillarboxing, letterboxing, and the black around a scanner's gate."""

from collections.abc import Iterable

import cv2
import numpy as np

_BLACK = 0.16
"""The lightest border, which allows for log encodings and for faded prints."""
_SLIVER = 0.012
"""The thinnest border that matters, as a share of the frame."""
_STEP = 0.03
"""How much a picture must differ from its border to show an edge."""


def _sides(grey: np.ndarray) -> tuple[np.ndarray, ...]:
    """The lines of a frame from the left, top, right and bottom inwards."""
    return grey.T, grey, grey.T[::-1], grey[::-1]


def _run(blank: np.ndarray) -> int:
    return len(blank) if blank.all() else int(blank.argmin())


def _blank_lines(lines: np.ndarray, lightest: float) -> int:
    """How many lines are like the first, but for grain and specks."""
    low, tone, high = np.sort(lines[0])[np.array([1, 5, 9]) * lines.shape[1] // 10]
    if high - low > 2 * _STEP:
        return 0
    if tone > lightest:
        return len(lines) if np.ptp(lines) < _STEP else 0
    tolerance = min(0.006 + 1.5 * (high - low), _STEP)
    unlike = abs(cv2.blur(lines[: len(lines) // 2], (5, 1)) - tone) > tolerance
    return _run(unlike.mean(1) < 0.015)


def blank_margins(
    greys: Iterable[np.ndarray], margins: np.ndarray | None = None, lightest: float = _BLACK
) -> np.ndarray:
    """The left, top, right and bottom margins that are blank in every frame, within `margins`."""
    for grey in greys:
        size = np.array(grey.shape[::-1] * 2)
        limits = size // 2 if margins is None else margins
        margins = np.array(
            [
                limit and min(limit, _blank_lines(lines[: 2 * limit], lightest))
                for limit, lines in zip(limits, _sides(grey), strict=True)
            ]
        )
        margins[margins < np.maximum(_SLIVER * size, 2)] = 0
        if not margins.any():
            break
    return np.zeros(4, int) if margins is None else margins


def _shows_edge(lines: np.ndarray, margin: int) -> bool:
    """Whether a picture starts along a straight line, beyond any logo or subtitle."""
    unlike = (abs(lines - np.median(lines[0])) > _STEP).mean(1)
    near, deep = max(len(lines) // 80, 1), max(len(lines) // 25, 2)
    # A title's letters and rules are straight too, but they have no depth.
    solid = np.lib.stride_tricks.sliding_window_view(unlike[margin:], deep).min(1) > 0.55
    start = margin + _run(~solid)
    return bool(
        start < 0.42 * len(lines)
        and unlike[margin - 1 : start].mean() < 0.3
        and unlike[start : len(lines) - start].mean() > 0.7
        and (abs(lines[start + near] - lines[max(start - near, 0)]) > _STEP).mean() > 0.55
    )


def find_borders(greys: list[np.ndarray], lightest: float = _BLACK) -> np.ndarray:
    """The blank margins at which a picture is seen to end. The others may be a dark scene."""
    margins = blank_margins(greys, lightest=lightest)
    edged = np.zeros(4, bool)
    for side in np.flatnonzero(margins):
        for grey in greys:
            lines = _sides(grey)[side]
            before, after = margins[1 - side % 2 :: 2]
            span = lines[:, before : lines.shape[1] - after]
            if span.shape[1] > lines.shape[1] / 3 and _shows_edge(span, margins[side]):
                edged[side] = True
                break
    # Bars are centred, so one bar's edge vouches for its twin.
    twins = np.roll(edged, 2) & (abs(margins - np.roll(margins, 2)) <= 2)
    # A single dark band is as likely to be a stage or a table.
    return margins * (edged | twins) * ((edged | twins).sum() > 1)
