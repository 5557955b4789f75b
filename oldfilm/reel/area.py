"""The part of each frame that stages treat, which follows the film where it moves in the gate."""

from dataclasses import dataclass, field, replace

import numpy as np

from oldfilm.imaging.overscan import Rectangle
from oldfilm.imaging.picture import Picture
from oldfilm.schemas.manifest import Cuts, Manifest

type Position = tuple[float, float, float]


@dataclass(frozen=True)
class Area:
    picture: Picture
    rectangle: Rectangle
    """Where the picture is when the film is at rest, in whole blocks of chroma."""
    film: dict[int, Position] = field(default_factory=dict)
    """The film's x, y and angle in each frame where it was located."""
    shifts: dict[int, tuple[int, int]] = field(default_factory=dict)
    """How far the rectangle moves with it, in each frame where that is not nothing."""
    is_unclear: bool = False

    @classmethod
    def of(cls, manifest: Manifest, found: Cuts | None) -> Area:
        picture, asked = manifest.info.picture, manifest.recipe.picture
        if manifest.info.cubes or asked != "auto" or found is None:
            return cls(picture, _in_chroma_blocks(None if manifest.info.cubes else asked, picture))
        film = {n: position for n, position in enumerate(found.film) if position}
        shifts = {}
        if film:  # Where the film was not located, it lies between where it was.
            known, block = np.array([*film.values()]), picture.chroma_block[::-1]
            x, y = (np.interp(range(len(found.film)), [*film], known[:, n]) for n in (0, 1))
            steps = np.rint(np.column_stack([x, y]) / block).astype(int) * block
            shifts = {n: (x, y) for n, (x, y) in enumerate(steps.tolist()) if x or y}
        return cls(
            picture,
            _in_chroma_blocks(found.picture, picture),
            film,
            shifts,
            found.surround == "unclear",
        )

    def during(self, frames: range) -> Area:
        """The same, with only these frames' positions."""
        film = {n: self.film[n] for n in frames if n in self.film}
        return replace(
            self, film=film, shifts={n: self.shifts[n] for n in frames if n in self.shifts}
        )

    def shown(self, frame: int) -> Rectangle:
        """What a stage sees of a frame. It has one size, so it stops at the frame's edges."""
        (left, top, width, height), (x, y) = self.rectangle, self.shifts.get(frame, (0, 0))
        rows, columns = self.picture.chroma_block
        left = max(min(left + x, max((self.picture.width - width) // columns * columns, left)), 0)
        top = max(min(top + y, max((self.picture.height - height) // rows * rows, top)), 0)
        return Rectangle(left, top, width, height)

    def treated(self, frame: int) -> Rectangle:
        """What a stage may change of a frame: as much of what it sees as is picture."""
        (left, top, width, height), (x, y) = self.shown(frame), self.shifts.get(frame, (0, 0))
        x, y = x + self.rectangle.left - left, y + self.rectangle.top - top
        size = max(width - abs(x), 0), max(height - abs(y), 0)
        return Rectangle(left + max(x, 0), top + max(y, 0), *size)


def _in_chroma_blocks(box: object, picture: Picture) -> Rectangle:
    """A box drawn in to whole blocks of chroma, or without one the whole frame."""
    if not isinstance(box, tuple):
        return Rectangle(0, 0, picture.width, picture.height)

    def span(start: int, length: int, block: int, side: int) -> tuple[int, int]:
        first, stop = start + -start % block, start + length
        stop = side if stop == side else stop - stop % block
        return (first, stop - first) if stop > first else (start, length)

    left, width = span(box[0], box[2], picture.chroma_block[1], picture.width)
    top, height = span(box[1], box[3], picture.chroma_block[0], picture.height)
    return Rectangle(left, top, width, height)
