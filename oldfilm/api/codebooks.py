"""Build a codebook from files."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial
from pathlib import Path
from typing import Literal

import cv2
import numpy as np
from threadpoolctl import threadpool_limits

from oldfilm import codebook, media
from oldfilm.api.outputs import drafting
from oldfilm.codebook import Capture, Codebook
from oldfilm.errors import OldfilmError
from oldfilm.imaging.colour import luma, to_rgb
from oldfilm.imaging.lazy import LazyFrames
from oldfilm.imaging.picture import Picture
from oldfilm.media.envi.cube_scan import CubeScan
from oldfilm.pipeline.intake.preflight import AnyScan, open_any
from oldfilm.progress import bar, log
from oldfilm.schemas.recipe import CubeSettings, make_recipe
from oldfilm.store.layer import Layer
from oldfilm.store.paths import Place, local


def build_codebook(
    book: Place,
    pairs: Sequence[tuple[Place, Place]],
    *,
    masks: Sequence[Place] = (),
    extend: Place | None = None,
    compact: int | None = None,
    stride: int | None = None,
    cubes: CubeSettings | None = None,
    transfer: Literal["log", "display"] | None = None,
) -> Path:
    """Write `book`, which must not exist, and a picture of its overlays as `book`.png.

    Each pair is a good and a faded frame, cube or reel. `masks` has a picture for each pair, white
    where its faded frame is to be left out. `extend` names a codebook to start from, and `compact`
    the count of centroids to end with. `transfer` is as in a recipe, for all of the frames.
    """
    if masks and len(masks) != len(pairs):
        raise OldfilmError(f"There are {len(pairs)} pairs and {len(masks)} masks: give one each.")
    target, settings = local(book), make_recipe(cubes=cubes, transfer=transfer)
    earlier = Codebook.load(local(extend)) if extend else None
    scans = [[open_any(local(place), settings, alone=True) for place in pair] for pair in pairs]
    with (
        drafting(target, *(scan.path for pair in scans for scan in pair)) as draft,
        threadpool_limits(1),  # The matrices are small, and further threads only spin.
    ):
        read = lru_cache(1)(Layer.read)  # However many pairs there are, one frame is held.
        frames = (
            (*captures, _mask(local(masks[number])) if masks else None)
            for number, (good, faded) in enumerate(scans)
            for captures in _matched(good, faded, draft.with_name(f".pair{number}"), read)
        )
        if earlier is None:
            built = codebook.build(frames, stride)
        else:
            built = codebook.extend(earlier, frames, stride) if scans else earlier
        built = built if compact is None else codebook.compact(built, compact)
        built.save(draft)
        overlay = cv2.imencode(".png", built.picture()[..., ::-1])[1]
        draft.with_name(f"{draft.name}.png").write_bytes(overlay.data)
    for source in built.sources:
        log.info(
            "good %s, faded %s: registered to %.2f pixels", source.good, source.faded, source.error
        )
    log.info("Check in %s.png that the frames of each pair lie on each other.", target)
    return target


def _mask(path: Path) -> np.ndarray:
    scan = media.open_scan(path, alone=True)
    return luma(to_rgb(next(scan.frames()), scan.info.picture)) > 0.5


def _matched(
    good: AnyScan, faded: AnyScan, scratch: Path, read: Callable[[Layer, int], np.ndarray]
) -> Iterator[tuple[Capture, Capture]]:
    reels = _Reel(good, scratch / "good"), _Reel(faded, scratch / "faded")
    single = len(reels[0]) == len(reels[1]) == 1
    for a, b in [(0, 0)] if single else codebook.match_frames(reels[0].frames, reels[1].frames):
        yield reels[0].capture(a, read), reels[1].capture(b, read)


@dataclass(frozen=True)
class _Reel:
    """A scan's frames in any order, which video does not allow by itself."""

    scan: AnyScan
    store: Path

    @cached_property
    def _layer(self) -> Layer:
        layer = Layer.for_pictures(self.store, "frames", 1, self.scan.info.picture)
        layer.fill(bar(f"read {self.scan.name}", self.scan.expected_frames, self.scan.frames()))
        return layer

    def __len__(self) -> int:
        return len(self.scan.cubes if isinstance(self.scan, CubeScan) else self._layer)

    @property
    def frames(self) -> LazyFrames:
        """The frames as RGB."""
        layer, picture = self._layer, self.scan.info.picture
        return LazyFrames(lambda number: to_rgb(layer.read(number), picture), range(len(layer)))

    def capture(self, number: int, read: Callable[[Layer, int], np.ndarray]) -> Capture:
        scan = self.scan
        name = scan.path.name + (f" frame {number}" if len(self) > 1 else "")
        if isinstance(scan, CubeScan):
            return Capture(name, scan.cubes[number], scan.wavelengths)
        rows = _Rows(partial(read, self._layer, number), scan.info.picture)
        return Capture(name, rows, encoding=rows.picture.encoding)


@dataclass(frozen=True)
class _Rows:
    """A native frame as RGB, converted only as its rows are asked for."""

    frame: Callable[[], np.ndarray]
    picture: Picture

    @property
    def shape(self) -> tuple[int, int, int]:
        return self.picture.height, self.picture.width, 3

    def __getitem__(self, rows: slice) -> np.ndarray:
        return to_rgb(self.frame()[rows], self.picture).clip(0, 1)
