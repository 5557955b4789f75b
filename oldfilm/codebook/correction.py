"""The correction of one shot: a function of each pixel's colour alone, so that a LUT can hold it.

Arrays here are planar, `(..., 3, n)`. Density is that of sRGB's power law, about log10 of light.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from oldfilm.codebook.averaging import finite, runs
from oldfilm.codebook.density import log_rgb, rgb_log

TERMS = 10
LUT_SIZE = 33
_OFFSET = 0.055
_BEYOND = 0.25
"""How far past the film's range the dyes are unmixed, as a share of it. Dirt and mattes lie
further out, where a matrix that was fitted to the film would give them bright colours."""
_MATTE, _TOE, _SHOULDER = 0.04, 0.02, 0.05
_BLACK = 0.03
"""What a point that is named as black becomes."""


def to_density(rgb: np.ndarray) -> np.ndarray:
    """From 0 at white to 2.95 at black."""
    return -np.log((rgb.clip(0, 1) + _OFFSET) / (1 + _OFFSET))


def from_density(density: np.ndarray) -> np.ndarray:
    """Display RGB, which may lie a little outside 0-1."""
    return np.exp(-density.clip(-0.5, 6)) * (1 + _OFFSET) - _OFFSET


def terms(density: np.ndarray, levels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The terms `(..., TERMS, n)` that a correction mixes, and the density that they leave out.

    They are 1, each channel's place between its `levels` `(2, 3)`, and two curves of that place.
    """
    low, span = levels[0, :, None], (levels[1] - levels[0])[:, None]
    found = np.empty((*density.shape[:-2], TERMS, density.shape[-1]), np.float32)
    found[..., 0, :] = 1
    whole = (density - low) / span
    place = whole.clip(-_BEYOND, 1 + _BEYOND, out=found[..., 1:4, :])
    within = place.clip(0, 1)
    bow = np.multiply(within, 1 - within, out=found[..., 4:7, :])
    np.multiply(bow, 1 - 2 * within, out=found[..., 7:, :])
    return found, (whole - place) * span


def straight(low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """The matrix `(3, TERMS)` that takes each channel's levels to these densities."""
    return np.column_stack([low, np.diag(high - low), np.zeros((3, TERMS - 4))]).astype(np.float32)


@dataclass(frozen=True, eq=False)
class Correction:
    levels: np.ndarray
    """`(2, 3)`: the densities of the clearest and the densest film."""
    matrix: np.ndarray
    """`(3, TERMS)`: from the `terms` to the density that the film had."""
    log_levels: np.ndarray | None = None
    """A log scan's black and white."""
    strength: float = 1

    def density(self, faded: np.ndarray) -> np.ndarray:
        mixed, rest = terms(faded, self.levels)
        return self.matrix @ mixed + rest

    def change(self, frame: np.ndarray) -> np.ndarray:
        """What to add to a frame `(y, x, 3)`. Pixels that are not finite get nothing."""
        change = np.empty(frame.shape, np.float32)
        for rows in runs(frame.shape):
            given = np.ascontiguousarray(frame[rows].reshape(-1, 3).T)
            change[rows] = self._change(given).T.reshape(change[rows].shape)
        change[~finite(frame)] = 0
        return change

    def _change(self, given: np.ndarray) -> np.ndarray:
        log = self.log_levels
        shown = (given if log is None else log_rgb(given, log)).clip(0, 1)
        made = from_density(self.density(to_density(shown)))
        made = 1 - _knee(1 - _knee(made, _TOE), _SHOULDER)
        # A scan's matte is blacker than any film, and stays so.
        share = self.strength * (shown.max(0) / _MATTE).clip(0, 1)
        made = (shown + share * (made - shown)).clip(0, 1)
        return made - shown if log is None else rgb_log(made, log) - rgb_log(shown, log)

    def steered(self, neutral: np.ndarray, black: np.ndarray) -> Self:
        """The nearest correction that makes these faded densities `(3, n)` grey, and black.

        Curves and mixing stay. Each channel's ends move, as by a grader's lift and gain.
        """
        given = np.hstack([neutral, black])
        now = self.density(given)
        wanted = np.tile(to_density(np.full(1, _BLACK)), now.shape)
        wanted[:, : neutral.shape[1]] = now[:, : neutral.shape[1]].mean(0)
        mixed, matrix = terms(given, self.levels)[0], self.matrix.copy()
        for channel in range(3):
            place = mixed[1 + channel]
            ends = np.stack([1 - place, place], 1)
            pull = ends.T @ (wanted - now)[channel]
            clear, dense = np.linalg.solve(ends.T @ ends + 2e-3 * np.eye(2), pull)
            matrix[channel, [0, 1 + channel]] += clear, dense - clear
        return replace(self, matrix=matrix)


def cube_file(correction: Correction | None, title: str) -> str:
    """A 3D LUT from the scan's RGB to the result's, in which red changes fastest."""
    size = LUT_SIZE if correction else 2
    grid = np.indices((size,) * 3, np.float32)[::-1].reshape(3, -1).T[None] / (size - 1)
    rows = (grid + correction.change(grid) if correction else grid)[0].clip(0, 1).tolist()
    lines = (f"{red:.5f} {green:.5f} {blue:.5f}\n" for red, green, blue in rows)
    return f'TITLE "{title}"\nLUT_3D_SIZE {size}\n' + "".join(lines)


def _knee(values: np.ndarray, width: float) -> np.ndarray:
    """`values` kept above 0 by a parabola, so that grain near black and white is not cut off."""
    return np.square((values + width).clip(0, 2 * width)) / (4 * width) + (values - width).clip(0)
