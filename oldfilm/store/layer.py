"""Layers of frames in one Zarr group, which `xarray.open_zarr` opens."""

import hashlib
import re
import warnings
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import asdict
from itertools import pairwise
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import zarr
from pydantic import TypeAdapter
from zarr.buffer.cpu import NDBuffer
from zarr.codecs import BloscCodec, Crc32cCodec, TransposeCodec
from zarr.storage import FsspecStore

from oldfilm.errors import OldfilmError
from oldfilm.imaging.picture import Picture
from oldfilm.imaging.threads import in_parallel
from oldfilm.schemas.location import Location
from oldfilm.store.durable import share, sync
from oldfilm.store.files import naming, stamps_under

FORMAT_VERSION = 1

_WHOLE = slice(None)


class FrameLost(OldfilmError):
    """A frame's chunk is absent, or is not what was written."""


def frame_hash(frame: np.ndarray) -> str:
    return hashlib.sha256(np.ascontiguousarray(frame).data).hexdigest()


def zarr_store(place: Location) -> Path | FsspecStore:
    if isinstance(place, Path):
        return place
    return FsspecStore.from_url(str(place), dict(place.storage_options))


def opens(place: Location) -> bool:
    """Whether a store or one of its layers is there, with metadata that can be read."""
    try:
        zarr.open(zarr_store(place), mode="r", zarr_format=3)
    except FileNotFoundError, ValueError, LookupError, TypeError:
        return False
    return True


