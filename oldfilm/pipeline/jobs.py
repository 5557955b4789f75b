"""Jobs: a stage over a shot or a tile, from one layer of the store to the next."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from typing import Any, ClassVar, NamedTuple

import numpy as np

from oldfilm.errors import sentence
from oldfilm.imaging.colour import add_change, move, widened
from oldfilm.imaging.lazy import LazyFrames, spare_threads
from oldfilm.imaging.picture import Picture
from oldfilm.imaging.shot_frames import ShotFrames
from oldfilm.imaging.threads import in_parallel
from oldfilm.media.envi.cube_scan import rendering
from oldfilm.pipeline.passes import Pass
from oldfilm.pipeline.scheduling import Scheduled
from oldfilm.progress import log
from oldfilm.reel.area import Area
from oldfilm.reel.plan import Step
from oldfilm.reel.tiles import (
    CUBE_BANDS,
    SCAN_CUBE,
    STRIP_BYTES,
    TILE_DISTANCE,
    UNFADED_CUBE,
    read_cube,
)
from oldfilm.schemas.manifest import Failure, Manifest, Receipt, Shot, Tile, TileReceipt
from oldfilm.stages.protocol import Change, Stage
from oldfilm.stages.unfade import Unfade
from oldfilm.stages.unfade_cube import unfade_rows
from oldfilm.store.cube_layer import wavelengths_of
from oldfilm.store.layer import FrameLost, Layer
from oldfilm.store.reel import Reel

_NEIGHBOURING_FRAMES = 6
_BYTES_FOR_A_PIXEL, _MOST_FOR_A_NETWORK = 340, 800_000_000


class _Made(NamedTuple):
    frame: np.ndarray
    trace: np.ndarray
    change: Change | None = None
    finite: bool = True


class _Written(NamedTuple):
    """What a receipt keeps of one frame."""

    hash: str
    trace_hash: str
    finite: bool = True
    transform: tuple[float, ...] = ()
    figures: dict[str, Any] = {}  # noqa: RUF012
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class Job(Scheduled):
    """One shot of one layer, or a piece of a long one: all that a worker needs, and no pixels."""

    reel: Reel
    step: Step
    number: int
    shot: Shot
    """The frames that it writes."""
    context: range
    """The frames that it reads."""
    area: Area
    stage: Stage | None
    """None where the recipe leaves this shot as it is."""
    fingerprint: str
    reads: tuple[str, ...] = ()
    """The earlier layers and traces that the stage is shown."""

    @property
    def picture(self) -> Picture:
        return self.step.given

    @property
    def layer(self) -> str:
        return self.step.layer

    label = layer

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
        """Threads that write while the stage computes, where the worker has cores to spare."""
        return spare_threads(self.picture.width * self.picture.height) // 2

    def is_done(self) -> bool:
        receipt = self.reel.get(Receipt, self.layer, self.shot)
        return receipt is not None and receipt.fingerprint == self.fingerprint

    def fail(self, error: Exception) -> None:
        self.reel.put(_failure(self.title, error), self.layer, self.shot)

    def run(self, device: str, tick: Callable[[], object]) -> None:
        """Write the frames and their traces, then the receipt. `tick` is called for each frame."""
        reel, frames = self.reel, self.shot.frames
        target, traces = Layer(reel.store, self.layer), Layer(reel.store, self.step.kind.trace)

        def write(numbered: tuple[int, _Made]) -> _Written:
            number, (frame, trace, change, finite) = numbered
            reel.check_lease()
            hashes = target.write(number, frame), traces.write(number, trace)
            if change is None:
                return _Written(*hashes)
            return _Written(
                *hashes, finite, change.terms * finite, dict(change.figures), change.notes
            )

        made, written = zip(frames, self._make(device), strict=True), {}
        for number, result in zip(frames, in_parallel(write, made, self._threads), strict=True):
            written[number] = result
            tick()
        receipt = Receipt(
            shot=self.shot,
            fingerprint=self.fingerprint,
            treatment=self.stage.identity() if self.stage else {},
            hashes=tuple(each.hash for each in written.values()),
            trace_hashes=tuple(each.trace_hash for each in written.values()),
            non_finite=tuple(n for n, each in written.items() if not each.finite),
            transforms={n: each.transform for n, each in written.items() if each.transform},
            figures={n: each.figures for n, each in written.items() if each.figures},
            notes=tuple(dict.fromkeys(note for each in written.values() for note in each.notes)),
        )
        self._commit(receipt, target, traces)

    def _commit(self, receipt: Receipt, *written: Layer) -> None:
        """Store the receipt, once the frames that it vouches for are on the disk."""
        for layer in written:
            layer.sync(self.shot.frames)
        self.reel.drop(Failure, self.layer, self.shot)
        self.reel.put(receipt, self.layer, self.shot)

    def _make(self, device: str) -> Iterator[_Made]:
        store, numbers = self.reel.store, self.shot.frames
        source, made = Layer(store, self.step.source), self.step.made
        if self.stage is None:
            blank = np.zeros(made.shape[:2], np.uint8)
            return (_Made(widened(source.read(number), made), blank) for number in numbers)

        # A stage has only just read the frame that it has finished, and often those around it.
        read = lru_cache(_NEIGHBOURING_FRAMES)(source.read)

        def apply(numbered: tuple[int, Change]) -> _Made:
            number, change = numbered
            shown, treated = self.area.shown(number).slices, self.area.treated(number).slices
            frame, trace = widened(read(number), made), np.zeros(made.shape[:2], np.uint8)
            if not np.isfinite(change.rgb.sum() + sum(change.terms)):
                return _Made(frame, trace, change, finite=False)
            result = move(frame, change.terms, made, shown)
            if result is frame:
                result = frame.copy()
            chroma_only = self.step.kind.adds_colour
            result[shown] = add_change(result[shown], change.rgb, made, chroma_only=chroma_only)
            trace[shown] = change.trace
            if shown == treated:
                return _Made(result, trace, change)
            frame, marks = frame.copy(), np.zeros_like(trace)
            frame[treated], marks[treated] = result[treated], trace[treated]
            return _Made(frame, marks, change)

        layers = (Layer(store, name) for name in self.reads)
        earlier = {layer.name: self._frames(layer, layer.read) for layer in layers}
        frames = replace(self._frames(source, read), earlier=earlier)
        wanted = slice(numbers.start - self.context.start, numbers.stop - self.context.start)
        changes = zip(numbers, self.stage(frames, device, wanted), strict=True)
        return in_parallel(apply, changes, self._threads)

    def _frames(self, layer: Layer, read: Callable[[int], np.ndarray]) -> Any:
        """A layer as the stage is shown it: pictures as RGB, and traces as they are."""
        area, numbers, unknown = self.area, self.context, (np.nan,) * 3

        def shown(number: int) -> np.ndarray:
            return read(number)[area.shown(number).slices]

        if layer.array.ndim == 3:
            return LazyFrames(shown, numbers)
        origins = np.array([area.shown(n)[:2] for n in numbers]) if area.shifts else None
        film = np.array([area.film.get(n, unknown) for n in numbers]) if area.film else None
        return ShotFrames(shown, numbers, layer.picture, origins, film)


class RenderJob(Job):
    """Gathers a cube's unfaded tiles into a frame, which is then checked like any other."""

    def _make(self, device: str) -> Iterator[_Made]:
        manifest, store = self.reel.need(Manifest), self.reel.store
        for number in self.shot.frames:
            pieces = (
                values for _, values in read_cube(self.reel, UNFADED_CUBE, manifest.info, number)
            )
            frame = rendering(
                pieces, wavelengths_of(store, CUBE_BANDS[UNFADED_CUBE]), manifest.recipe.cubes.lamp
            )
            found = (
                self.stage.findings(Change.none(frame)) if isinstance(self.stage, Unfade) else None
            )
            yield _Made(frame, Layer(store, TILE_DISTANCE).read(number), found)


