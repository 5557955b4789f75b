"""Float32 BIL cubes, laid out first so that workers can fill their own rows."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike
from spectral.io import envi

from oldfilm.errors import OldfilmError
from oldfilm.media.envi.cube_listing import data_files
from oldfilm.media.envi.header import Fields, Layout, check_shape, read_layout

_FLOAT = np.dtype("<f4")


def create_cube(
    header: Path, shape: tuple[int, int, int], wavelengths: ArrayLike, description: str
) -> None:
    """Write `header` and a `.img` of zeros for a (y, x, band) cube, replacing an earlier pair."""
    if header.suffix.lower() != ".hdr":
        raise OldfilmError(f"{header} cannot be an ENVI header: give a name that ends in .hdr.")
    check_shape(header, shape)
    nm = np.asarray(wavelengths, float)
    if nm.shape != (shape[2],) or not np.isfinite(nm).all():
        raise ValueError(f"{shape[2]} bands need as many finite wavelengths.")
    # Braces would end the field, and `spectral` reads it in the machine's own encoding.
    plain = re.sub(r"[\x00-\x20]+", " ", description).translate(str.maketrans("{}", "()"))
    fields = {
        "description": plain.lstrip(" ;#")[:4096].encode("ascii", "backslashreplace").decode(),
        **dict(zip(("lines", "samples", "bands"), shape, strict=True)),
        "header offset": 0,
        "data type": envi.dtype_to_envi[_FLOAT.char],
        "interleave": "bil",
        "byte order": 0,
        "wavelength units": "nm",
        "wavelength": nm.tolist(),
    }
    data, draft = header.with_suffix(".img"), header.with_name(f".{header.name}.part")
    with _writable(header):
        if others := [file for file in data_files(header) if file != data]:
            raise OldfilmError(
                f"{others[0]} would be taken for the data of {header.name}: choose another name."
            )
        header.parent.mkdir(parents=True, exist_ok=True)
        # The header goes first and comes last, so none ever describes half a file.
        header.unlink(missing_ok=True)
        try:
            _allocate(data, Layout(shape, _FLOAT, "bil", 0).file_size)
            envi.write_envi_header(draft, fields)
            draft.replace(header)
        except BaseException:
            for file in (data, draft):
                with suppress(OSError):
                    file.unlink()
            raise


def write_rows(header: Path, start: int, rows: np.ndarray) -> None:
    """Store (y, x, band) rows from row `start` on. Calls for different rows may run at once."""
    layout = read_layout(Fields(header))
    height, width, bands = layout.shape
    if layout != Layout(layout.shape, _FLOAT, "bil", 0):
        raise ValueError(f"{header} was not made by create_cube.")
    if rows.shape[1:] != (width, bands) or not 0 <= start <= height - len(rows):
        raise ValueError(f"{rows.shape} from row {start} does not fit a {layout.shape} cube.")
    data = header.with_suffix(".img")
    with _writable(data), data.open("r+b") as file:
        file.seek(start * width * bands * _FLOAT.itemsize)
        # Row by row, any transposing stays in the processor's cache.
        for row in rows:
            file.write(np.ascontiguousarray(row.T, _FLOAT).data)


def _allocate(data: Path, size: int) -> None:
    """Claim the space now, so that a full disk fails before the work and not after it."""
    data.unlink(missing_ok=True)  # It may be a link to a file that is kept elsewhere.
    with data.open("wb") as file:
        if hasattr(os, "posix_fallocate"):
            os.posix_fallocate(file.fileno(), 0, size)
        else:
            file.truncate(size)


@contextmanager
def _writable(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise OldfilmError(
            f"{path} cannot be written ({error.strerror}): check its folder and the free space."
        ) from error
