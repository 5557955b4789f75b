"""Passes: the jobs that ingest, measure and encode a reel, a piece at a time."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import ClassVar, NoReturn

from oldfilm.imaging.picture import Picture
from oldfilm.imaging.threads import in_parallel
from oldfilm.pipeline.scheduling import Scheduled
from oldfilm.schemas.manifest import Shot
from oldfilm.store.files import threads_for
from oldfilm.store.reel import Reel

_PIXELS = 4_000_000, 100_000_000
"""In a piece. A smaller one would be mostly overhead, and a larger one would leave workers idle."""
_LONGEST = 24, 250
"""The least and the most that a piece's greatest length may be, in frames."""
_BYTES_FOR_A_PIXEL = 60


def pieces_of(shots: Sequence[Shot], picture: Picture) -> list[Shot]:
    """Runs of frames that end at cuts, so that a changed shot outdates few other frames.

    They are the same on every machine. Long shots are split, and very short ones run on.
    """
    pixels, end, edges = picture.width * picture.height, shots[-1].stop, [0]
    shortest = min(max(_PIXELS[0] // pixels, 2), _LONGEST[0])
    longest = min(max(_PIXELS[1] // pixels, _LONGEST[0]), _LONGEST[1])
    for shot in shots:
        for part in shot.split(longest):
            if min(part.stop - edges[-1], end - part.stop) >= shortest:
                edges.append(part.stop)
    return [Shot(start=start, stop=stop) for start, stop in pairwise([*edges, end])]


@dataclass(frozen=True)
class Pass(Scheduled, ABC):
    """A job with no stage. It leaves a record, and its failure ends the run."""

    stops_at_deadline = False  # So that a reel whose shots are all done is archived.
    failure_ends_run = True
    dismisses_idle_workers = False
    uses_torch: ClassVar[bool] = False
    stage: ClassVar[None] = None

    reel: Reel
    label: str
    piece: Shot
    picture: Picture

    @property
    def title(self) -> str:
        return f"{self.reel.name}: {self.label} ({self.piece})"

    @property
    def size(self) -> int:
        return len(self.piece.frames)

    @property
    def memory(self) -> int:
        return _BYTES_FOR_A_PIXEL * self.picture.width * self.picture.height

    @abstractmethod
    def is_done(self) -> bool: ...

    @abstractmethod
    def run(self, device: str, tick: Callable[[], object]) -> None: ...

    def fail(self, error: Exception) -> NoReturn:
        raise error


def undone[P: Pass](jobs: Sequence[P]) -> list[P]:
    """The jobs that have no current record, longest first."""
    threads = threads_for(jobs[0].reel.folder) if jobs else 0
    done = in_parallel(lambda job: job.is_done(), jobs, threads)
    left = (job for job, is_done in zip(jobs, done, strict=True) if not is_done)
    return sorted(left, key=lambda job: -job.size)
