"""Unfading of a cube, some rows at a time and without seams."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from oldfilm.codebook import Codebook, to_trace
from oldfilm.codebook.dyes import put_back
from oldfilm.errors import OldfilmError
from oldfilm.imaging.spectra import resample
from oldfilm.stages.protocol import Stage
from oldfilm.stages.unfade import Unfade


class Rows(NamedTuple):
    values: np.ndarray  # y, x, band: float32
    trace: np.ndarray  # y, x: uint8


def bands_of(stages: Sequence[Stage], given: Sequence[float]) -> np.ndarray:
    """The wavelengths of the unfaded cubes: those that the codebooks share, or else the `given`."""
    books = [Path(s.codebook) for s in stages if isinstance(s, Unfade) and not s.is_auto]
    bands = {book: np.asarray(Codebook.load(book).wavelengths) for book in dict.fromkeys(books)}
    for book, own in bands.items():
        if not np.array_equal(own, bands[books[0]]):
            raise OldfilmError(f"{book} has other wavelengths than {books[0]}: rebuild it.")
    return bands[books[0]] if books else np.array(given)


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
    if stage is None or stage.is_auto:
        values = resample(read(rows), given, wanted)
        if stage and stage.estimate and (correction := stage.correction()):
            dyes = resample(np.array(stage.estimate.dyes).reshape(3, -1), given, wanted)
            put_back(values, wanted, stage.estimate.lamp, dyes, correction)
        return Rows(values, np.zeros(values.shape[:2], np.uint8))
    unfader = stage.unfader(given.tolist())
    top = max(rows.start - unfader.halo, 0)
    # The first strip is read as tall as the rest, so that they can reuse its memory.
    tile = read(slice(top, min(top + rows.stop - rows.start + 2 * unfader.halo, height)))
    whole = stage.unfade_strength == 1
    values, distance = unfader.unfade(tile, copy=not whole)
    if not whole:
        values += (stage.unfade_strength - 1) * (values - resample(tile, given, wanted))
    inner = slice(rows.start - top, rows.stop - top)
    return Rows(values[inner], to_trace(distance[inner]))
