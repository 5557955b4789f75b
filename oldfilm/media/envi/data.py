"""The values in an ENVI data file, as they are stored."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from oldfilm.errors import ScanError
from oldfilm.media.envi.cube_listing import data_files, find_header
from oldfilm.media.envi.header import AXES, Coding, Fields, Layout, read_coding, read_layout
from oldfilm.media.header import cut_short, file_size, readable

type Window = slice | tuple[slice, slice]


@dataclass(frozen=True)
class RawCube:
    header: Path
    data: Path
    layout: Layout
    coding: Coding
    modified: int
    """Tells a file from an earlier one of the same name, for caches."""

    def __getitem__(self, window: Window) -> np.ndarray:
        """(y, x, band) in the file's data type, band order and memory order."""
        rows, columns = split(window)
        height, width, bands = self.layout.shape
        start, stop, step = rows.indices(height)
        if step != 1:
            strips = [self[row : row + 1, columns] for row in range(start, stop, step)]
            return np.concatenate(strips or [self[:0, columns]])
        axes, shape = AXES[self.layout.interleave], (max(stop - start, 0), width, bands)
        stored = np.empty([shape[axis] for axis in axes], self.layout.dtype)
        runs = stored if self.layout.interleave == "bsq" else stored[None]
        row_bytes = width * bands // len(runs) * stored.itemsize
        # `spectral` maps the whole file: its pages stay resident, and a file that shrinks or a
        # share that drops kills the process.
        with readable(self.data), self.data.open("rb") as file:
            for index, run in enumerate(runs):
                file.seek(self.layout.offset + (index * height + start) * row_bytes)
                if file.readinto(run) != run.nbytes:
                    raise cut_short(self.data)
        values = stored.transpose(np.argsort(axes))[:, columns]
        return values if values.size == stored.size else values.copy(order="K")


def split(window: Window) -> tuple[slice, slice]:
    rows, columns = window if isinstance(window, tuple) else (window, slice(None))
    if not isinstance(rows, slice) or not isinstance(columns, slice):
        raise TypeError("A cube takes a slice of rows, and optionally one of columns.")
    return rows, columns


def open_raw(path: Path) -> RawCube:
    """Open a cube for its stored values, which needs neither wavelengths nor references."""
    fields = Fields(find_header(path))
    layout = read_layout(fields)
    data = _data_file(fields.path, layout)
    raw = RawCube(fields.path, data, layout, read_coding(fields, layout), data.stat().st_mtime_ns)
    if not fields.text("byte order") and not _looks_little_endian(raw):
        raise fields.fault(
            "states no byte order, and its data does not look little-endian",
            "add 'byte order = 1' for big-endian, or 0 for little",
        )
    return raw


def sample_rows(height: int) -> slice:
    """A few rows spread over the picture, from which to judge it."""
    step = -(-height // 3)
    return slice(step // 2, None, step)


def _data_file(header: Path, layout: Layout) -> Path:
    found = data_files(header)
    if not found:
        raise ScanError(
            f"{header} has no data file: put it beside the header, as {header.stem}.img, .raw or "
            ".dat, unpacked if it is compressed."
        )
    data, *others = [file for file in found if file.stat().st_size == layout.file_size] or found[:1]
    if others:
        raise ScanError(f"{header} fits both {data.name} and {others[0].name}: move one away.")
    if (size := file_size(data)) == layout.file_size:
        return data
    with readable(data), data.open("rb") as file:
        if file.read(3) == b"\x1f\x8b\x08":
            raise ScanError(f"{data} is gzip-compressed: unpack it.")
    sizes = f"{size} bytes where {header.name} describes {layout.file_size}"
    if size < layout.file_size:
        raise ScanError(f"{data} is cut short, at {sizes}: copy it again, or correct the header.")
    raise ScanError(
        f"{data} is too long, at {sizes}: correct the header's sizes, data type or offset."
    )


def _looks_little_endian(raw: RawCube) -> bool:
    """Swapped integers jump about, and swapped floats take absurd magnitudes."""

    def disorder(values: np.ndarray) -> float:
        if values.dtype.kind != "f":
            return np.abs(np.diff(values.astype(float))).sum()
        size = np.abs(values[values != 0])
        return int(np.count_nonzero((size < 1e-12) | (size > 1e12)))

    values = raw[sample_rows(raw.layout.shape[0])].ravel()
    with np.errstate(invalid="ignore"):
        return disorder(values) <= disorder(values.byteswap())
