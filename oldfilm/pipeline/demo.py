"""A small simulated reel to try oldfilm on."""

from fractions import Fraction
from pathlib import Path

import numpy as np

from oldfilm import media
from oldfilm.codebook import Capture, build
from oldfilm.imaging.picture import Picture
from oldfilm.pipeline.drafts import drafting
from oldfilm.schemas.recipe import Recipe
from oldfilm.schemas.scan import ScanInfo
from oldfilm.training.ageing import age
from oldfilm.training.fading import fade
from oldfilm.training.scenery import town

_PICTURE = Picture(320, 240, "rgb", 10, "gbrp10le")
_MODERATE_WEAR = 6
"""A seed."""


def make_demo_reel(folder: Path) -> tuple[Path, Recipe]:
    """Two damaged, faded shots and a codebook for them in `folder`, unless they are there."""
    scan, book, rng = folder / "demo.mkv", folder / "demo.codebook", np.random.default_rng(4)
    height, width, _ = _PICTURE.shape
    shots = [town(rng, 14, height, width) for _ in range(2)]
    if not scan.exists():
        faded = (fade(frame) for shot in shots for frame in shot)
        aged = age(faded, np.random.default_rng(_MODERATE_WEAR), copied=False)
        with drafting(scan) as draft:
            info = ScanInfo(kind="video", picture=_PICTURE, fps=Fraction(18))
            media.write_master(draft, (np.rint(f * 1023).astype(np.uint16) for f in aged), info)
    if not book.exists():
        # The first frame of each shot survives in a good print.
        pairs = [(Capture("good", s[0]), Capture("faded", fade(s[0]))) for s in shots]
        with drafting(book) as draft:
            build(pairs).save(draft)
    return scan, Recipe(codebook=book)
