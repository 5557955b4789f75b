"""Colour for one shot, from a restorer's key frames."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import ClassVar

import cv2
import numpy as np

from oldfilm.imaging.chroma import along_edges, is_full_colour, painted
from oldfilm.imaging.colour import luma
from oldfilm.imaging.lazy import LazyFrames
from oldfilm.rtn import COLOUR_WEIGHTS
from oldfilm.rtn.hub import DINOV2, WEIGHTS_FILE, model_folder
from oldfilm.stages.files import sha256
from oldfilm.stages.protocol import WHOLE, Change

_VERSION = 1
"""Raise it when the same frames, keys and weights would give other pixels."""

_KEYS_AT_ONCE = 3


@dataclass(frozen=True)
class Colourise:
    """Replaces chroma, and keeps luma. A shot that no key fits is left as it is."""

    layer: ClassVar[str] = "colourised"
    trace: ClassVar[str] = "certainty"
    """From 1 to 255, how well each pixel matched a key. 0 where no colour was added."""
    uses_torch: ClassVar[bool] = True
    context: ClassVar[int | None] = None
    adds_colour: ClassVar[bool] = True

    key_frames: tuple[Path, ...]
    matcher: str = DINOV2
    named: bool = False
    """Whether the restorer gave these keys to this shot, so that they need not prove their fit."""

    @staticmethod
    def read_trace(trace: np.ndarray) -> tuple[np.ndarray, dict[str, float]]:
        return np.zeros_like(trace), {"certainty": float(trace.mean() / 255)}

    def identity(self) -> dict[str, str | int]:
        keys = " ".join(sha256(key, "key frame") for key in self.key_frames)
        return {
            "version": _VERSION,
            "keys_sha256": hashlib.sha256(keys.encode()).hexdigest(),
            "keys_chosen_by": "recipe" if self.named else "matching",
            "matcher_sha256": sha256(model_folder(self.matcher) / WEIGHTS_FILE, "model"),
            "weights_sha256": sha256(COLOUR_WEIGHTS, "file of weights"),
        }

    def __call__(
        self, frames: Sequence[np.ndarray], device: str, wanted: slice = WHOLE
    ) -> Iterator[Change]:
        return islice(self._colour(frames, device), wanted.start, wanted.stop)

    def _colour(self, frames: Sequence[np.ndarray], device: str) -> Iterator[Change]:
        # Deferred: planning and status ask for a stage's identity, and should not wait for torch.
        from oldfilm.rtn import weights
        from oldfilm.rtn.colour import colouring
        from oldfilm.rtn.colour.dinov2 import fitted, load_extractor, patches_for
        from oldfilm.rtn.colour.key_frames import KeyFrame, fitting, nearest
        from oldfilm.rtn.colour.matching import Coloured, carried, fused
        from oldfilm.rtn.pyramid import Scale

        length, (height, width) = len(frames), frames[0].shape[:2]
        extractor, patches = (
            load_extractor(model_folder(self.matcher), device),
            patches_for(height, width),
        )
        greys = LazyFrames(lambda number: fitted(luma(frames[number]), patches), range(length))
        keys = [
            KeyFrame(extractor, key, sha256(key, "key frame"), patches) for key in self.key_frames
        ]
        views = {
            number: extractor.view(greys[number]) for number in colouring.sample_anchors(length)
        }
        if not self.named:
            keys = [] if is_full_colour(frames[length // 2]) else fitting(keys, [*views.values()])
        if not keys:
            yield from map(Change.none, frames)
            return

        def match(number: int) -> Coloured:
            view = views.pop(number, None) or extractor.view(greys[number])
            near = nearest(keys, view, _KEYS_AT_ONCE)
            opinions = (carried(key, view) for key in (*(n.key for n in near), near[0].mirrored))
            return Coloured(view, fused(*opinions))

        network = weights.ready(COLOUR_WEIGHTS, "", device, lab=True)
        scale = Scale(*(side // 2 for side in views[0].grey.shape))
        colours = colouring.refined(network, colouring.coarse_frames(greys, match), length, scale)
        for frame, (chroma, certainty) in zip(frames, colours, strict=True):
            grey = luma(frame)
            trace = cv2.convertScaleAbs(cv2.resize(certainty, (width, height)), alpha=254, beta=1)
            yield Change(painted(grey, along_edges(chroma, grey)) - frame, trace)
