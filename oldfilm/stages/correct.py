"""A restorer's corrections. They come last, so that they change no frame but their own."""

import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from oldfilm.stages.files import sha256
from oldfilm.stages.protocol import WHOLE, Change, Stage
from oldfilm.stages.restore import Restore
from oldfilm.stages.settings import Setting, setting

if TYPE_CHECKING:
    from oldfilm.imaging.corrections import MarkedFrames

KEPT, REPLACED = 100, 255


@dataclass(frozen=True)
class Correct(Stage):
    """Its trace is 255 where a restorer replaced pixels, and 100 where a repair was withheld."""

    version = 1
    layer, trace = "corrected", "corrections"
    reads = (Restore.layer, Restore.trace)
    context = 6
    trace_is_mask = True
    undo = ""

    regions: tuple = setting(
        (), "Corrections, such as {start: 9, box: [4, 2, 30, 20], action: keep}, or off."
    )
    pictures: tuple[Path, ...] = field(default=(), kw_only=True)
    """Where the regions' files are on this machine, in the regions' order."""

    def __post_init__(self) -> None:
        if not self.pictures:
            named = tuple(file for region in self.regions for file in region.files)
            object.__setattr__(self, "pictures", named)

    def during(self, frames: range) -> Self | None:
        spans = ((region, region.frames) for region in self.regions)
        own = (r for r, span in spans if span.start < frames.stop and frames.start < span.stop)
        return stage if (stage := replace(self, regions=tuple(own), pictures=())).regions else None

    def files(self) -> dict[Path, Setting]:
        return dict.fromkeys(self.pictures, self.switch())

    def identity(self) -> dict[str, str | int]:
        hashes = (sha256(file, "picture") for file in self.pictures)

        def stated(region: Any) -> dict[str, Any]:
            plain = region.model_dump(mode="json", exclude_defaults=True)
            return plain | {name: next(hashes) for name in ("mask", "retouched") if name in plain}

        regions = json.dumps([*map(stated, self.regions)], ensure_ascii=False)
        return {"version": self.version, "regions": regions}

    @staticmethod
    def measure(trace: np.ndarray) -> dict[str, float]:
        shares = {"kept_area": trace == KEPT, "replaced_area": trace == REPLACED}
        return {name: float(np.count_nonzero(mask) / mask.size) for name, mask in shares.items()}

    def describe(self, measured: Callable[[str], np.ndarray]) -> str:
        return "corrected by a restorer"

    def __call__(  # type: ignore[override]
        self, frames: "MarkedFrames", device: str, wanted: slice = WHOLE
    ) -> Iterator[Change]:
        from oldfilm.imaging.corrections import corrected

        for index in range(len(frames))[wanted]:
            change, kept, replaced = corrected(frames, index)
            yield Change(change, kept * np.uint8(KEPT) + replaced * np.uint8(REPLACED))


def repairs_in_force(defects: np.ndarray, corrections: np.ndarray) -> np.ndarray:
    """The mask of the pixels that stay replaced, from the two traces."""
    return ((defects > 127) & (corrections != KEPT)) | (corrections == REPLACED)
