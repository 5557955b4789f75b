"""TIFF frames, through tifffile: FFmpeg cannot decode 10 or 12 bits."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import tifffile
from tifffile import PHOTOMETRIC, SAMPLEFORMAT

from oldfilm.errors import ScanError
from oldfilm.imaging.picture import Picture
from oldfilm.media import pixels
from oldfilm.media.header import (
    Header,
    Origin,
    check_dimensions,
    check_supported,
    cut_short,
    damaged,
    file_size,
    outline,
    readable,
)
from oldfilm.media.kinds import camera_raw

DEPTHS = (8, 10, 12, 14, 16)

# Steps along rows and columns that bring the top left corner first.
_ORIENTATIONS = {1: (1, 1), 2: (1, -1), 3: (-1, -1), 4: (-1, 1)}
_CARRIED = ("DocumentName", "Make", "Model", "PageName", "DateTime", "Artist", "Copyright")

# Damage is reported once, as a ScanError.
logging.getLogger("tifffile").addHandler(logging.NullHandler())


@contextmanager
def _page(path: Path) -> Iterator[tifffile.TiffPage]:
    size = file_size(path)
    with readable(path), path.open("rb") as file:
        try:
            with tifffile.TiffFile(file) as tiff:
                page = tiff.pages.first
                if page.is_dng or page.photometric in (PHOTOMETRIC.CFA, PHOTOMETRIC.LINEAR_RAW):
                    raise camera_raw(path, "DNG")
                if any(not other.aspage().is_reduced for other in tiff.pages[1:]):
                    raise ScanError(
                        f"{path} has several pages: save each frame as a file of its own."
                    )
                strips = list(zip(page.dataoffsets, page.databytecounts, strict=True))
                if any(offset + length > size for offset, length in strips):
                    raise cut_short(path)
                # tifffile would fill these with black.
                if not all(offset and length for offset, length in strips):
                    raise damaged(path, "part of its picture was never written")
                yield page
        except ScanError, OSError:
            raise
        except Exception as error:  # Each codec, and each way to break a tag, has its own type.
            raise damaged(path, "it is cut short or does not decode as TIFF") from error


def _picture(path: Path, page: tifffile.TiffPage) -> Picture:
    check_dimensions(path, page.imagewidth, page.imagelength)
    colours = {PHOTOMETRIC.MINISBLACK: 1, PHOTOMETRIC.RGB: 3}.get(PHOTOMETRIC(page.photometric), 0)
    if page.is_tiled:
        check_dimensions(path, page.tilewidth, page.tilelength)
    floating = page.sampleformat == SAMPLEFORMAT.IEEEFP
    depths = (16, 32) if floating else DEPTHS
    check_supported(
        path,
        (not floating and page.sampleformat != SAMPLEFORMAT.UINT, "signed samples"),
        (page.bitspersample not in depths, f"{page.bitspersample}-bit samples"),
        (not colours, f"{PHOTOMETRIC(page.photometric).name} colour"),
        (page.samplesperpixel - colours not in (0, 1), f"{page.samplesperpixel} channels"),
        (page.imagedepth != 1, "a stack of images"),
        (page.tags.valueof("Orientation") in (5, 6, 7, 8), "rows and columns swapped"),
    )
    shape = page.imagelength, page.imagewidth, page.samplesperpixel
    return pixels.picture_for(shape, page.bitspersample, floating=floating)


def check(path: Path) -> str:
    with _page(path) as page:
        return outline(_picture(path, page))


def read(path: Path) -> tuple[np.ndarray, Header]:
    with _page(path) as page:
        picture = _picture(path, page)
        array = page.asarray(squeeze=False, maxworkers=1)
        # One of the two sample axes has length 1, according to the planar configuration.
        array = np.moveaxis(array, 0, -1).reshape(picture.shape)
        down, across = _ORIENTATIONS.get(page.tags.valueof("Orientation"), (1, 1))
    return np.ascontiguousarray(array[::down, ::across], picture.dtype), Header(picture)


def _carried(source: Path, picture: Picture) -> dict[str, Any]:
    with _page(source) as page:
        tags = [page.tags[name] for name in _CARRIED if name in page.tags]
        return {
            "description": page.description.encode() or None,
            # A grey profile is not valid in a colour file.
            "iccprofile": page.iccprofile if page.samplesperpixel == picture.channels else None,
            "resolution": page.resolution,
            "resolutionunit": page.resolutionunit,
            "extrasamples": page.extrasamples or None,
            "extratags": [(tag.code, "s", 0, str(tag.value).encode(), True) for tag in tags],
        }


def write(path: Path, array: np.ndarray, picture: Picture, source: Origin) -> None:
    """Write a frame uncompressed, with the source file's colour profile, resolution and text."""
    if isinstance(source, Path):
        tags = _carried(source, picture)
    else:
        tags = {"extrasamples": ["unassalpha"] * picture.alpha}
    tifffile.imwrite(
        path,
        array if picture.channels > 1 else array[..., 0],
        photometric="rgb" if picture.model == "rgb" else "minisblack",
        planarconfig="contig" if picture.channels > 1 else None,
        bitspersample=picture.bit_depth,
        metadata=None,
        software="oldfilm",
        **tags,
    )
