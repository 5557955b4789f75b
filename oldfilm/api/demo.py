"""A small simulated reel to try oldfilm on."""

from fractions import Fraction
from pathlib import Path

import cv2
import numpy as np

from oldfilm import media
from oldfilm.api.codebooks import build_codebook
from oldfilm.api.outputs import drafting
from oldfilm.imaging.picture import Picture
from oldfilm.media.frames import png
from oldfilm.schemas.recipe import Recipe
from oldfilm.schemas.scan import ScanInfo
from oldfilm.training.ageing import age
from oldfilm.training.fading import fade
from oldfilm.training.scenery import town

_PICTURE = Picture(320, 240, "rgb", 10, "gbrp10le")
_STILL = Picture(320, 240, "rgb", 16, "rgb48be")
_MODERATE_WEAR = 10
"""A seed that gives flicker, scratches, and dirt on a few per cent of each frame."""
_WEAVE_PIXELS = 1.5


def make_demo_reel(folder: Path) -> tuple[Path, Recipe]:
    """Two unsteady, dirty, faded shots, two pairs of stills and their codebook, in `folder`."""
    scan, book, rng = folder / "demo.mkv", folder / "demo.codebook", np.random.default_rng(4)
    height, width, _ = _PICTURE.shape
    shots = [town(rng, 14, height, width) for _ in range(2)]
    if not scan.exists():
        faded = (fade(frame) for shot in shots for frame in shot)
        aged = age(faded, np.random.default_rng(_MODERATE_WEAR), copied=False)
        woven = (_displaced(frame, *rng.normal(0, _WEAVE_PIXELS, 2)) for frame in aged)
        with drafting(scan) as draft:
            info = ScanInfo(kind="video", picture=_PICTURE, fps=Fraction(18))
            media.write_master(draft, (_codes(frame, _PICTURE) for frame in woven), info)
    # The first frame of each shot survives in a good print.
    pairs = [(folder / f"good{n}.png", folder / f"faded{n}.png") for n in (1, 2)]
    for pair, (frame, *_) in zip(pairs, shots, strict=True):
        for file, rgb in zip(pair, (frame, fade(frame)), strict=True):
            if not file.exists():
                with drafting(file) as draft:
                    png.write(draft, _codes(rgb, _STILL), _STILL, None)
    if not book.exists():
        build_codebook(book, pairs)
    return scan, Recipe(stabilise=True, codebook=book)


def _displaced(frame: np.ndarray, across: float, down: float) -> np.ndarray:
    shift, size = np.array([[1, 0, across], [0, 1, down]]), frame.shape[1::-1]
    return cv2.warpAffine(frame, shift, size, None, cv2.INTER_LANCZOS4, cv2.BORDER_REFLECT)


def _codes(rgb: np.ndarray, picture: Picture) -> np.ndarray:
    return np.rint(rgb.clip(0, 1) * picture.peak).astype(picture.dtype)
