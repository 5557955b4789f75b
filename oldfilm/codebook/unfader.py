"""Applies a codebook to tiles of a cube, or to RGB frames."""

from typing import Literal, get_args

import numpy as np

from oldfilm.codebook.averaging import finite, runs
from oldfilm.codebook.book import Codebook
from oldfilm.codebook.cube_fit import HALO, CubeFit
from oldfilm.codebook.lost_colour import inferred
from oldfilm.codebook.rgb_fit import RgbFit
from oldfilm.errors import OldfilmError
from oldfilm.imaging.spectra import resample, resampling

Method = Literal["fit", "nearest", "cluster"]
_VISIBLE = 15 / 255


class Unfader:
    """`wavelengths` are those of the cubes to come, in nm; None for RGB."""

    def __init__(
        self, codebook: Codebook, method: Method = "fit", wavelengths: np.ndarray | None = None
    ) -> None:
        if method not in get_args(Method):
            raise OldfilmError(f"There is no method {method!r}: choose fit, nearest or cluster.")
        if wavelengths is None and codebook.wavelengths is not None:
            raise OldfilmError(
                "The frames are RGB and the codebook is for cubes: "
                "build one from a faded RGB frame, whose good frame may be a cube."
            )
        if wavelengths is not None:
            if codebook.wavelengths is None:
                raise OldfilmError(
                    "The frames are cubes and the codebook is for RGB: "
                    "build one from cubes, or render the cubes to RGB first."
                )
            resampling(wavelengths, codebook.wavelengths)  # Raises if they are not covered.
        self.wavelengths = codebook.wavelengths
        """The wavelengths of the result."""
        self.halo = 0 if wavelengths is None else HALO
        """Pixels of context that a cube's tile needs on each side. RGB frames are taken whole."""
        self._given = wavelengths
        self._words = {"nearest": codebook.codewords, "cluster": codebook.clusters}.get(method)
        self._cubes, self._rgb = CubeFit(codebook.fit), RgbFit(codebook.fit, codebook.pairs)
        self.survey = self._rgb.survey

    def unfade(self, tile: np.ndarray, *, copy: bool = True) -> tuple[np.ndarray, np.ndarray]:
        """Float32 `(y, x, band)` restored, and each pixel's distance `(y, x)` from the codebook.

        Dead, saturated and NaN pixels of a cube come back as they were. Without `copy` a cube's
        tile may be overwritten, which halves the memory.
        """
        if self._given is None or self.wavelengths is None:
            frame = np.asarray(tile, np.float32)
            change, distance, _ = self.change(frame, self.survey([frame]))
            return frame + change, distance
        tile = resample(np.array(tile, copy=copy or None), self._given, self.wavelengths)
        if self._words is None:
            return tile, self._cubes.unfade(tile)
        distance, sound = self._cubes.distance(tile)
        for rows in runs(tile.shape):
            np.copyto(tile[rows], self._words.look_up(tile[rows]), where=sound[rows, :, None])
        return tile, distance

    def change(self, frame: np.ndarray, survey: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
        """What to add to an RGB frame, given the `survey` of its shot, and its distances.

        Last comes the share of its pixels whose colour was inferred, as their dye has gone.
        """
        share = 0.0
        if self._words is None:
            change = self._rgb.change(frame, survey)
            if "lost_known" in self._rgb.weights and change.any():
                more = inferred(self._rgb.weights, frame, frame + change)
                share = float(np.mean(np.square(more[::2, ::2]).sum(-1) > _VISIBLE**2))
                change += more
        else:
            change = np.zeros(frame.shape, np.float32)
            for rows in runs(frame.shape):
                good, sound = self._words.look_up(frame[rows]), finite(frame[rows])[..., None]
                np.subtract(good, frame[rows], out=change[rows], where=sound)
        return change, self._rgb.distance(frame, survey), share
