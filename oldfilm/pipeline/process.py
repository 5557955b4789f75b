"""The one runner: a stage over a shot, from one layer of the store to the next."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np

from oldfilm.imaging.colour import add_change, to_rgb
from oldfilm.imaging.lazy import LazyFrames
from oldfilm.imaging.picture import Picture
from oldfilm.media.cube_scan import rendering
from oldfilm.pipeline.progress import log
from oldfilm.pipeline.tiles import TILE_DISTANCE, UNFADED_CUBE, TileJob, read_cube, unfaded_bands
from oldfilm.schemas.manifest import Failure, Manifest, Receipt, Shot
from oldfilm.stages.protocol import Stage
from oldfilm.store.layer import Layer
from oldfilm.store.reel import Reel

_BYTES_FOR_A_PIXEL = 700


class Step(NamedTuple):
    """A stage's place in a reel's chain of layers."""

    kind: type[Stage]
    source: str

    @property
    def layer(self) -> str:
        return self.kind.layer


class _Made(NamedTuple):
    frame: np.ndarray
    trace: np.ndarray
    finite: bool = True


@dataclass(frozen=True)
class Job:
    """One shot of one layer: all that a worker needs, and no pixels."""

    unit: ClassVar[str] = "frames"

    reel: Reel
    step: Step
    number: int
    shot: Shot
    picture: Picture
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
        return _BYTES_FOR_A_PIXEL * self.picture.width * self.picture.height

    @property
    def uses_torch(self) -> bool:
        return self.stage is not None and self.stage.uses_torch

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
        hashes, trace_hashes, non_finite = [], [], []
        for number, made in zip(frames, self._make(device), strict=True):
            reel.check_lease()
            hashes.append(target.write(number, made.frame))
            trace_hashes.append(traces.write(number, made.trace))
            non_finite += [] if made.finite else [number]
            tick()
        target.sync(frames)
        traces.sync(frames)
        receipt = Receipt(
            shot=self.shot,
            fingerprint=self.fingerprint,
            treatment=self.stage.identity() if self.stage else {},
            hashes=tuple(hashes),
            trace_hashes=tuple(trace_hashes),
            non_finite=tuple(non_finite),
        )
        reel.drop(Failure, self.layer, self.shot)
        reel.put(receipt, self.layer, self.shot)

    def _make(self, device: str) -> Iterator[_Made]:
        source, numbers = Layer(self.reel.store, self.step.source), self.shot.frames
        if self.stage is None:
            blank = np.zeros(self.picture.shape[:2], np.uint8)
            yield from (_Made(source.read(number), blank) for number in numbers)
            return
        frames = LazyFrames(lambda number: to_rgb(source.read(number), self.picture), numbers)
        for number, (change, trace) in zip(numbers, self.stage(frames, device), strict=True):
            frame, finite = source.read(number), bool(np.isfinite(change).all())
            yield _Made(add_change(frame, change, self.picture) if finite else frame, trace, finite)


class RenderJob(Job):
    """Gathers a cube's unfaded tiles into a frame, which is then checked like any other."""

    def _make(self, device: str) -> Iterator[_Made]:
        manifest, store = self.reel.need(Manifest), self.reel.store
        for number in self.shot.frames:
            pieces = (values for _, values in read_cube(self.reel, UNFADED_CUBE, number))
            frame = rendering(pieces, unfaded_bands(manifest), manifest.recipe.cubes.lamp)
            yield _Made(frame, Layer(store, TILE_DISTANCE).read(number))


Work = Job | TileJob
