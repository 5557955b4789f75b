"""A restorer's key frames, and which of them belong to a shot."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from pathlib import Path

from torch import Tensor

from oldfilm.imaging.chroma import read_key
from oldfilm.imaging.colour import luma
from oldfilm.rtn.colour.dinov2 import FeatureExtractor, FrameFeatures, fitted
from oldfilm.rtn.colour.matching import Coloured, fit, known_colour

_FITS, _WORSE = 0.52, 0.2
"""The least fit, which other scenes seldom reach, and how far below the best it may be."""
_SHORTLIST = 4


@dataclass(frozen=True)
class KeyFrame:
    """A key frame. It is cached by its fields, so a worker reads it once for all its shots."""

    extractor: FeatureExtractor
    path: Path
    sha256: str
    patches: int

    @property
    def key(self) -> Coloured:
        return _key(self, 1)

    @property
    def mirrored(self) -> Coloured:
        """The key, mirrored for whatever has turned to face the other way."""
        return _key(self, -1)


@lru_cache(16)
def _key(frame: KeyFrame, direction: int) -> Coloured:
    rgb = fitted(read_key(frame.path)[:, ::direction], frame.patches)
    return Coloured(frame.extractor.view(luma(rgb)), known_colour(rgb))


@cache
def _embedding(frame: KeyFrame) -> Tensor:
    return frame.key.view.embedding


def nearest(
    frames: Sequence[KeyFrame], view: FrameFeatures, count: int = _SHORTLIST
) -> list[KeyFrame]:
    return sorted(frames, key=lambda frame: -float(_embedding(frame) @ view.embedding))[:count]


def fitting(frames: Sequence[KeyFrame], views: Sequence[FrameFeatures]) -> list[KeyFrame]:
    """The key frames that show the scene of any of a shot's `views`."""
    chosen = []
    for view in views:
        fits = {frame: fit(view, frame.key.view) for frame in nearest(frames, view)}
        least = max(_FITS, max(fits.values()) - _WORSE)
        chosen += [frame for frame, score in fits.items() if score > least]
    return list(dict.fromkeys(chosen))
