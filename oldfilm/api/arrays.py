"""Film as xarray or NumPy arrays: opening a reel, and restoring frames that are in Python."""

import warnings
from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal
from uuid import uuid4

import numpy as np
import psutil
import xarray as xr
from pydantic import TypeAdapter

from oldfilm.api.direct import temporary_reel, treat_here
from oldfilm.api.outputs import drafting
from oldfilm.errors import OldfilmError
from oldfilm.imaging.picture import Picture
from oldfilm.media.pixels import picture_for
from oldfilm.pipeline.ingest import store_scan, write_scan_receipt
from oldfilm.pipeline.intake.preflight import check_recipe
from oldfilm.pipeline.status import find_reel
from oldfilm.reel.dataset import dataset_of
from oldfilm.reel.plan import ReelPlan
from oldfilm.schemas.manifest import SCAN, Manifest
from oldfilm.schemas.recipe import make_recipe
from oldfilm.schemas.scan import ScanInfo
from oldfilm.stages.restore import Restore
from oldfilm.store.files import scratch, temporary_folder
from oldfilm.store.paths import Place, local

_AXES = (
    ("frame", "frames", "time", "t"),
    ("y", "row", "height"),
    ("x", "column", "col", "width"),
    ("channel", "channels", "colour", "color", "rgb", "band", "c"),
)
"""The names by which each axis is known. Others take the places that are left, in their order."""
_WHITE = 65535
"""Floats are restored as 16-bit codes, and only the difference is added to them."""


def open_reel(reel: str, work: Place | None = None) -> xr.Dataset:
    """A reel's layers and traces, read-only and lazy, in their own code values.

    Each frame has the coordinates `frame`, `shot` and `timecode`, and the attribute `result` names
    the last layer. Reading a frame that is unfinished, lost or damaged raises OldfilmError.
    """
    found = find_reel(reel, work)
    if not found.length:
        raise OldfilmError(f"{found.name} has no frames in {found.folder}: run the reel again.")
    return _by_frame(ReelPlan.of(found))


def _by_frame(plan: ReelPlan) -> xr.Dataset:
    dataset = dataset_of(plan)
    return dataset.chunk(frame=1, token=uuid4().hex).assign_coords(dataset.coords)


def restore_array[Frames: (xr.DataArray, np.ndarray)](
    frames: Frames,
    mode: Literal["repair", "enhance"] = "repair",
    *,
    bit_depth: int | None = None,
    weights: Place | None = None,
    store: Place | None = None,
    **settings: Any,
) -> Frames:
    """Find the shots in grey or RGB frames `(frame, y, x[, channel])`, and restore them.

    Values are uint8, uint16 of `bit_depth` bits, or floats with white at 1. A layer of a reel's
    store says for itself what it holds. Named dimensions can come in any order.

    The result has the same type, dimensions, coordinates and attributes, and a DataArray gains the
    boolean coordinate `defects`. It is in memory, unless `store` names a new Zarr store for it.
    """
    if isinstance(frames, xr.Dataset):
        raise OldfilmError(f"A Dataset is not film: give one of its variables, {[*frames]}.")
    if isinstance(frames, str | Path):
        raise OldfilmError(f"{frames} is not an array: give a file to `oldfilm.restore`.")
    given = xr.DataArray(frames)
    film, recipe = _in_order(given), make_recipe(mode=mode, weights=weights, **settings)
    if recipe.mode == "off":
        raise OldfilmError("The mode is off, which restores nothing: give repair or enhance.")
    if not store and film.nbytes > psutil.virtual_memory().available / 2:
        raise OldfilmError("The result would not fit in memory: give `store`, a new Zarr folder.")
    picture = _picture_of(film, bit_depth)
    info, name = ScanInfo(kind="video", picture=picture), Path("the array")
    variable = str(given.name or Restore.layer)
    recipe = recipe.counted(recipe.timed(info))
    check_recipe(recipe, name, info)
    with (
        drafting(local(store)) if store else nullcontext() as draft,
        temporary_folder(draft.with_name(".work") if draft else scratch()) as folder,
        temporary_reel(
            folder / "array", Manifest(scan=name, destination=folder, recipe=recipe, info=info)
        ) as reel,
    ):
        write_scan_receipt(reel, store_scan(reel, _codes(film, picture), len(film)))
        result = _result(treat_here(reel), film).transpose(*given.dims)
        if draft:
            with warnings.catch_warnings(action="ignore"):  # That Zarr 3 has no standard for text.
                result.drop_encoding().to_dataset(name=variable).to_zarr(draft)
        else:
            result = result.compute()
    if store:
        result = xr.open_zarr(local(store))[variable].rename(given.name)
    return result if isinstance(frames, xr.DataArray) else result.to_numpy()


