"""Sequences in true colour, each with the coarse colour that matching to a later frame gives it."""

from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from numpy.random import Generator
from safetensors.numpy import load_file, save_file

from oldfilm.imaging.chroma import chroma_of, is_full_colour
from oldfilm.imaging.colour import luma
from oldfilm.rtn.colour.colouring import SPAN, coarse_frames
from oldfilm.rtn.colour.dinov2 import FeatureExtractor
from oldfilm.rtn.colour.lab import to_lab
from oldfilm.rtn.colour.matching import Coloured, carried, halved, known_colour
from oldfilm.training.degradation import Grain
from oldfilm.training.examples import neighbour_flows
from oldfilm.training.footage import Footage

_STAGE, LENGTH = 336, 2 * SPAN + 1
SIDE = _STAGE // 2


def _matched(
    rng: Generator, footage: Footage, extractor: FeatureExtractor
) -> dict[str, np.ndarray]:
    for _ in range(20):
        frames = footage.sequence(rng, LENGTH + int(rng.integers(4, 24)), _STAGE, 1)
        if is_full_colour(frames[0]):
            break
    key = Coloured(extractor.view(luma(frames[-1])), known_colour(frames[-1]))
    greys = [luma(frame) for frame in frames[:LENGTH]]
    if rng.random() < 0.3:  # The key is a cleaner print, and exposed otherwise.
        grain, gamma = Grain(rng, coloured=False), np.float32(rng.uniform(0.8, 1.25))
        greys = [grain.expose(grey[..., None] ** gamma)[..., 0] for grey in greys]
    small = [halved(grey) for grey in greys]
    truth = [to_lab(g, halved(chroma_of(f)))[..., 1:] for g, f in zip(small, frames, strict=False)]

    def match(number: int) -> Coloured:
        view = extractor.view(greys[number])
        return Coloured(view, carried(key, view))

    scene = {"coarse": list(coarse_frames(greys, match)), "truth": truth, "grey": small}
    return {name: np.array(images, np.float16) for name, images in scene.items()}


def make_pool(
    footage: Footage, extractor: FeatureExtractor, count: int, seed: int, folder: Path
) -> list[Path]:
    """Matching is too slow to do on the fly, so its results are kept, for a resumed run too."""
    folder.mkdir(parents=True, exist_ok=True)
    paths = [folder / f"{seed}-{number}.safetensors" for number in range(count)]
    for number, path in enumerate(paths):
        if not path.exists():
            scene = _matched(np.random.default_rng([seed, number]), footage, extractor)
            save_file(scene, path.with_suffix(".part"))
            path.with_suffix(".part").replace(path)
    return paths


@dataclass(frozen=True)
class ColourExamples:
    """An endless list of crops from a pool: coarse LAB and certainty, true AB, luma, and flows."""

    pool: list[Path]
    length: int
    side: int
    seed: int

    def __getitem__(self, number: int) -> tuple[np.ndarray, ...]:
        rng = np.random.default_rng([self.seed, number])
        scene = load_file(self.pool[rng.integers(len(self.pool))])
        start = rng.integers(LENGTH - self.length + 1)
        top, left = rng.integers(SIDE - self.side + 1, size=2)
        crop = np.s_[start : start + self.length, top : top + self.side, left : left + self.side]
        reversed_ = tuple(np.flatnonzero(rng.random(3) < (0.5, 0.2, 0.5)).tolist())
        coarse, truth, grey = (
            np.ascontiguousarray(np.flip(scene[name][crop], reversed_), np.float32)
            for name in ("coarse", "truth", "grey")
        )
        # Any hue may be the restorer's choice, so the network must learn none by heart.
        turn = cv2.getRotationMatrix2D((0.5, 0.5), rng.uniform(0, 360), rng.uniform(0.7, 1.3))
        for ab in (coarse[..., 1:3], truth):
            ab[:] = ab @ turn[:, :2].T + turn[:, 2]
        return coarse, truth, grey, neighbour_flows(list(coarse[..., 0])), np.array(0)
