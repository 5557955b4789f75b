"""Cubes in the store, which are written and checked a tile at a time."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from oldfilm.schemas.manifest import Tile, TileReceipt, digest
from oldfilm.schemas.recipe import Recipe
from oldfilm.schemas.scan import ScanInfo
from oldfilm.stages.unfade_cube import bands_of
from oldfilm.store.cube_layer import CHUNK_ROWS
from oldfilm.store.layer import FrameLost, Layer, frame_hash
from oldfilm.store.reel import Reel

SCAN_CUBE, UNFADED_CUBE, TILE_DISTANCE = "scan_cube", "unfaded_cube", "tile_distance"
CUBE_BANDS = {SCAN_CUBE: "band", UNFADED_CUBE: "unfaded_band"}
"""The name of each cube layer's last dimension."""

STRIP_BYTES = 50_000_000
_STRIPS = 7
"""To a tile, at most. A task of less than a second would be mostly Prefect's overhead."""


def tiles(info: ScanInfo, frame: int) -> list[Tile]:
    """Bands of rows of about equal height, as wide as the cube and with all its wavelengths."""
    assert info.cubes
    height, chunk = info.picture.height, 4 * CHUNK_ROWS * info.picture.width
    strip = CHUNK_ROWS * max(STRIP_BYTES // (chunk * len(info.cubes.wavelengths)), 1)
    chunks, count = -(-height // CHUNK_ROWS), -(-height // (strip * _STRIPS))
    edges = (min(chunks * n // count * CHUNK_ROWS, height) for n in range(count + 1))
    return [Tile(frame=frame, top=a, bottom=b, strip=strip) for a, b in pairwise(edges)]


def read_cube(
    reel: Reel, layer: str, info: ScanInfo, frame: int
) -> Iterator[tuple[slice, np.ndarray]]:
    """A frame's strips, checked against their receipts. A bad tile loses its own, and is redone."""
    for tile in tiles(info, frame):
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


def unfaded_bands(recipe: Recipe, info: ScanInfo) -> np.ndarray:
    assert info.cubes
    return bands_of(recipe.stages, info.cubes.wavelengths)
