"""A reel's store as a read-only, lazy xarray Dataset.

Plain Zarr reads a missing chunk as black, and an unfinished frame as whatever was there before.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import xarray as xr
from xarray.backends import BackendArray
from xarray.core import indexing

from oldfilm.reel.plan import ReelPlan
from oldfilm.reel.tiles import CUBE_BANDS
from oldfilm.store.cube_layer import wavelengths_of
from oldfilm.store.layer import FrameLost, Layer, opens


@dataclass
class _Frames(BackendArray):
    """An array whose frames are read when they are indexed."""

    read: Callable[..., Any]
    """Takes a frame's number, and the index within that frame."""
    shape: tuple[int, ...]
    dtype: np.dtype

    def __getitem__(self, key: indexing.ExplicitIndexer) -> np.ndarray:
        basic = indexing.IndexingSupport.BASIC
        return indexing.explicit_indexing_adapter(key, self.shape, basic, self._read)

    def _read(self, key: tuple) -> np.ndarray:
        numbers = range(self.shape[0])[key[0]]
        if isinstance(numbers, int):
            return np.asarray(self.read(numbers, *key[1:]), self.dtype)
        values = np.empty(np.broadcast_to(0, self.shape)[key].shape, self.dtype)
        for index, number in enumerate(numbers):
            values[index] = self.read(number, *key[1:])
        return values


def _read(layer: Layer, finished: np.ndarray, number: int, rows: Any, *rest: Any) -> np.ndarray:
    if not finished[number]:
        raise FrameLost(
            f"Frame {number} of {layer.store / layer.name} is not finished: run the reel again."
        )
    if isinstance(rows, slice) and rows.step in (None, 1):  # A cube is too large to read whole.
        return layer.read(number, rows)[:, *rest]
    return layer.read(number)[rows, *rest]


def dataset_of(plan: ReelPlan) -> xr.Dataset:
    """The plan's layers, traces and cubes, as far as they have been begun."""
    reel, length = plan.reel, plan.length
    receipted_as = {layer: layer for layer in plan.layers}
    receipted_as |= {step.kind.trace: step.layer for step in plan.steps}
    cubes = dict(zip(CUBE_BANDS, plan.layers, strict=False)) if plan.info.cubes else {}
    timecodes = _Frames(plan.timeline.timecode, (length,), np.dtype("U11"))
    shots = np.repeat(range(len(plan.shots)), [len(shot.frames) for shot in plan.shots])
    variables, coordinates = {}, dict[str, Any]()
    for name, vouching in (receipted_as | cubes).items():
        if not opens(reel.store / name):
            continue
        layer, finished = Layer(reel.store, name, read_only=True), np.zeros(length, bool)
        for piece in reel.receipted(vouching):
            finished[piece.start : piece.stop] = True
        array: Any = layer.array
        frames = _Frames(partial(_read, layer, finished), (length, *array.shape[1:]), array.dtype)
        lazy = indexing.LazilyIndexedArray(frames)
        variables[name] = xr.Variable(array.metadata.dimension_names, lazy, dict(array.attrs))
        if band := CUBE_BANDS.get(name):
            coordinates[band] = band, wavelengths_of(reel.store, band), {"units": "nm"}
    coordinates |= {
        "frame": np.arange(length),
        "shot": ("frame", shots),
        "timecode": xr.Variable("frame", indexing.LazilyIndexedArray(timecodes)),
    }
    rate = plan.delivered.fps
    about = {"reel": reel.name, "result": plan.layers[-1]} | ({"fps": str(rate)} if rate else {})
    return xr.Dataset(variables, coordinates, about)
