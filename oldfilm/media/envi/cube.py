"""ENVI cubes as calibrated reflectance."""

from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from oldfilm.errors import ScanError
from oldfilm.media.envi.cube_listing import cube_name, find_cubes, find_header, find_reference
from oldfilm.media.envi.cube_writer import create_cube, write_rows
from oldfilm.media.envi.data import RawCube, Window, open_raw, sample_rows, split
from oldfilm.media.envi.header import Fields, read_layout, read_wavelengths

__all__ = [
    "Cube",
    "create_cube",
    "describe_cube",
    "find_cubes",
    "open_cube",
    "open_raw",
    "write_rows",
]

_BRIGHTEST_MEDIAN = 2.0
"""Glints pass a reflectance of 1, but half a picture does not pass this."""
_SAME_NM = 0.05


@dataclass(frozen=True)
class _Signal:
    """One file's values, decoded as its header says, with bands in ascending order."""

    raw: RawCube
    nm: tuple[float, ...]
    """The wavelengths, in the file's order."""

    def read(self, window: Window, *, counts: bool) -> np.ndarray:
        """A new float32 (y, x, band). Only `counts` can saturate: 255 of 255 is a reflectance."""
        stored, coding = self.raw[window], self.raw.coding
        with np.errstate(over="ignore", invalid="ignore"):
            values = stored.astype(np.float32, copy=False)
            if coding.ignore is not None:
                np.copyto(values, np.nan, where=stored == coding.ignore)
            if counts and coding.ceiling is not None:
                np.copyto(values, np.nan, where=stored >= coding.ceiling)
            if coding.gains:
                values *= np.array(coding.gains, np.float32)
            if coding.offsets:
                values += np.array(coding.offsets, np.float32)
            if coding.scale != 1:
                values /= coding.scale
        order = np.argsort(self.nm)
        return values if (np.diff(order) > 0).all() else values[..., order]

    def holds_counts(self) -> bool:
        layout, coding = self.raw.layout, self.raw.coding
        if layout.dtype.kind != "f" and coding.scale == 1 and set(coding.gains) <= {1}:
            return True
        values = self.read(sample_rows(layout.shape[0]), counts=False)
        return bool((values > _BRIGHTEST_MEDIAN).sum() > (values <= _BRIGHTEST_MEDIAN).sum())


@dataclass(frozen=True)
class Cube:
    """A cube on disk. It holds no pixels and no open file, so it can be sent to workers."""

    signal: _Signal
    white: _Signal | None = None
    dark: _Signal | None = None

    @property
    def name(self) -> str:
        return cube_name(self.signal.raw.header)

    @property
    def files(self) -> tuple[Path, ...]:
        """Header and data of the cube, then of each reference in use."""
        used = (part.raw for part in (self.signal, self.white, self.dark) if part)
        return tuple(file for raw in used for file in (raw.header, raw.data))

    @property
    def shape(self) -> tuple[int, int, int]:
        """(y, x, band)"""
        return self.signal.raw.layout.shape

    @property
    def wavelengths(self) -> np.ndarray:
        """Band centres in nm, ascending."""
        return np.sort(self.signal.nm)

    def __getitem__(self, window: Window) -> np.ndarray:
        """Float32 reflectance (y, x, band), unclipped, NaN where unknown, in any memory order."""
        values = self.signal.read(window, counts=self.white is not None)
        if self.white:
            dark, span = self._levels(self.white, window)
            with np.errstate(over="ignore", invalid="ignore"):
                values -= dark
                values /= span
        return values

    def _levels(self, white: _Signal, window: Window) -> tuple[np.ndarray | float, np.ndarray]:
        """Dark, and white minus dark with NaN where that is not positive."""

        def level(reference: _Signal) -> np.ndarray:
            if reference.raw.layout.shape == self.shape:
                return reference.read(window, counts=True)
            return _mean_line(reference)[:, split(window)[1]]

        dark = level(self.dark) if self.dark else 0.0
        span = level(white) - dark
        np.copyto(span, np.nan, where=span <= 0)
        return dark, span


def open_cube(path: Path, *, white: Path | None = None, dark: Path | None = None) -> Cube:
    """Open one cube. For raw counts, references that are not given are looked for beside it."""
    signal = _open_signal(path)
    header, counts = signal.raw.header, signal.holds_counts()
    if counts:
        white = white or find_reference(header, "white")
    if not white:
        if counts:
            raise ScanError(
                f"{header} holds counts, not reflectance from 0 to 1: give a white reference, or "
                "add a 'reflectance scale factor' to the header if it is calibrated already."
            )
        if dark:
            raise ScanError(f"{header} has a dark reference but no white: give both, or neither.")
        return Cube(signal)
    if counts:
        dark = dark or find_reference(header, "dark")
    bright = _open_reference(white, signal)
    if not counts and bright.holds_counts():
        raise ScanError(
            f"{header} is reflectance already, but {white} holds counts: leave the references out."
        )
    cube = Cube(signal, bright, _open_reference(dark, signal) if dark else None)
    if np.isnan(cube._levels(bright, sample_rows(cube.shape[0]))[1]).mean() > 0.9:
        raise ScanError(
            f"{white} is saturated or no brighter than dark almost everywhere: "
            "check that the references are not swapped, or take them again."
        )
    return cube


def describe_cube(path: Path) -> dict[str, Any]:
    """Describe a cube, or a folder by its first, from the header alone. Wavelengths are in nm."""
    headers = find_cubes(path) or [find_header(path)]
    fields = Fields(headers[0])
    layout = read_layout(fields)
    height, width, bands = layout.shape
    nm = read_wavelengths(fields, bands)
    return {
        "width": width,
        "height": height,
        "channels": bands,
        "bit_depth": layout.dtype.itemsize * 8,
        "frames": len(headers),
        "first_wavelength": float(nm.min()),
        "last_wavelength": float(nm.max()),
    }


def _open_signal(path: Path) -> _Signal:
    raw = open_raw(path)
    return _Signal(raw, tuple(read_wavelengths(Fields(raw.header), raw.layout.shape[2]).tolist()))


def _open_reference(path: Path, signal: _Signal) -> _Signal:
    reference = _open_signal(path)

    def mismatch(found: str, wanted: object) -> ScanError:
        return ScanError(
            f"{path} has {found} where {signal.raw.header.name} has {wanted}: "
            "give a reference taken with the same camera settings."
        )

    for axis, word in ((1, "columns"), (2, "bands")):
        if (size := reference.raw.layout.shape[axis]) != signal.raw.layout.shape[axis]:
            raise mismatch(f"{size} {word}", signal.raw.layout.shape[axis])
    for found, wanted in zip(sorted(reference.nm), sorted(signal.nm), strict=True):
        if abs(found - wanted) > _SAME_NM:
            raise mismatch(f"a wavelength of {found:g} nm", f"{wanted:g} nm")
    if (scale := reference.raw.coding.scale) != signal.raw.coding.scale:
        raise mismatch(f"a scale factor of {scale:g}", f"{signal.raw.coding.scale:g}")
    return reference


@lru_cache(maxsize=4)
def _mean_line(reference: _Signal) -> np.ndarray:
    """(1, x, band): the mean of the usable values in each column and band."""
    first = reference.read(slice(1), counts=True)
    total, used = np.zeros_like(first, float), np.zeros_like(first)
    for row in range(reference.raw.layout.shape[0]):
        line = reference.read(slice(row, row + 1), counts=True)
        usable = np.isfinite(line)
        np.add(total, line, out=total, where=usable)
        used += usable
    with np.errstate(invalid="ignore"):
        return (total / used).astype(np.float32)
