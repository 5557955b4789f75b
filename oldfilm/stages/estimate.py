"""One shot's fading as a survey of its reel found it, in plain values that can be kept and sent."""

import hashlib
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Literal

import numpy as np

if TYPE_CHECKING:
    from oldfilm.codebook.correction import Correction

type Numbers = tuple[float, ...]


def numbers(values: np.ndarray) -> Numbers:
    return tuple(np.asarray(values, float).round(5).ravel().tolist())


@dataclass(frozen=True)
class Estimate:
    """Its arrays are flat. Without a `matrix`, the shot has not faded."""

    note: str
    doubt: float = 0
    levels: Numbers = ()
    matrix: Numbers = ()
    log_levels: Numbers = ()
    dyes: Numbers = ()
    """Of cubes: the density of cyan, magenta and yellow in each of their bands."""
    lamp: Literal["d65", "xenon"] = "d65"
    undecided: bool = False
    """Whether the shot is left as it is, although it may have faded."""

    @property
    def identity(self) -> dict[str, str | int]:
        return {"estimate_sha256": hashlib.sha256(repr(self).encode()).hexdigest()}

    @property
    def figures(self) -> dict[str, float]:
        return {"colour_doubt": self.doubt, "undecided": float(self.undecided)}

    def correcting(self, correction: "Correction") -> "Estimate":
        return replace(self, levels=numbers(correction.levels), matrix=numbers(correction.matrix))

    def correction(self, strength: float = 1) -> "Correction | None":
        from oldfilm.codebook.correction import Correction

        if not self.matrix or not strength:
            return None
        levels, matrix, log = (
            np.array(each, np.float32) for each in (self.levels, self.matrix, self.log_levels)
        )
        log_levels = log if len(log) else None
        return Correction(levels.reshape(2, 3), matrix.reshape(3, -1), log_levels, strength)
