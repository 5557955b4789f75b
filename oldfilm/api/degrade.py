"""Simulate an old film from clean footage."""

from fractions import Fraction
from itertools import tee
from pathlib import Path
from typing import Literal

import numpy as np

from oldfilm import media
from oldfilm.api.outputs import drafting
from oldfilm.imaging.colour import add_change, to_rgb
from oldfilm.pipeline.intake.preflight import check_recipe, extent, open_for
from oldfilm.progress import bar
from oldfilm.schemas.recipe import make_recipe
from oldfilm.store.paths import Place, local
from oldfilm.training.ageing import age


def degrade(
    scan: Place,
    out: Place,
    mode: Literal["repair", "enhance"] = "enhance",
    seed: int = 0,
    fps: Fraction | float | str | None = None,
) -> Path:
    """Write `out` with the damage that this mode undoes. `enhance` is the paper's."""
    target, recipe = local(out), make_recipe(mode=mode, fps=fps)
    opened = open_for(local(scan), target)
    check_recipe(recipe, opened.path, opened.info)
    info = opened.info.at_rate(recipe.fps)
    media.check_export(target, opened, info)
    picture = info.picture
    pairs, again = tee((frame, to_rgb(frame, picture)) for frame in opened.frames())
    rng = np.random.default_rng(seed)
    aged = age((rgb for _, rgb in again), rng, copied=recipe.mode == "enhance")
    frames = (add_change(frame, next(aged) - rgb, picture) for frame, rgb in pairs)
    with drafting(target, extent(opened)) as draft:
        sound = draft.with_name(".sound")
        carried = sound if media.extract_sound(opened, sound) else None
        media.export(draft, bar("degrade", opened.expected_frames, frames), opened, info, carried)
    return target
