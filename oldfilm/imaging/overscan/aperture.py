"""The picture beside a column of perforations, from its gauge and the edges that are seen."""

from typing import NamedTuple

import numpy as np

from oldfilm.imaging.overscan.gauges import Gauge, Strip
from oldfilm.imaging.overscan.lines import SEEN, blank_rows, edge_strength, peaks

_HEIGHT = 0.975
"""A small gauge's picture, as a share of its pitch."""

type _Side = tuple[float, float]
"""A place, and the strength of the edge there."""


class Aperture(NamedTuple):
    sides: np.ndarray
    """Left, top, right and bottom, in pixels. They may lie beyond the frame."""
    strengths: np.ndarray
    """The strength of each one's edge. It is 0 where none is seen, and the gauge places it."""


def find_aperture(greys: np.ndarray, strip: Strip, inner: float) -> Aperture | None:
    """The picture in registered, upright frames whose perforations end at column `inner`."""
    gauge, scale = strip.gauge, strip.scale
    if gauge is None:
        return None
    width, track = gauge.widths[0] * scale, gauge.track * scale
    clear = track + 0.04 * width
    lines = _frame_lines(greys[..., int(inner + clear) : int(inner + width - clear)], strip, gauge)
    if lines is None:
        return None
    top, bottom = lines
    if len(strip.holes) == 1 and top[1] and bottom[1]:
        # Light spreads around a hole, so the picture's height is the better measure.
        width = gauge.widths[0] * (bottom[0] - top[0]) / (_HEIGHT * gauge.pitch)
    across = greys[:, max(int(top[0]), 0) : int(bottom[0])].swapaxes(1, 2)
    strength = edge_strength(across, scratches=False)

    near = _innermost(strength, inner, 0.03 * width, 1)
    far = _innermost(strength, inner + width, 0.045 * width, -1)
    outer = float(np.median([hole.left for hole in strip.opposite] or inner + 1.01 * width))
    beside = slice(int(inner + 0.97 * width), int(inner + 1.05 * width))
    if strip.opposite:
        far = min(far[0], outer), far[1]
    elif strength[beside].max(initial=0) < 2 * SEEN and not blank_rows(across)[beside].any():
        # The picture runs on past the usual aperture.
        widest = width * gauge.widths[-1] / gauge.widths[0]
        far = _innermost(strength, inner + widest, 0.045 * width, -1)
    if track:
        fine = edge_strength(across)
        if _has_track(strength, fine, inner + 0.35 * track, inner + 1.2 * track):
            near = _innermost(strength, inner + track, 0.2 * track, 1)
        if _has_track(strength, fine, outer - 1.2 * track, outer - 0.35 * track):
            far = _innermost(strength, outer - track, 0.2 * track, -1)
    return Aperture(*np.transpose([(max(near[0], inner), near[1]), top, far, bottom]))


def _has_track(steps: np.ndarray, fine: np.ndarray, start: float, stop: float) -> bool:
    """Whether there is a step where a track would be, or more lines than a scratch makes."""
    return len(peaks(steps, start, stop)) > 0 or len(peaks(fine, start, stop)) > 2


def _innermost(strength: np.ndarray, expected: float, reach: float, inwards: int) -> _Side:
    """The clear edge nearest to the picture's middle, within reach of where one is expected."""
    found = peaks(strength, expected - reach, expected + reach)
    if not len(found):
        return expected, 0
    clear = found[strength[found] > min(0.6 * strength[found].max(), 0.33)]
    return float(clear[-1 if inwards > 0 else 0]), float(strength[found].max())


def _frame_lines(greys: np.ndarray, strip: Strip, gauge: Gauge) -> tuple[_Side, _Side] | None:
    """The picture's top and bottom.

    Of all pairs of rows that the gauge allows, it takes the one with the clearest edges. The rest
    of the frame pitch is the frame line, which must be blank.
    """
    rows, pitch = greys.shape[1], gauge.pitch * strip.scale
    strength, pad = edge_strength(greys), rows // 2
    # An edge beyond the frame is as likely as one that is just seen.
    clarity = np.pad(np.minimum(strength, 0.7), pad, constant_values=0.6 * SEEN)
    busy = np.pad(~blank_rows(greys), pad).cumsum()
    top, bottom = np.ogrid[-pad : rows // 2, rows // 2 : rows + pad]
    height, centre = bottom - top, (top + bottom) / 2
    shown = np.minimum(bottom, rows) - np.maximum(top, 0)
    edges = clarity[top + pad] + clarity[bottom + pad]
    best, lines = -np.inf, None
    for pulldown in gauge.pulldowns:
        frame = pulldown * pitch
        score = edges - 0.3 * abs(centre - rows / 2) / frame - 0.1 * (pulldown != 4)
        allowed = shown > 0.8 * height
        if gauge.centre is None:
            above, below = (
                (row + pad).astype(int).clip(0, len(busy) - 1)
                for row in (bottom - frame, top + frame)
            )
            line = (busy[top + pad] - busy[above]).clip(0) + (
                busy[below] - busy[bottom + pad]
            ).clip(0)
            allowed &= (height > 0.45 * frame) & (height < 1.02 * frame) & (line < 0.04 * frame)
            allowed &= np.minimum(clarity[top + pad], clarity[bottom + pad]) >= 0.6 * SEEN
            # A picture's top and the next one's are a pair of edges too, a whole pitch apart.
            score = score + 0.3 * height / frame - 0.4 * (height > 0.96 * frame)
        else:
            off = abs(((centre - strip.phase) / pitch - gauge.centre + 0.5) % 1 - 0.5)
            slack = 0.1 if len(strip.holes) == 1 else 0.07
            allowed &= (off < slack) & (abs(height / frame - 0.96) < slack)
            score = score - 3 * off - 2 * abs(height / frame - _HEIGHT)
        score = np.where(allowed, score, -np.inf)
        if score.max() > best:
            best, (first, last) = score.max(), np.unravel_index(score.argmax(), score.shape)
            lines = int(top[first, 0]), int(bottom[0, last])
    if lines is None:
        return None
    return _innermost(strength, lines[0], 2, 1), _innermost(strength, lines[1], 2, -1)
