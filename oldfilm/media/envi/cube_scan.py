"""One cube, or a folder of them, as a scan whose frames are their sRGB renderings."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from oldfilm.errors import ScanError
from oldfilm.imaging.picture import Picture
from oldfilm.imaging.spectra import Lamp, render
from oldfilm.media.discovery.folders import folder_cache
from oldfilm.media.discovery.numbering import gaps
from oldfilm.media.envi.cube import Cube, find_cubes, open_cube, open_raw
from oldfilm.media.envi.cube_listing import cube_name
from oldfilm.schemas.recipe import CubeSettings
from oldfilm.schemas.scan import CubeInfo, ScanInfo

_STRIP_BYTES = 25_000_000


def strips(shape: tuple[int, ...]) -> list[slice]:
    """The rows of a float32 cube `(y, x, band)`, in pieces that are cheap to hold."""
    rows = max(_STRIP_BYTES // (4 * shape[1] * shape[2]), 1)
    return [slice(top, min(top + rows, shape[0])) for top in range(0, shape[0], rows)]


def rendering(pieces: Iterable[np.ndarray], wavelengths: np.ndarray, lamp: Lamp) -> np.ndarray:
    """A cube's strips as one frame of 16-bit sRGB."""
    rgb = np.concatenate([render(piece, wavelengths, lamp) for piece in pieces])
    return np.rint(rgb * 65535).astype(np.uint16)


@dataclass(frozen=True)
class Framed:
    """A calibrated cube, cropped and then binned. It is sliced by rows."""

    cube: Cube
    crop: tuple[int, int, int, int]
    bin: int

    @property
    def shape(self) -> tuple[int, int, int]:
        return self.crop[3] // self.bin, self.crop[2] // self.bin, self.cube.shape[2]

    def __getitem__(self, rows: slice) -> np.ndarray:
        (left, top, _, _), size = self.crop, self.bin
        start, stop, _ = rows.indices(self.shape[0])
        columns = slice(left, left + self.shape[1] * size)
        values = self.cube[top + start * size : top + stop * size, columns]
        if size == 1:
            return values
        blocks = values.reshape(stop - start, size, -1, size, values.shape[2])
        known = np.isfinite(blocks)  # A dead pixel must not take its block with it.
        with np.errstate(invalid="ignore"):
            return blocks.sum((1, 3), where=known) / known.sum((1, 3), dtype=np.float32)


@dataclass(frozen=True)
class CubeScan:
    """Has what the pipeline asks of a `Scan`. Only `cubes` and what follows need the settings."""

    path: Path
    settings: CubeSettings

    @cached_property
    def headers(self) -> list[Path]:
        return find_cubes(self.path)

    @property
    def name(self) -> str:
        return self.path.resolve().name if self.path.is_dir() else cube_name(self.headers[0])

    @cached_property
    def files(self) -> list[Path]:
        """The data of each cube."""
        return [open_raw(header).data for header in self.headers]

    @property
    def sidecars(self) -> list[Path]:
        return []

    @property
    def left_out(self) -> dict[Path, str]:
        return {}

    @property
    def expected_frames(self) -> int:
        return len(self.headers)

    @cached_property
    def cubes(self) -> list[Framed]:
        white, dark = self.settings.white, self.settings.dark
        with folder_cache():
            cubes = [open_cube(header, white=white, dark=dark) for header in self.headers]
        height, width, _ = shape = cubes[0].shape
        for header, cube in zip(self.headers, cubes, strict=True):
            if cube.shape != shape or not np.allclose(cube.wavelengths, cubes[0].wavelengths):
                raise ScanError(
                    f"{header} differs from {self.headers[0].name} in size or wavelengths: "
                    "give each kind of cube a folder of its own."
                )
        crop = self.settings.crop or (0, 0, width, height)
        inside = crop[0] + crop[2] <= width and crop[1] + crop[3] <= height
        if not inside or min(crop[2:]) < self.settings.bin:
            raise ScanError(f"{self.path} is {width}x{height}: give a crop and bin that fit it.")
        return [Framed(cube, crop, self.settings.bin) for cube in cubes]

    @property
    def calibration(self) -> list[Path]:
        """The headers and references, which say what the data means."""
        return sorted({file for framed in self.cubes for file in framed.cube.files} - {*self.files})

    @property
    def wavelengths(self) -> np.ndarray:
        return self.cubes[0].cube.wavelengths

    @property
    def info(self) -> ScanInfo:
        height, width, _ = self.cubes[0].shape
        picture = Picture(width, height, "rgb", 16, "rgb48le", range="full")
        picture = replace(picture, primaries="bt709", transfer="iec61966-2-1")
        names = tuple(map(cube_name, self.headers))
        cubes = CubeInfo(names=names, wavelengths=tuple(self.wavelengths))
        return ScanInfo(kind="sequence", picture=picture, cubes=cubes)

    def check_unbroken(self) -> None:
        """Video needs every frame. Cubes that are not numbered alike are taken in name order."""
        parts = [re.fullmatch(r"(.*?)([0-9]+)", cube_name(header)) for header in self.headers]
        numbered = [(part[1], int(part[2])) for part in parts if part]
        if len(numbered) == len(parts) and len({stem for stem, _ in numbered}) == 1:
            gaps([(n, header) for (_, n), header in zip(numbered, self.headers, strict=True)])

    def frames(self) -> Iterator[np.ndarray]:
        for cube in self.cubes:
            pieces = map(cube.__getitem__, strips(cube.shape))
            yield rendering(pieces, self.wavelengths, self.settings.lamp)
