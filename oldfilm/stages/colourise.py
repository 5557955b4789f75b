"""Colour for one shot, from a restorer's key frames."""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

import numpy as np

from oldfilm.errors import OldfilmError
from oldfilm.imaging.picture import Picture
from oldfilm.rtn import COLOUR_WEIGHTS
from oldfilm.rtn.hub import DINOV2, WEIGHTS_FILE, model_folder
from oldfilm.stages.checks import Check
from oldfilm.stages.files import sha256
from oldfilm.stages.protocol import WHOLE, Change, Stage
from oldfilm.stages.settings import Model, Pictures, setting


@dataclass(frozen=True)
class Colourise(Stage):
    """Replaces chroma, and keeps luma. A shot that no key fits is left as it is.

    Its trace says, from 1 to 255, how well each pixel matched a key, and is 0 where no colour was
    added. Keys that were given to a range need not prove their fit.
    """

    version = 2
    layer, trace = "colourised", "certainty"
    uses_torch = adds_colour = True
    checks = (Check("lightness", "lighter or darker than the input", 0.01),)
    undo = "Leave {} uncoloured"
    notice = (
        "The colour is an interpretation, carried from the key frames. It is not the film's own."
    )

    key_frames: Pictures = setting(
        (),
        "Pictures in colour, or folders of them, to colourise from.",
        by_range=True,
        flag="--key",
        folder="keys",
    )
    matcher: Model = setting(
        Model(DINOV2), "The DINOv2 that matches keys: a Hugging Face name or a folder."
    )

    key_names: tuple[str, ...] = field(default=(), kw_only=True)
    """Of the key frames. Their files have other names on a worker."""

    def __post_init__(self) -> None:
        if not self.key_names:
            object.__setattr__(self, "key_names", tuple(key.name for key in self.key_frames))

    def _keys(self) -> dict[Path, str]:
        return {key: sha256(key, "key frame") for key in self.key_frames}

    def identity(self) -> dict[str, str | int]:
        return {
            "version": self.version,
            "keys_sha256": hashlib.sha256(" ".join(self._keys().values()).encode()).hexdigest(),
            "keys_chosen_by": "recipe" if self.for_range else "matching",
            "matcher_sha256": sha256(model_folder(self.matcher) / WEIGHTS_FILE, "model"),
            "weights_sha256": sha256(COLOUR_WEIGHTS, "file of weights"),
        }

    def preflight(self, scan: Path, picture: Picture, wavelengths: Sequence[float]) -> None:
        from oldfilm.imaging.chroma import read_key

        for key in self.key_frames:
            read_key(key)
        model_folder(self.matcher)

    def check_samples(self, scan: str, samples: Sequence[np.ndarray]) -> None:
        from oldfilm.imaging.chroma import is_full_colour

        if not self.for_range and np.mean([is_full_colour(each) for each in samples]) > 0.7:
            raise OldfilmError(
                f"{scan} is already in full colour: leave out the key frames (--key off)."
            )

    @staticmethod
    def measure(trace: np.ndarray) -> dict[str, float]:
        return {"certainty": float(trace.mean() / 255)}

    @staticmethod
    def no_key_fitted(measured: Callable[[str], np.ndarray]) -> bool:
        return bool(np.fmax.reduce(measured("certainty")) == 0)

    def describe(self, measured: Callable[[str], np.ndarray]) -> str:
        return "not colourised, as no key fitted" if self.no_key_fitted(measured) else "colourised"

    def __call__(
        self, frames: Sequence[np.ndarray], device: str, wanted: slice = WHOLE
    ) -> Iterator[Change]:
        from oldfilm.rtn.colour.shot import colourise_shot

        keys, names = self._keys(), dict(zip(self.key_frames, self.key_names, strict=True))

        def note(key: Path) -> str:
            """It names the key as the package does, in which two may share a name."""
            prefix = f"{keys[key][:16]}."
            return f"coloured from keys/{prefix}{names[key].removeprefix(prefix)}"

        given = frames, keys, model_folder(self.matcher), device
        made = colourise_shot(*given, must_fit=not self.for_range)
        for rgb, trace, used in islice(made, wanted.start, wanted.stop):
            yield Change(rgb, trace, notes=tuple(map(note, used)))
