"""Layers of frames in one Zarr group, which `xarray.open_zarr` opens."""

import hashlib
import warnings
from collections.abc import Iterable
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import zarr
from zarr.codecs import BloscCodec, Crc32cCodec, TransposeCodec

from oldfilm.errors import OldfilmError
from oldfilm.imaging.picture import Picture
from oldfilm.store.durable import sync

FORMAT_VERSION = 1


class FrameLost(OldfilmError):
    """A frame's chunk is absent, or is not what was written."""


def frame_hash(frame: np.ndarray) -> str:
    return hashlib.sha256(np.ascontiguousarray(frame).data).hexdigest()


class Layer:
    """One array, with a chunk for each frame: tasks that share a chunk overwrite each other."""

    def __init__(self, store: Path, name: str) -> None:
        self.store, self.name = store, name
        # By default Zarr skips a chunk of zeros, and a black frame would look like a lost one.
        self.array = zarr.open_array(store / name, mode="r+").with_config(
            {"write_empty_chunks": True}
        )

    @classmethod
    def for_pictures(cls, store: Path, name: str, length: int, picture: Picture) -> "Layer":
        """The layer `(frame, y, x, channel)`, created if it is not there."""
        attributes = asdict(picture) | {"rectangle": [0, 0, picture.width, picture.height]}
        shape = dict(zip(("frame", "y", "x", "channel"), (length, *picture.shape), strict=True))
        return cls._require(store, name, shape, picture.dtype, attributes)

    @classmethod
    def for_traces(cls, store: Path, name: str, length: int, picture: Picture) -> "Layer":
        """The 8-bit layer `(frame, y, x)`, created if it is not there."""
        shape = {"frame": length, "y": picture.height, "x": picture.width}
        return cls._require(store, name, shape, np.dtype("u1"), {})

    @classmethod
    def _require(
        cls, store: Path, name: str, shape: dict[str, int], dtype: np.dtype, attributes: Any
    ) -> "Layer":
        if not (store / name / "zarr.json").exists():
            group = zarr.open_group(store, mode="a", use_consolidated=False)
            group.attrs["oldfilm_format_version"] = FORMAT_VERSION
            sizes = tuple(shape.values())
            group.create_array(
                name,
                shape=sizes,
                chunks=(1, *sizes[1:]),
                dtype=dtype,
                dimension_names=list(shape),
                attributes=attributes,
                # Planes compress far better than interleaved channels.
                filters=[TransposeCodec(order=(0, 3, 1, 2))] if "channel" in shape else [],
                compressors=[
                    BloscCodec(cname="lz4", clevel=1, shuffle="bitshuffle"),
                    Crc32cCodec(),
                ],
                chunk_key_encoding={"name": "default", "separator": "."},
                overwrite=True,
            )
            _index(store)
        return cls(store, name)

    def __len__(self) -> int:
        return self.array.shape[0]

    def resize(self, length: int) -> None:
        self.array.resize((length, *self.array.shape[1:]))
        _index(self.store)

    def _chunk(self, number: int) -> Path:
        coordinates = (number,) + (0,) * (self.array.ndim - 1)
        return self.store / self.name / self.array.metadata.encode_chunk_key(coordinates)

    def read(self, number: int) -> np.ndarray:
        try:
            self._chunk(number).stat()  # Zarr reads an absent chunk as zeros.
            return np.ascontiguousarray(self.array[number])
        except (OSError, ValueError, RuntimeError) as error:
            raise FrameLost(
                f"Frame {number} of {self.store / self.name} is missing or damaged: "
                "run the reel again to remake it."
            ) from error

    def write(self, number: int, frame: np.ndarray) -> str:
        """Store a frame, and return its hash."""
        # Zarr would wrap other types round, and ignore a write past the end.
        expected = self.array.shape[1:], self.array.dtype
        if (frame.shape, frame.dtype) != expected or not 0 <= number < len(self):
            raise ValueError(
                f"frame {number}, {frame.shape} {frame.dtype}, does not fit {self.name}"
            )
        self.array[number] = frame
        return frame_hash(frame)

    def sync(self, numbers: Iterable[int]) -> None:
        folder = self.store / self.name
        sync([*map(self._chunk, numbers), folder / "zarr.json", folder, self.store])


def _index(store: Path) -> None:
    """List the arrays for xarray, which warns without it. oldfilm itself never reads the list."""
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        zarr.consolidate_metadata(store)
