"""A restorer's key frames, and which of them belong to a shot."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from pathlib import Path

from torch import Tensor

from oldfilm.imaging.chroma import read_key
from oldfilm.imaging.colour import luma
from oldfilm.rtn.matching import Coloured, fit, known_colour
from oldfilm.rtn.semantics import Eye, View, fitted

_FITS, _WORSE = 0.52, 0.2
"""The least fit, which other scenes seldom reach, and how far below the best it may be."""
_SHORTLIST = 4


@dataclass(frozen=True)
class KeyFrame:
    """Cached by its fields, so that a worker looks at a key once for all its shots."""

    eye: Eye
    path: Path
    sha256: str
    patches: int

    @property
    def key(self) -> Coloured:
        return _key(self, 1)

    @property
    def mirrored(self) -> Coloured:
        """For whatever has turned to face the other way."""
        return _key(self, -1)


@lru_cache(16)
def _key(frame: KeyFrame, direction: int) -> Coloured:
    rgb = fitted(read_key(frame.path)[:, ::direction], frame.patches)
    return Coloured(frame.eye.view(luma(rgb)), known_colour(rgb))


@cache
def _gist(frame: KeyFrame) -> Tensor:
    return frame.key.view.gist


def nearest(frames: Sequence[KeyFrame], view: View, count: int = _SHORTLIST) -> list[KeyFrame]:
    return sorted(frames, key=lambda frame: -float(_gist(frame) @ view.gist))[:count]


def fitting(frames: Sequence[KeyFrame], views: Sequence[View]) -> list[KeyFrame]:
    """Those that show the scene of any of a shot's `views`."""
    chosen = []
    for view in views:
        fits = {frame: fit(view, frame.key.view) for frame in nearest(frames, view)}
        least = max(_FITS, max(fits.values()) - _WORSE)
        chosen += [frame for frame, score in fits.items() if score > least]
    return list(dict.fromkeys(chosen))