def _in_order(given: xr.DataArray) -> xr.DataArray:
    named = [next((d for d in given.dims if str(d).lower() in names), None) for names in _AXES]
    others = (dim for dim in given.dims if dim not in named)
    order = [dim or next(others, None) for dim in named[: given.ndim]]
    film = given.transpose(*order) if set(order) == set(given.dims) else None
    if film is None or film.ndim < 3 or not film.size or film.shape[2] <= 4 or _channels(film) > 4:
        raise OldfilmError(
            f"An array of {dict(given.sizes)} is not film: give (frame, y, x) in grey, or "
            "(frame, y, x, channel) with up to 4 channels. One frame needs its axis too."
        )
    return film


def _channels(film: xr.DataArray) -> int:
    return film.shape[3] if film.ndim == 4 else 1


def _picture_of(film: xr.DataArray, bit_depth: int | None) -> Picture:
    height, width, channels = shape = *film.shape[1:3], _channels(film)
    if "pixel_format" in film.attrs and not bit_depth:
        stated = TypeAdapter(Picture).validate_python(film.attrs)
        if (stated.dtype, stated.channels) == (film.dtype, channels):
            return replace(stated, width=width, height=height)
        if stated.model == "yuv":
            raise OldfilmError("The array is YUV, and no longer as stored: give it unconverted.")
    if film.dtype.kind == "f":
        return picture_for(shape, 16)
    depths = {"uint8": range(8, 9), "uint16": range(9, 17)}.get(film.dtype.name)
    if not depths or (bit_depth and bit_depth not in depths):
        raise OldfilmError(
            f"The array is {film.dtype}{f' of {bit_depth} bits' * bool(bit_depth)}: give uint8, "
            "uint16 with a `bit_depth` of 9 to 16, or floats with white at 1."
        )
    # Taken for 16 bits, a 10-bit scan would be nearly black, and none of its dirt would be found.
    if not bit_depth and depths[1:] and (top := int(film.max())) < 2**14:
        raise OldfilmError(f"The array's uint16 values reach only {top}: give its `bit_depth`.")
    return picture_for(shape, bit_depth or depths[-1])


def _codes(film: xr.DataArray, picture: Picture) -> Iterator[np.ndarray]:
    scaled = film.dtype.kind == "f" and not picture.floating
    most = 2 if scaled else picture.peak
    for number, frame in enumerate(each.to_numpy().reshape(picture.shape) for each in film):
        if not picture.floating and not np.abs(frame).max() <= most:
            remedy = "give finite floats, scaled to white at 1" if scaled else "correct `bit_depth`"
            raise OldfilmError(f"Frame {number} of the array holds {frame.max()}: {remedy}.")
        codes = np.rint(frame.astype("f4").clip(0, 1) * _WHITE) if scaled else frame
        yield np.ascontiguousarray(codes, picture.dtype)


def _result(plan: ReelPlan, film: xr.DataArray) -> xr.DataArray:
    """The restored frames, which are read from the reel's store when they are computed."""
    layers = _by_frame(plan)
    scan, made = (layers[name].data.reshape(film.shape) for name in (SCAN, Restore.layer))
    if film.dtype.kind == "f" != made.dtype.kind:
        made = (made.astype("f4") - scan) / _WHITE + film.data
    defects = film.dims[:3], layers[Restore.trace].data > 0
    result = film.copy(deep=False, data=made.astype(film.dtype))
    return result.assign_coords({Restore.trace: defects})
