"""Unfading of a cube, some rows at a time and without seams."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np

from oldfilm.codebook import Codebook, to_trace
from oldfilm.imaging.spectra import resample
from oldfilm.stages.unfade import Unfade


class Rows(NamedTuple):
    values: np.ndarray  # y, x, band: float32
    trace: np.ndarray  # y, x: uint8


def bands_of(codebook: Path) -> np.ndarray:
    """The wavelengths of the cubes that a codebook makes."""
    return np.asarray(Codebook.load(codebook).wavelengths)


def unfade_rows(
    read: Callable[[slice], np.ndarray],
    rows: slice,
    height: int,
    stage: Unfade | None,
    given: np.ndarray,
    wanted: np.ndarray,
) -> Rows:
    """`rows` of a cube on the wavelengths `given`. With no stage they are only put on `wanted`.

    `read` must give a new array, since it is overwritten.
    """
    if stage is None:
        values = resample(read(rows), given, wanted)
        return Rows(values, np.zeros(values.shape[:2], np.uint8))
    unfader = stage.unfader(given.tolist())
    top = max(rows.start - unfader.halo, 0)
    # The first strip is read as tall as the rest, so that they can reuse its memory.
    tile = read(slice(top, min(top + rows.stop - rows.start + 2 * unfader.halo, height)))
    values, distance = unfader.unfade(tile, copy=False)
    inner = slice(rows.start - top, rows.stop - top)
    return Rows(values[inner], to_trace(distance[inner]))
