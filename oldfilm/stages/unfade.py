"""Unfading of one shot of RGB frames."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain, pairwise
from pathlib import Path
from typing import ClassVar

import numpy as np

from oldfilm.codebook import Codebook, Method, Unfader, cast, far_share, to_trace
from oldfilm.codebook.density import rgb_density
from oldfilm.errors import OldfilmError
from oldfilm.imaging.colour import shrink
from oldfilm.imaging.lazy import LazyFrames
from oldfilm.stages.protocol import Change

_VERSION = 1
"""Raise it when the same frames, method and codebook would give other pixels."""

_SPAN, _WITNESSES = 96, 6
"""Fading is surveyed once in so many frames, from so many of them."""
_SAME_PICTURE, _JUMP = 0.85, 0.06
"""A correlation of edges, and a change of colour in density, from one frame to the next."""


@dataclass(frozen=True)
class Unfade:
    """Fading changes slowly along a reel, so frames share their surveys and cannot flicker."""

    layer: ClassVar[str] = "unfaded"
    trace: ClassVar[str] = "distance"
    """The distance from the codebook, times `codebook.TRACE_SCALE`: above 50 is far."""
    uses_torch: ClassVar[bool] = False

    codebook: Path
    method: Method = "fit"

    def identity(self) -> dict[str, str | int]:
        return {
            "version": _VERSION,
            "method": self.method,
            "codebook_sha256": _sha256(self.codebook, _stamp(self.codebook)),
            "weights_sha256": _sha256(cast.WEIGHTS, ()),
        }

    @staticmethod
    def read_trace(trace: np.ndarray) -> tuple[np.ndarray, dict[str, float]]:
        return np.zeros_like(trace), {"misfit": far_share(trace)}

    def unfader(self, wavelengths: tuple[float, ...] | None = None) -> Unfader:
        """For RGB, or for cubes on these wavelengths. It is loaded once for a process."""
        return _unfader(self.codebook, _stamp(self.codebook), self.method, wavelengths)

    def __call__(self, frames: Sequence[np.ndarray], device: str) -> Iterator[Change]:
        unfader = self.unfader()
        passages = (LazyFrames(frames.__getitem__, numbers) for numbers in _passages(frames))
        surveys = chain.from_iterable(_surveys(unfader, passage) for passage in passages)
        for number, survey in enumerate(surveys):
            change, distance = unfader.change(frames[number], survey)
            yield Change(change, to_trace(distance))


def _passages(frames: Sequence[np.ndarray]) -> Iterator[range]:
    """Splits a shot where the picture stays but its colour jumps, as at a splice of two prints."""
    thumbnails = (rgb_density(shrink(np.nan_to_num(frame), 24)) for frame in frames)
    start = 0
    for number, (before, after) in enumerate(pairwise(thumbnails), 1):
        a, b = (np.diff(x.mean(-1)).ravel() for x in (before, after))
        same_picture = a @ b > _SAME_PICTURE * np.linalg.norm(a) * np.linalg.norm(b)
        if same_picture and np.median((after - before).std(-1)) > _JUMP:
            yield range(start, number)
            start = number
    yield range(start, len(frames))


def _surveys(unfader: Unfader, frames: Sequence[np.ndarray]) -> Iterator[np.ndarray]:
    """One for each frame, gliding from the middle of each span to the middle of the next."""
    edges = np.linspace(0, len(frames), -(-len(frames) // _SPAN) + 1)
    done, before = 0, None
    for start, stop in pairwise(edges):
        witnesses = np.unique(np.linspace(start, stop, 2 * _WITNESSES + 1)[1::2].astype(int))
        survey = unfader.survey(frames[number] for number in witnesses.tolist())
        middle = int(start + stop) // 2
        for step in range(middle - done):
            yield (
                survey if before is None else before + (survey - before) * (step / (middle - done))
            )
        done, before = middle, survey
    yield from (survey for _ in range(done, len(frames)))


def _stamp(path: Path) -> tuple[int, ...]:
    """Changes when the file does, so that a long-lived worker notices a rebuilt codebook."""
    if not path.is_file():
        raise OldfilmError(f"There is no codebook at {path}: check the path, or build one.")
    status = path.stat()
    return status.st_ino, status.st_size, status.st_mtime_ns


@lru_cache(64)
def _sha256(path: Path, stamp: tuple[int, ...]) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@lru_cache(8)
def _unfader(
    path: Path, stamp: tuple[int, ...], method: Method, wavelengths: tuple[float, ...] | None
) -> Unfader:
    return Unfader(Codebook.load(path), method, np.array(wavelengths) if wavelengths else None)
