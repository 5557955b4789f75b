"""The survey of a reel that is to be unfaded with no reference: its stock, and then each shot."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from oldfilm.codebook import stock
from oldfilm.codebook.colour_statistics import Sample
from oldfilm.codebook.correction import Correction, straight, to_density
from oldfilm.codebook.density import log_levels, log_rgb
from oldfilm.codebook.dyes import unmixed
from oldfilm.errors import OldfilmError
from oldfilm.imaging.colour import shrink
from oldfilm.imaging.spectra import Lamp
from oldfilm.imaging.threads import in_parallel
from oldfilm.progress import log
from oldfilm.stages.estimate import Estimate, numbers
from oldfilm.stages.settings import Point
from oldfilm.stages.unfade import Unfade

_REEL_FRAMES, _SHOT_FRAMES, _CUBES, _CUBE_ROWS = 48, 4, 6, 12
_SIDE = 256
_SPOT = 0.004
"""The radius that a named point stands for, as a share of the frame's width."""


@dataclass(frozen=True)
class Cubes:
    read: Callable[[int, slice], np.ndarray]
    """Some rows of a cube, by its number."""
    height: int
    wavelengths: np.ndarray
    lamp: Lamp


@dataclass
class Surveyor:
    """It reads frames only as they are needed, and none of them is kept at its full size."""

    read: Callable[[int], np.ndarray]
    """A whole frame as working RGB, by its number."""
    length: int
    encoding: str = "srgb"
    area: Callable[[int], tuple[slice, slice]] = lambda _: (slice(None), slice(None))
    """The part of a frame to judge."""
    cubes: Cubes | None = None
    is_one_shot: bool = field(default=False, kw_only=True)

    def estimate(self, shot: range, stage: Unfade) -> Estimate:
        samples, still = self._samples(_spread(shot, _SHOT_FRAMES)), self.length == 1
        # Each cube counts as a shot, and would flicker if it could depart from the rest.
        departs = still or self.cubes is None
        judged = self._stock and stock.judge_shot(
            self._stock, samples, still=still, departs=departs
        )
        points = points_in(shot, stage)
        if judged and judged.undecided and not any(points):
            note = "left as it is, although it may have faded"
            estimate = replace(self._blank, note=note, doubt=round(judged.doubt, 1), undecided=True)
        elif judged is None or not (judged.faded or judged.undecided):
            note, doubt = "no fading was found", judged.doubt if judged else 0
            estimate = replace(self._blank, note=note, doubt=round(doubt, 1))
        else:
            note = "unfaded" + " by itself, as it is unlike its reel" * (not judged.like_reel)
            estimate = replace(self._blank, note=note, doubt=round(judged.doubt, 1))
            estimate = estimate.correcting(judged.correction)
        return self._steered(estimate, *points)

    def _steered(
        self, estimate: Estimate, neutral: Sequence[Point], black: Sequence[Point]
    ) -> Estimate:
        if not neutral and not black:
            return estimate
        whole = to_density(np.array([[1] * 3, [0] * 3], np.float32))
        start = estimate.correction() or Correction(whole, straight(*whole))
        densities = (
            to_density(np.array([*map(self._colour, points)], np.float32).reshape(-1, 3).T)
            for points in (neutral, black)
        )
        count = len(neutral) + len(black)
        note = f"{estimate.note}, and steered by {count} named point{'s' * (count > 1)}"
        # A restorer has looked at the shot, which is what doubt would ask for.
        return replace(estimate, note=note, doubt=0).correcting(start.steered(*densities))

    def _colour(self, point: Point) -> np.ndarray:
        frame = self.read(point.frame)
        reach = max(round(_SPOT * frame.shape[1]), 1)
        spot = tuple(slice(max(at - reach, 0), at + reach + 1) for at in (point.y, point.x))
        return self._shown(np.median(frame[spot], (0, 1)))

    def _small(self, number: int) -> np.ndarray:
        return shrink(self.read(number)[self.area(number)], _SIDE)

    @cached_property
    def _along_the_reel(self) -> dict[int, np.ndarray]:
        chosen = _spread(range(self.length), _REEL_FRAMES if self.cubes is None else _CUBES)
        return dict(zip(chosen, in_parallel(self._small, chosen), strict=True))

    @cached_property
    def _blank(self) -> Estimate:
        """What the estimates of all shots share."""
        if self.cubes:
            rows = [slice(y, y + 1) for y in _spread(range(self.cubes.height), _CUBE_ROWS)]
            lines = [self.cubes.read(n, row)[0, ::4] for n in self._along_the_reel for row in rows]
            dyes = unmixed(np.concatenate(lines), self.cubes.wavelengths)
            return Estimate("", dyes=numbers(dyes), lamp=self.cubes.lamp)
        if self.encoding != "log":
            return Estimate("")
        # Only film counts: a matte is at 0, and bare light at the top.
        codes = np.concatenate([f[(f > 0.02) & (f < 0.98)] for f in self._along_the_reel.values()])
        return Estimate("", log_levels=numbers(log_levels(np.r_[codes, 0.5])))

    def _shown(self, rgb: np.ndarray) -> np.ndarray:
        levels = np.array(self._blank.log_levels, np.float32)
        return log_rgb(rgb, levels) if len(levels) else rgb

    def _samples(self, chosen: Sequence[int]) -> list[Sample]:
        known = self._along_the_reel
        small = in_parallel(lambda n: known[n] if n in known else self._small(n), chosen)
        return stock.samples_of(map(self._shown, small))

    @cached_property
    def _stock(self) -> stock.Judgement | None:
        seen: stock.Seen = "still" if self.length == 1 else "take" if self.is_one_shot else "reel"
        return stock.judge_stock(self._samples([*self._along_the_reel]), seen)


def points_in(shot: range, stage: Unfade) -> list[list[Point]]:
    """The neutral and the black points that steer a shot."""
    named = stage.neutral_points, stage.black_points
    return [[point for point in points if point.frame in shot] for points in named]


def check_points(points: Sequence[Point], length: int, is_auto: Callable[[int], bool]) -> None:
    """Refuse points that would steer nothing. `is_auto` is asked of a frame's number."""
    for frame in (point.frame for point in points):
        if frame >= length:
            raise OldfilmError(
                f"A point is named in frame {frame}, but the last frame is {length - 1}: "
                "count frames from 0."
            )
        if not is_auto(frame):
            log.warning(
                "warning: the point in frame %d is not used, as points steer only "
                "`codebook: auto`.",
                frame,
            )


def _spread(frames: range, count: int) -> list[int]:
    """The middles of up to `count` equal parts."""
    return sorted({frames[len(frames) * (2 * n + 1) // (2 * count)] for n in range(count)})
