"""Unfading of one shot of RGB frames."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import starmap
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import numpy as np

from oldfilm.errors import OldfilmError
from oldfilm.imaging.picture import Picture
from oldfilm.stages.checks import Check
from oldfilm.stages.files import sha256
from oldfilm.stages.protocol import WHOLE, Change, Stage
from oldfilm.stages.settings import FileOrOff, setting

if TYPE_CHECKING:
    from oldfilm.codebook import Method, Unfader


@dataclass(frozen=True)
class Unfade(Stage):
    """Brings back faded colour. Its trace is the distance from the codebook: above 50 is far."""

    version = 3
    layer, trace = "unfaded", "distance"
    treats_cubes = corrects_colour = True
    checks = (
        Check(
            "misfit",
            "the codebook does not fit the shot",
            0.4,
            "Share of a shot unlike anything in its codebook.",
            "give them a codebook that fits, or “codebook: off”",
            scope="shot",
            is_share=True,
        ),
    )
    undo = "Leave the colour of {}"
    idle_warning = (
        "If it has faded, check that the codebook is of this film, and that its pairs were given "
        "as GOOD FADED."
    )

    codebook: FileOrOff = setting("off", "The codebook to unfade with, or off.", by_range=True)
    method: Literal["fit", "nearest", "cluster"] = setting(
        "fit", "fit is the most accurate; the others are the paper's."
    )

    def identity(self) -> dict[str, str | int]:
        from oldfilm.codebook import cast

        return super().identity() | {"weights_sha256": sha256(cast.WEIGHTS, "file of weights")}

    def unfader(self, wavelengths: Sequence[float] = ()) -> "Unfader":
        """The unfader for RGB, or for cubes on these wavelengths. A process loads it once."""
        book = Path(self.codebook)
        return _unfader(book, sha256(book, "codebook"), self.method, tuple(wavelengths))

    def preflight(self, scan: Path, picture: Picture, wavelengths: Sequence[float]) -> None:
        from oldfilm.codebook import Codebook, Unfader

        book = Codebook.load(Path(self.codebook))
        try:
            Unfader(book, self.method, np.array(wavelengths) if wavelengths else None)
            if picture.model == "grey":
                raise OldfilmError("The frames are grey: leave the codebook out.")
            if not wavelengths and book.encoding != picture.encoding:
                raise OldfilmError(
                    f"The frames are {picture.encoding} and the codebook is for "
                    f"{book.encoding}: build one from frames that were scanned like these."
                )
        except OldfilmError as error:
            cause = str(error)[0].lower() + str(error)[1:]
            raise OldfilmError(f"{self.codebook} cannot unfade {scan}, because {cause}") from error

    @staticmethod
    def measure(trace: np.ndarray) -> dict[str, float]:
        from oldfilm.codebook import far_share

        return {"misfit": far_share(trace)}

    def describe(self, measured: Callable[[str], np.ndarray]) -> str:
        return f"unfaded with {Path(self.codebook).name}"

    def __call__(
        self, frames: Sequence[np.ndarray], device: str, wanted: slice = WHOLE
    ) -> Iterator[Change]:
        from oldfilm.codebook.shot import unfade_shot

        return starmap(Change, unfade_shot(self.unfader(), frames, wanted))


@lru_cache(8)
def _unfader(
    path: Path, digest: str, method: "Method", wavelengths: tuple[float, ...]
) -> "Unfader":
    from oldfilm.codebook import Codebook, Unfader

    return Unfader(Codebook.load(path), method, np.array(wavelengths) if wavelengths else None)
