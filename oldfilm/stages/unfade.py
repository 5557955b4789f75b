"""Unfading of one shot of RGB frames."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import numpy as np

from oldfilm.errors import OldfilmError
from oldfilm.imaging.picture import Picture
from oldfilm.stages.checks import Check
from oldfilm.stages.estimate import Estimate
from oldfilm.stages.files import sha256
from oldfilm.stages.protocol import WHOLE, Change, Stage
from oldfilm.stages.settings import FileOrAuto, Points, setting

if TYPE_CHECKING:
    from oldfilm.codebook import Method, Unfader
    from oldfilm.codebook.correction import Correction

_INFERRED = ("colour whose dye has gone was inferred from the good frames",)


@dataclass(frozen=True)
class Unfade(Stage):
    """Brings back faded colour. Its trace is the distance from the codebook: above 50 is far."""

    version = 5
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
        Check(
            "colour_doubt",
            "its fading cannot be judged with no reference",
            32,
            "The dE that is expected of a shot that is unfaded with no reference.",
            "name a neutral point in them, or give them a codebook, or “codebook: off”",
            scope="shot",
        ),
        Check(
            "undecided",
            "it may have faded, or be tinted or oddly lit, and so was left as it is",
            0,
            "1 where a shot may have faded, but cannot be corrected unattended.",
            "name a neutral point in them, or give them a codebook, or “codebook: off”",
            scope="shot",
            is_share=True,
        ),
        Check(
            "inferred",
            "much of its colour is inferred, and may lie on the wrong things",
            0.1,
            "Share of a shot whose colour a codebook inferred, as its dye has gone.",
            "add a pair from them to the codebook, or give them “codebook: off”",
            scope="shot",
            is_share=True,
        ),
    )
    undo = "Leave the colour of {}"
    notice = "The unfaded colour is an estimate of what the film once showed."
    idle_warning = (
        "If it has faded, name a neutral point, or give a codebook of this film whose pairs were "
        "given as GOOD FADED."
    )

    codebook: FileOrAuto = setting(
        "off", "The codebook to unfade with, auto to use no reference, or off.", by_range=True
    )
    method: Literal["fit", "nearest", "cluster"] = setting(
        "fit", "fit is the most accurate; the others are the paper's."
    )
    unfade_strength: float = setting(
        1.0, "The share of the correction to make, up to 1.5.", by_range=True, least=0, most=1.5
    )
    neutral_points: Points = setting(
        (), "Places that should be grey or white, each of which steers its shot.", flag="--neutral"
    )
    black_points: Points = setting(
        (), "Places that should be black, each of which steers its shot.", flag="--black"
    )
    estimate: Estimate | None = field(default=None, kw_only=True)
    """What the survey of the reel found for one shot, where there is no codebook."""

    @property
    def is_auto(self) -> bool:
        return self.codebook == "auto"

    def correction(self) -> "Correction | None":
        """That of the `estimate`. None where the shot is to stay as it is."""
        assert self.estimate
        return self.estimate.correction(self.unfade_strength)

    def identity(self) -> dict[str, str | int]:
        from oldfilm.codebook import cast, stock

        found: dict[str, str | int] = {
            "version": self.version,
            "unfade_strength": str(self.unfade_strength),
        }
        if self.is_auto:
            return found | {"codebook": "auto"} | (self.estimate.identity if self.estimate else {})
        return found | {
            "codebook_sha256": sha256(Path(self.codebook), "codebook"),
            "method": self.method,
            "weights_sha256": sha256(cast.WEIGHTS, "file of weights"),
            "stock_weights_sha256": sha256(stock.WEIGHTS, "file of weights"),
        }

    def unfader(self, wavelengths: Sequence[float] = ()) -> "Unfader":
        """The unfader for RGB, or for cubes on these wavelengths. A process loads it once."""
        book = Path(self.codebook)
        return _unfader(book, sha256(book, "codebook"), self.method, tuple(wavelengths))

    def preflight(self, scan: Path, picture: Picture, wavelengths: Sequence[float]) -> None:
        from oldfilm.codebook import Codebook, Unfader

        for point in (*self.neutral_points, *self.black_points):
            if point.x >= picture.width or point.y >= picture.height:
                raise OldfilmError(
                    f"The point at x {point.x}, y {point.y} is outside the {picture.width}x"
                    f"{picture.height} frames of {scan}: count from 0 at the top left."
                )
        if self.is_auto:
            return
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

        return {"misfit": far_share(trace), "colour_doubt": 0, "undecided": 0, "inferred": 0}

    def describe(self, measured: Callable[[str], np.ndarray]) -> str:
        if self.is_auto:
            return "surveyed for fading with no reference"
        inferred = np.nan_to_num(measured("inferred")).mean()
        return f"unfaded with {Path(self.codebook).name}" + f" ({inferred:.0%} inferred)" * bool(
            inferred
        )

    def findings(self, change: Change) -> Change:
        """A change, with what the survey found as its figures and notes."""
        if self.estimate is None:
            return change
        return change._replace(figures=self.estimate.figures, notes=(self.estimate.note,))

    def __call__(
        self, frames: Sequence[np.ndarray], device: str, wanted: slice = WHOLE
    ) -> Iterator[Change]:
        from oldfilm.codebook.shot import correct_shot, unfade_shot

        if not self.is_auto:
            for rgb, trace, inferred in unfade_shot(self.unfader(), frames, wanted):
                rgb *= self.unfade_strength
                yield Change(rgb, trace, None, {"inferred": inferred}, _INFERRED * (inferred > 0))
        elif correction := self.correction():
            for rgb in correct_shot(correction, frames, wanted):
                yield self.findings(Change(rgb, np.zeros(rgb.shape[:2], np.uint8)))
        else:
            nothing = self.findings(Change.none(frames[0]))
            yield from (nothing for _ in range(len(frames))[wanted])


@lru_cache(8)
def _unfader(
    path: Path, digest: str, method: "Method", wavelengths: tuple[float, ...]
) -> "Unfader":
    from oldfilm.codebook import Codebook, Unfader

    return Unfader(Codebook.load(path), method, np.array(wavelengths) if wavelengths else None)
