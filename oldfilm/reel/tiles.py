"""Cubes in the store: ingested, unfaded and checked a tile at a time."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import ClassVar

import numpy as np

from oldfilm.imaging.picture import Picture
from oldfilm.media.envi.cube_scan import CubeScan
from oldfilm.progress import log
from oldfilm.schemas.manifest import Failure, Manifest, Shot, Tile, TileReceipt, digest
from oldfilm.schemas.scan import ScanInfo
from oldfilm.stages import configure
from oldfilm.stages.unfade import Unfade
from oldfilm.stages.unfade_cube import bands_of, unfade_rows
from oldfilm.store.cube_layer import CHUNK_ROWS, cube_layer
from oldfilm.store.layer import FrameLost, Layer, frame_hash
from oldfilm.store.reel import Reel

SCAN_CUBE, UNFADED_CUBE, TILE_DISTANCE = "scan_cube", "unfaded_cube", "tile_distance"
UNFADED_BAND = "unfaded_band"

_STRIP_BYTES = 50_000_000
_STRIPS = 7
"""To a tile, at most. A task of less than a second would be mostly Prefect's overhead."""


def tiles(info: ScanInfo, frame: int) -> list[Tile]:
    """Bands of rows of about equal height, as wide as the cube and with all its wavelengths."""
    assert info.cubes
    height, chunk = info.picture.height, 4 * CHUNK_ROWS * info.picture.width
    strip = CHUNK_ROWS * max(_STRIP_BYTES // (chunk * len(info.cubes.wavelengths)), 1)
    chunks, count = -(-height // CHUNK_ROWS), -(-height // (strip * _STRIPS))
    edges = (min(chunks * n // count * CHUNK_ROWS, height) for n in range(count + 1))
    return [Tile(frame=frame, top=a, bottom=b, strip=strip) for a, b in pairwise(edges)]


def ingest_cubes(reel: Reel, scan: CubeScan) -> None:
    info = scan.info
    shape = len(scan.cubes), *info.picture.shape[:2]
    layer = cube_layer(reel.store, SCAN_CUBE, shape, "band", scan.wavelengths)
    for frame, cube in enumerate(scan.cubes):
        for tile in tiles(info, frame):
            hashes = (layer.write(frame, np.ascontiguousarray(cube[r]), r) for r in tile.strips)
            receipt = TileReceipt(fingerprint="", hashes=tuple(hashes))
            layer.sync([frame], slice(tile.top, tile.bottom))
            reel.put(receipt, SCAN_CUBE, tile)


def read_cube(reel: Reel, layer: str, frame: int) -> Iterator[tuple[slice, np.ndarray]]:
    """A frame's strips, checked against their receipts. A bad tile loses its own, and is redone."""
    for tile in tiles(reel.need(Manifest).info, frame):
        receipt = reel.get(TileReceipt, layer, tile)
        for index, rows in enumerate(tile.strips):
            try:
                values = Layer(reel.store, layer).read(frame, rows)
                if receipt is None or frame_hash(values) != receipt.hashes[index]:
                    raise FrameLost(f"{tile} of {layer} in {reel.store} is damaged: run it again.")
            except FrameLost:
                reel.drop(TileReceipt, layer, tile)
                raise
            yield rows, values


def cube_hashes(reel: Reel, layer: str, info: ScanInfo, frame: int) -> list[str | None]:
    receipts = (reel.get(TileReceipt, layer, tile) for tile in tiles(info, frame))
    return [digest(receipt.hashes) if receipt else None for receipt in receipts]


def unfaded_bands(manifest: Manifest) -> np.ndarray:
    return bands_of(manifest.recipe.codebooks[0])


@dataclass(frozen=True)
class TileJob:
    """One tile of one cube. A worker loads the codebook that it names once."""

    layer: ClassVar[str] = UNFADED_CUBE
    uses_torch: ClassVar[bool] = False
    size: ClassVar[int] = 1
    unit: ClassVar[str] = "tiles"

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
        return 5 * _STRIP_BYTES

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

    def fail(self, reason: str) -> None:
        log.warning("%s failed: %s", self.title, reason)
        shot = Shot(start=self.tile.frame, stop=self.tile.frame + 1)
        self.reel.put(Failure(reason=reason), Unfade.layer, shot)


def open_tile_jobs(reel: Reel) -> list[TileJob]:
    """The tiles that are missing or outdated, their old receipts removed. None for a film."""
    manifest = reel.need(Manifest)
    info, pending = manifest.info, []
    if not info.cubes or not manifest.recipe.codebooks:
        return []
    wanted = unfaded_bands(manifest)
    for frame in range(reel.length):
        stage = configure(Unfade, manifest.recipe.at(frame))
        assert stage is None or isinstance(stage, Unfade)
        inputs = cube_hashes(reel, SCAN_CUBE, info, frame)
        fingerprint = digest(inputs, stage and stage.identity(), wanted.tolist())
        for tile in tiles(info, frame):
            bands = info.cubes.wavelengths, tuple(wanted.tolist())
            job = TileJob(reel, tile, info.picture, stage, *bands, fingerprint)
            if not job.is_done():
                reel.drop(TileReceipt, UNFADED_CUBE, tile)
                pending.append(job)
    shape = reel.length, *info.picture.shape[:2]
    cube_layer(reel.store, UNFADED_CUBE, shape, UNFADED_BAND, wanted)
    sizes = dict(zip(("frame", "y", "x"), shape, strict=True))
    Layer.require(reel.store, TILE_DISTANCE, sizes, np.dtype("u1"), {}, CHUNK_ROWS)
    return pending