class Layer:
    """One array, with no chunk past one frame: tasks that share a chunk overwrite each other."""

    def __init__(self, store: Location, name: str, *, read_only: bool = False) -> None:
        self.store, self.name = store, name
        # By default Zarr skips a chunk of zeros, and a black frame would look like a lost one.
        self.array = zarr.open_array(
            zarr_store(store / name), mode="r" if read_only else "r+", zarr_format=3
        ).with_config({"write_empty_chunks": True})

    @classmethod
    def for_pictures(
        cls, store: Location, name: str, length: int, picture: Picture, channel: str = "channel"
    ) -> Layer:
        """The layer `(frame, y, x, channel)`, created if it is not there."""
        attributes = asdict(picture) | {"rectangle": [0, 0, picture.width, picture.height]}
        shape = dict(zip(("frame", "y", "x", channel), (length, *picture.shape), strict=True))
        return cls.require(store, name, shape, picture.dtype, attributes)

    @classmethod
    def for_traces(cls, store: Location, name: str, length: int, picture: Picture) -> Layer:
        """The 8-bit layer `(frame, y, x)`, created if it is not there."""
        shape = {"frame": length, "y": picture.height, "x": picture.width}
        return cls.require(store, name, shape, np.dtype("u1"), {})

    @classmethod
    def require(
        cls,
        store: Location,
        name: str,
        shape: dict[str, int],
        dtype: np.dtype,
        attributes: Any,
        rows: int | None = None,
    ) -> Layer:
        """The layer, made anew unless it has frames of this shape. `rows` splits them in chunks."""
        sizes = tuple(shape.values())
        if (store / name / "zarr.json").exists() and cls(store, name).array.shape[1:] == sizes[1:]:
            return cls(store, name)
        group = zarr.open_group(zarr_store(store), mode="a", use_consolidated=False)
        group.attrs["oldfilm_format_version"] = FORMAT_VERSION
        # Noisy floats do not compress.
        packing = (
            [] if dtype.kind == "f" else [BloscCodec(cname="lz4", clevel=1, shuffle="bitshuffle")]
        )
        group.create_array(
            name,
            shape=sizes,
            chunks=(1, rows or sizes[1], *sizes[2:]),
            dtype=dtype,
            dimension_names=list(shape),
            attributes=attributes,
            # Planes compress far better than interleaved channels.
            filters=[TransposeCodec(order=(0, 3, 1, 2))] if len(sizes) == 4 and not rows else [],
            compressors=[*packing, Crc32cCodec()],
            chunk_key_encoding={"name": "default", "separator": "."},
            overwrite=True,
        )
        index(store)
        return cls(store, name)

    @property
    def picture(self) -> Picture:
        """What the code values of a layer of pictures mean."""
        return TypeAdapter(Picture).validate_python(dict(self.array.attrs))

    def set_rectangle(self, rectangle: tuple[int, ...]) -> None:
        """Record where the picture lies within any overscan."""
        if self.array.attrs["rectangle"] != list(rectangle):
            self.array.attrs["rectangle"] = list(rectangle)
            index(self.store)

    def __len__(self) -> int:
        return self.array.shape[0]

    def _chunks(self, number: int, rows: slice) -> list[Location]:
        height, rest = self.array.chunks[1], (0,) * (self.array.ndim - 2)
        top, bottom, _ = rows.indices(self.array.shape[1])
        strips = range(top // height, (bottom - 1) // height + 1)
        keys = (self.array.metadata.encode_chunk_key((number, strip, *rest)) for strip in strips)
        return [self.store / self.name / key for key in keys]

    def _passes(self, rows: slice) -> Iterator[tuple[slice, slice]]:
        """Rows of the layer, and the same within `rows`.

        Zarr holds copies of all the chunks in a request. Only S3's latency makes that worthwhile.
        """
        top, bottom, _ = rows.indices(self.array.shape[1])
        step = self.array.chunks[1] if isinstance(self.store, Path) else self.array.shape[1]
        for start, stop in pairwise([top, *range(top - top % step + step, bottom, step), bottom]):
            yield slice(start, stop), slice(start - top, stop - top)

    def _buffer(self, rows: int) -> np.ndarray:
        """An empty array for rows, laid out as stored: OpenCV transposes far faster than Zarr."""
        shape = rows, *self.array.shape[2:]
        if not self.array.filters:
            return np.empty(shape, self.array.dtype)
        return np.empty((shape[2], *shape[:2]), self.array.dtype).transpose(1, 2, 0)

    def read(self, number: int, rows: slice = _WHOLE) -> np.ndarray:
        try:
            for chunk in self._chunks(number, rows):
                chunk.stat()  # Zarr reads an absent chunk as zeros.
            top, bottom, _ = rows.indices(self.array.shape[1])
            values = self._buffer(bottom - top)
            for stored, own in self._passes(rows):
                target = NDBuffer.from_numpy_array(values[None, own])
                self.array.get_basic_selection((slice(number, number + 1), stored), out=target)
            if values.flags.c_contiguous:
                return values
            return cv2.merge(_planes(values)).view(values.dtype)
        except (OSError, ValueError, RuntimeError) as error:
            # An outage of S3 loses nothing, and must not have finished shots redone.
            refused = isinstance(error, OSError) and not isinstance(error, FileNotFoundError)
            if refused and not isinstance(self.store, Path):
                raise
            raise self._lost(number) from error

    def _lost(self, number: int) -> FrameLost:
        return FrameLost(
            f"Frame {number} of {self.store / self.name} is missing or damaged: "
            "run the reel again to remake it."
        )

    def write(self, number: int, frame: np.ndarray, rows: slice = _WHOLE) -> str:
        """Store a frame, or rows of it that fill whole chunks, and return the hash."""
        # Zarr would wrap other types round, and ignore a write past the end.
        _, height, *rest = self.array.shape
        expected = (len(range(height)[rows]), *rest), self.array.dtype
        shared = any(
            edge % self.array.chunks[1] for edge in set(rows.indices(height)[:2]) - {height}
        )
        if (frame.shape, frame.dtype) != expected or shared or not 0 <= number < len(self):
            raise ValueError(f"frame {number}, {frame.shape} {frame.dtype}, does not fit the layer")
        values = frame = np.ascontiguousarray(frame)
        if not (buffer := self._buffer(len(frame))).flags.c_contiguous:
            cv2.split(frame.view(f"i{frame.itemsize}"), _planes(values := buffer))
        with naming(self.store):
            for stored, own in self._passes(rows):
                self.array[number : number + 1, stored] = values[None, own]
        return frame_hash(frame)

    def adopt(self, number: int, other: Layer) -> None:
        """Take a frame, as it is stored, from a layer of the same shape and type."""
        pairs = zip(other._chunks(number, _WHOLE), self._chunks(number, _WHOLE), strict=True)
        for source, target in pairs:
            try:
                share(source, target)
            except FileNotFoundError as error:
                raise other._lost(number) from error

    def fill(self, frames: Iterable[np.ndarray]) -> list[str]:
        """Write frames whose count is known only at their end, and return their hashes."""

        def growing() -> Iterator[tuple[int, np.ndarray]]:
            for number, frame in enumerate(frames):
                if number == len(self):
                    self.array.resize((2 * number, *self.array.shape[1:]))
                yield number, frame

        hashes = list(in_parallel(lambda numbered: self.write(*numbered), growing()))
        self.set_length(len(hashes))
        return hashes

    def set_length(self, length: int) -> None:
        self.array.resize((length, *self.array.shape[1:]))
        index(self.store)

    def sync(self, numbers: Iterable[int], rows: slice = _WHOLE) -> None:
        folder = self.store / self.name
        chunks = [chunk for number in numbers for chunk in self._chunks(number, rows)]
        sync([*chunks, folder / "zarr.json", folder, self.store])


def chunk_stamps(store: Location, name: str) -> dict[int, list[str]]:
    """For each frame that a layer has, text that changes whenever a chunk of it is written."""
    stamps = defaultdict(list)
    for key, stamp in sorted(stamps_under(store / name).items()):
        if chunk := re.fullmatch(r"c\.(\d+)[.\d]*", key):
            stamps[int(chunk[1])].append(stamp)
    return dict(stamps)


def _planes(frame: np.ndarray) -> list[np.ndarray]:
    """A frame's channels as integers, since OpenCV does not take every type."""
    return list(frame.transpose(2, 0, 1).view(f"i{frame.itemsize}"))


def index(store: Location) -> None:
    """List the arrays for xarray, which warns without it. oldfilm itself never reads the list."""
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        zarr.consolidate_metadata(zarr_store(store))
