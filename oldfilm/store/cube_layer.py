"""Layers of cubes, which are too large for one chunk or one task."""

import numpy as np
import zarr

from oldfilm.schemas.location import Location
from oldfilm.store.layer import Layer, index, zarr_store

CHUNK_ROWS = 8
"""Few, so that reading a tile's margin costs little. A tile is a whole number of chunks."""


def cube_layer(
    store: Location, name: str, shape: tuple[int, int, int], band: str, wavelengths: np.ndarray
) -> Layer:
    """The float32 layer `(frame, y, x, band)`, with `band` as a coordinate in nanometres."""
    sizes = dict(zip(("frame", "y", "x", band), (*shape, len(wavelengths)), strict=True))
    layer = Layer.require(store, name, sizes, np.dtype("<f4"), {"units": "reflectance"}, CHUNK_ROWS)
    zarr.create_array(
        zarr_store(store / band),
        data=np.asarray(wavelengths, float),
        dimension_names=[band],
        attributes={"units": "nm"},
        overwrite=True,
    )
    index(store)
    return layer


def wavelengths_of(store: Location, band: str) -> np.ndarray:
    return np.asarray(zarr.open_array(zarr_store(store / band), mode="r")[:])