@dataclass(frozen=True)
class TileJob(Scheduled):
    """One tile of one cube. A worker loads the codebook that it names once."""

    label: ClassVar[str] = UNFADED_CUBE
    uses_torch: ClassVar[bool] = False
    size: ClassVar[int] = 1
    unit = "tiles"

    reel: Reel
    tile: Tile
    picture: Picture
    stage: Unfade | None
    given: tuple[float, ...]
    wanted: tuple[float, ...]
    fingerprint: str

    @property
    def title(self) -> str:
        return f"{self.reel.name}: unfade {self.tile}"

    @property
    def memory(self) -> int:
        return 5 * STRIP_BYTES

    def is_done(self) -> bool:
        receipt = self.reel.get(TileReceipt, UNFADED_CUBE, self.tile)
        return receipt is not None and receipt.fingerprint == self.fingerprint

    def run(self, device: str, tick: Callable[[], object]) -> None:
        reel, frame, whole = self.reel, self.tile.frame, slice(self.tile.top, self.tile.bottom)
        source, target, traces = (
            Layer(reel.store, name) for name in (SCAN_CUBE, UNFADED_CUBE, TILE_DISTANCE)
        )
        height, bands = self.picture.height, (np.array(self.given), np.array(self.wanted))
        hashes = []
        for rows in self.tile.strips:
            result = unfade_rows(partial(source.read, frame), rows, height, self.stage, *bands)
            reel.check_lease()
            hashes.append(target.write(frame, np.ascontiguousarray(result.values), rows))
            traces.write(frame, result.trace, rows)
        target.sync([frame], whole)
        traces.sync([frame], whole)
        receipt = TileReceipt(fingerprint=self.fingerprint, hashes=tuple(hashes))
        reel.put(receipt, UNFADED_CUBE, self.tile)
        tick()

    def fail(self, error: Exception) -> None:
        shot = Shot(start=self.tile.frame, stop=self.tile.frame + 1)
        self.reel.put(_failure(self.title, error), Unfade.layer, shot)


def _failure(title: str, error: Exception) -> Failure:
    """The record of a job's own failure. An input that was lost is the run's to make again."""
    if isinstance(error, FrameLost):
        raise error
    log.warning("%s failed: %s", title, reason := sentence(error).rstrip("."))
    return Failure(reason=reason)


type Work = Job | TileJob | Pass
