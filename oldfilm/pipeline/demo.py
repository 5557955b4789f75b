"""A small simulated reel to try oldfilm on."""

from fractions import Fraction
from pathlib import Path

import numpy as np

from oldfilm import media
from oldfilm.imaging.picture import Picture
from oldfilm.pipeline.drafts import drafting
from oldfilm.schemas.recipe import Recipe
from oldfilm.schemas.scan import ScanInfo
from oldfilm.training.ageing import age
from oldfilm.training.scenery import town

_PICTURE = Picture(320, 240, "rgb", 10, "gbrp10le")


def make_demo_reel(folder: Path) -> tuple[Path, Recipe]:
    """Two damaged shots in `folder`, unless they are there already, and their recipe."""
    scan, rng = folder / "demo.mkv", np.random.default_rng(4)
    if not scan.exists():
        clean = [frame for _ in range(2) for frame in town(rng, 18, *_PICTURE.shape[:2])]
        frames = (np.rint(f * 1023).astype(np.uint16) for f in age(clean, rng, copied=False))
        with drafting(scan) as draft:
            info = ScanInfo(kind="video", picture=_PICTURE, fps=Fraction(18))
            media.write_master(draft, frames, info, None)
    return scan, Recipe()
