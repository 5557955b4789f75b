"""The one runner: a stage over a shot, from one layer of the store to the next."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import ClassVar, NamedTuple

import numpy as np

from oldfilm.imaging.colour import add_change, in_colour, to_rgb, widened
from oldfilm.imaging.lazy import LazyFrames, spare_threads
from oldfilm.imaging.overscan import Rectangle
from oldfilm.imaging.picture import Picture
from oldfilm.imaging.threads import in_parallel
from oldfilm.media.envi.cube_scan import rendering
from oldfilm.progress import log
from oldfilm.reel.tiles import TILE_DISTANCE, UNFADED_BAND, UNFADED_CUBE, TileJob, read_cube
from oldfilm.schemas.manifest import Failure, Manifest, Receipt, Shot
from oldfilm.stages.protocol import Change, Stage
from oldfilm.store.cube_layer import wavelengths_of
from oldfilm.store.layer import Layer
from oldfilm.store.reel import Reel

_BYTES_FOR_A_PIXEL, _MOST_FOR_A_NETWORK = 250, 800_000_000

_LONGEST_PIECE = 250
"""In frames. It is the same on every machine, so that the pixels are too."""


class Step(NamedTuple):
    """A stage's place in a reel's chain of layers."""

    kind: type[Stage]
    source: str

    @property
    def layer(self) -> str:
        return self.kind.layer

    def picture(self, given: Picture) -> Picture:
        """Of the frames that it makes."""
        return in_colour(given) if self.kind.adds_colour else given

    def pieces(self, shot: Shot) -> list[Shot]:
        """A shot's frames, in the equal runs that workers take."""
        length = len(shot.frames)
        count = 1 if self.kind.context is None else -(-length // _LONGEST_PIECE)
        edges = (shot.start + length * number // count for number in range(count + 1))
        return [Shot(start=start, stop=stop) for start, stop in pairwise(edges)]


class _Made(NamedTuple):
    frame: np.ndarray
    trace: np.ndarray
    finite: bool = True


@dataclass(frozen=True)
class Job:
    """One shot of one layer, or a piece of a long one: all that a worker needs, and no pixels."""

    unit: ClassVar[str] = "frames"

    reel: Reel
    step: Step
    number: int
    shot: Shot
    """The frames that it writes."""
    context: range
    """The frames that it reads."""
    picture: Picture
    rectangle: Rectangle
    stage: Stage | None
    """None where the recipe leaves this shot as it is."""
    fingerprint: str

    @property
    def layer(self) -> str:
        return self.step.layer

    @property
    def title(self) -> str:
        return f"{self.reel.name}: {self.layer} shot {self.number} ({self.shot})"

    @property
    def size(self) -> int:
        return len(self.shot.frames)

    @property
    def memory(self) -> int:
        frames = _BYTES_FOR_A_PIXEL * self.picture.width * self.picture.height
        return frames + self.uses_torch * min(4 * frames, _MOST_FOR_A_NETWORK)

    @property
    def uses_torch(self) -> bool:
        return self.stage is not None and self.stage.uses_torch

    @property
    def _threads(self) -> int:
        """For writing while the stage computes, where the worker has cores to spare."""
        return spare_threads(self.picture.width * self.picture.height) // 2

    def is_done(self) -> bool:
        receipt = self.reel.get(Receipt, self.layer, self.shot)
        return receipt is not None and receipt.fingerprint == self.fingerprint

    def fail(self, reason: str) -> None:
        log.warning("%s failed: %s", self.title, reason)
        self.reel.put(Failure(reason=reason), self.layer, self.shot)

    def run(self, device: str, tick: Callable[[], object]) -> None:
        """Write the frames and their traces, then the receipt. `tick` is called for each frame."""
        reel, frames = self.reel, self.shot.frames
        target, traces = Layer(reel.store, self.layer), Layer(reel.store, self.step.kind.trace)

        def write(numbered: tuple[int, _Made]) -> tuple[str, str, bool]:
            number, made = numbered
            reel.check_lease()
            return target.write(number, made.frame), traces.write(number, made.trace), made.finite

        written = []
        for result in in_parallel(
            write, zip(frames, self._make(device), strict=True), self._threads
        ):
            written.append(result)
            tick()
        hashes, trace_hashes, finite = zip(*written, strict=True)
        target.sync(frames)
        traces.sync(frames)
        receipt = Receipt(
            shot=self.shot,
            fingerprint=self.fingerprint,
            treatment=self.stage.identity() if self.stage else {},
            hashes=hashes,
            trace_hashes=trace_hashes,
            non_finite=tuple(n for n, good in zip(frames, finite, strict=True) if not good),
        )
        reel.drop(Failure, self.layer, self.shot)
        reel.put(receipt, self.layer, self.shot)

    def _make(self, device: str) -> Iterator[_Made]:
        source, numbers = Layer(self.reel.store, self.step.source), self.shot.frames
        made, inside = self.step.picture(self.picture), self.rectangle.slices
        if self.stage is None:
            blank = np.zeros(made.shape[:2], np.uint8)
            return (_Made(widened(source.read(number), made), blank) for number in numbers)

        def apply(numbered: tuple[int, Change]) -> _Made:
            number, (change, marks) = numbered
            frame, trace = widened(source.read(number), made), np.zeros(made.shape[:2], np.uint8)
            trace[inside] = marks
            if finite := bool(np.isfinite(change.sum())):
                chroma_only = self.step.kind.adds_colour
                frame[inside] = add_change(frame[inside], change, made, chroma_only=chroma_only)
            return _Made(frame, trace, finite)

        frames = LazyFrames(lambda n: to_rgb(source.read(n)[inside], self.picture), self.context)
        wanted = slice(numbers.start - self.context.start, numbers.stop - self.context.start)
        changes = zip(numbers, self.stage(frames, device, wanted), strict=True)
        return in_parallel(apply, changes, self._threads)


class RenderJob(Job):
    """Gathers a cube's unfaded tiles into a frame, which is then checked like any other."""

    def _make(self, device: str) -> Iterator[_Made]:
        manifest, store = self.reel.need(Manifest), self.reel.store
        for number in self.shot.frames:
            pieces = (values for _, values in read_cube(self.reel, UNFADED_CUBE, number))
            frame = rendering(
                pieces, wavelengths_of(store, UNFADED_BAND), manifest.recipe.cubes.lamp
            )
            yield _Made(frame, Layer(store, TILE_DISTANCE).read(number))


Work = Job | TileJob
