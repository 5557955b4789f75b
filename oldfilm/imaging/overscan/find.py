"""Finding the picture in a scan that also shows perforations, an optical track or frame lines.

Blank margins are no evidence, since dark scenes and letterboxing have them too. A frame is cut
down only where something that belongs to the film strip, and not to a scene, is seen.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from oldfilm.imaging.colour import luma, shrink
from oldfilm.imaging.overscan.area import PictureArea, Rectangle

SIDE = 768
"""Frames are shrunk to this, which also quiets their grain."""
SAMPLES = 9
"""How many frames to take, spread over the reel. Fewer than three never show overscan."""

_REACH = 0.3
"""How far from an edge the picture can start, as a share of the frame."""
_LEAST_CONTRAST = 0.06


def find_picture(frames: Sequence[np.ndarray], width: int, height: int) -> PictureArea:
    """The picture area of a `width` x `height` scan, from all its frames shrunk to `SIDE`."""
    chosen = np.unique(np.linspace(0, len(frames) - 1, SAMPLES + 2)[1:-1].round())
    rectangle = _rectangle([frames[int(n)] for n in chosen], width, height)
    return PictureArea(rectangle, "none" if rectangle[2:] == (width, height) else "overscan")


def _rectangle(frames: Iterable[np.ndarray], width: int, height: int) -> Rectangle:
    """The picture within a `width` x `height` frame, or all of it if there is no clear overscan.

    `frames` are float32 working RGB `(y, x, 3)`, at that size or shrunk, with the film running
    from top to bottom. Edges are rounded inwards.
    """
    whole = Rectangle(0, 0, width, height)
    shrunk = [luma(shrink(np.nan_to_num(frame).clip(0, 4), SIDE)) for frame in frames]
    if len(shrunk) < 3 or min(shrunk[0].shape) < 48:
        return whole
    reel = np.stack(shrunk)
    _, rows, columns = reel.shape
    dark, bright = np.quantile(_middle(_middle(reel, 1), 2), (0.05, 0.95))
    if bright - dark < _LEAST_CONTRAST:
        return whole
    tolerance = float(np.clip(0.1 * (bright - dark), 0.015, 0.05))

    across = reel.swapaxes(1, 2)
    sides = [
        _Side(view, tolerance, dark, bright)
        for view in (reel, reel[..., ::-1], across, across[..., ::-1])
    ]
    # Roads and skies make blank rows, and a missed frame line costs less than a missed track.
    margins = [side.margin(edge) for side, edge in zip(sides, (1, 1, 2, 2), strict=True)]
    left, right, top, bottom = margins
    holes = [side.perforations() for side in sides[:2]]
    if not (
        any(holes)
        or any(side.has_track(margin) for side, margin in zip(sides, (left, right), strict=False))
        or all(
            side.has_neighbour(margin) for side, margin in zip(sides[2:], margins[2:], strict=True)
        )
    ):
        return whole
    left, right = max(left, holes[0]), max(right, holes[1])
    left, right = (math.ceil(margin * width / columns) for margin in (left, right))
    top, bottom = (math.ceil(margin * height / rows) for margin in (top, bottom))
    return Rectangle(left, top, width - left - right, height - top - bottom)


def _middle(array: np.ndarray, axis: int) -> np.ndarray:
    length = array.shape[axis]
    return array.take(range(length // 4, length - length // 4), axis)


@dataclass(frozen=True)
class _Side:
    """One side of the frames, which are turned so that it is on the left."""

    reel: np.ndarray
    """Luma `(frame, y, x)`."""
    tolerance: float
    """The largest difference that still counts as the same tone."""
    dark: float
    bright: float
    """The range of tones in the middle of the picture."""

    @property
    def _reach(self) -> int:
        return round(_REACH * self.reel.shape[2])

    def margin(self, edge: float) -> int:
        """The column after the innermost blank line that gives the picture a straight edge.

        The edge must be a step of `edge` tolerances.
        """
        step = max(self.reel.shape[2] // 100, 2)
        lines = _middle(self.reel[..., : self._reach + step], 1)
        tone = np.median(lines, (0, 1))
        # A splice or a flash may spoil a frame or two.
        strays = np.quantile((abs(lines - tone) > self.tolerance).mean(1), 0.8, 0, method="lower")
        extreme = (tone < self.dark + self.tolerance) | (tone > self.bright - self.tolerance)
        for column in np.flatnonzero(((strays < 0.05) & extreme)[: self._reach])[::-1]:
            if self._differs(lines[..., column + step], tone[column], edge) > 0.4:
                return int(column) + 1
        return 0

    def _differs(self, tones: np.ndarray, blank: float, step: float = 1) -> float:
        """The share of samples unlike a blank tone, in the frame that has most."""
        unlike = abs(tones - blank) > step * self.tolerance
        return float(unlike.reshape(len(tones), -1).mean(1).max())

    def perforations(self) -> int:
        """The first column clear of any holes: flat, squarish, fixed, and in blank film."""
        _, rows, columns = self.reel.shape
        still = np.median(self.reel[..., : self._reach], 0)
        clear = 0
        for tone in np.quantile(still, (0.003, 0.997)):
            if self.dark + self.tolerance < tone < self.bright - self.tolerance:
                continue
            flat = (abs(still - tone) < self.tolerance).astype(np.uint8)
            for x, y, wide, high, area in cv2.connectedComponentsWithStats(flat)[2][1:]:
                shaped = 0.015 < wide / columns < 0.2 and 0.02 < high / rows < 0.3
                if shaped and area > 0.8 * wide * high and x + wide < self._reach:
                    strip = self.reel[..., x + wide // 4 : x + wide - wide // 4]
                    if self._is_perforated(strip, strip[:, y + high // 2], tone):
                        clear = max(clear, x + wide + max(columns // 200, 1))
        return int(clear)

    def _is_perforated(self, strip: np.ndarray, hole: np.ndarray, tone: float) -> bool:
        """Whether a strip of the frames' full height has nothing but holes and blank film."""
        open_ = abs(strip - tone) < self.tolerance
        if open_.mean() > 0.7:
            return False
        base = float(np.median(strip[~open_]))
        explained = (open_ | (abs(strip - base) < self.tolerance)).mean((1, 2))
        return bool(
            abs(base - tone) > 2 * self.tolerance
            and np.quantile(explained, 0.25) > 0.85
            and (abs(hole - tone) < self.tolerance).mean() > 0.8
            # A title card is blank in the middle too, and its letters would pass for holes.
            and self._differs(_middle(_middle(self.reel, 1), 2), base) > 0.5
        )

    def has_track(self, margin: int) -> bool:
        """Whether the margin holds sound: stripes, or a two-toned wave, new in every frame."""
        width = max(self.reel.shape[2] // 50, 2)
        for start in range(0, margin - width + 1, max(width // 2, 1)):
            strip = self.reel[..., start : start + width]
            wave = np.diff(strip.mean(2), axis=1)
            # Sound runs the whole height, and subtitles and logos do not.
            quarters = [abs(part).mean(1) for part in np.array_split(wave, 4, 1)]
            loud = np.min(quarters, 0) > self.tolerance / 2
            if loud.sum() < 2:
                continue
            likeness = abs(np.corrcoef(wave[loud])[np.triu_indices(loud.sum(), 1)])
            strip = strip[loud]
            low, high = np.quantile(strip, (0.05, 0.95))
            two_toned = (np.minimum(abs(strip - low), abs(strip - high)) < (high - low) / 5).mean()
            striped = strip.std(2).mean() < strip.std(1).mean() / 3
            if np.median(likeness) < 0.6 and (two_toned > 0.75 or striped):
                return True
        return False

    def has_neighbour(self, margin: int) -> bool:
        """Whether a narrow blank line has the next frame's picture beyond it."""
        if not 2 < margin < 0.2 * self.reel.shape[2]:
            return False
        lines = _middle(self.reel[..., :margin], 1)
        beyond = lines[..., :2]
        blank = float(np.median(lines[..., margin - 1]))
        return self._differs(beyond, blank) > 0.5 and beyond.std(1).max() > self.tolerance
