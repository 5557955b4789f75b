"""A reel's shots and timecode."""

from bisect import bisect_right
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import pairwise

from oldfilm.schemas.manifest import Shot
from oldfilm.schemas.recipe import Recipe
from oldfilm.schemas.scan import ScanInfo
from oldfilm.schemas.timecode import ZERO, timecode_after


@dataclass(frozen=True)
class Timeline:
    shots: tuple[Shot, ...]
    info: ScanInfo
    """With the rate and timecode that are delivered."""

    @classmethod
    def of(cls, info: ScanInfo, recipe: Recipe, cuts: Iterable[int], length: int) -> Timeline:
        """Shots end at the cuts as corrected, at gaps, and at the ends of the recipe's ranges."""
        found = set(cuts) - set(recipe.remove_cuts)
        ranges = (edge for shot in recipe.shots for edge in (shot.start, shot.stop))
        edges = (0, *found, *recipe.add_cuts, *(gap.at for gap in info.gaps), *ranges, length)
        # Each cube stands alone.
        starts = range(length + 1) if info.cubes else sorted({min(e, length) for e in edges})
        shots = tuple(Shot(start=start, stop=stop) for start, stop in pairwise(starts))
        timed = recipe.timed(info)
        short = timed.short_sound_notes(length, recipe.limits.sound_overrun)
        notes = tuple(dict.fromkeys((*timed.notes, *timed.sound_notes(), *short)))
        return cls(shots, timed.model_copy(update={"notes": notes}))

    @property
    def length(self) -> int:
        return self.shots[-1].stop if self.shots else 0

    def shot_at(self, frame: int) -> Shot:
        return self.shots[bisect_right(self.shots, frame, key=lambda shot: shot.start) - 1]

    def timecode(self, frame: int) -> str:
        """A frame's timecode, from the scan's or from zero, counting gaps. Empty with no rate."""
        lacking = sum(gap.frames for gap in self.info.gaps if gap.at <= frame)
        first = self.info.timecode or ZERO
        return timecode_after(first, frame + lacking, self.info.fps) or ""
