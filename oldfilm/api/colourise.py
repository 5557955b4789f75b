"""Colourise a reel, file to file."""

from collections.abc import Sequence
from fractions import Fraction
from pathlib import Path
from typing import Any

from oldfilm.api.direct import treated
from oldfilm.errors import OldfilmError
from oldfilm.progress import log
from oldfilm.schemas.recipe import Recipe, recipe_for
from oldfilm.stages.colourise import Colourise
from oldfilm.store.layer import Layer
from oldfilm.store.paths import Place, local


def colourise(
    scan: Place,
    out: Place,
    keys: Place | Sequence[Place] | None = None,
    fps: Fraction | float | str | None = None,
    matcher: str | None = None,
    recipe: Recipe | None = None,
    **settings: Any,
) -> Path:
    """Write `out`, which must not exist, and log a warning for each shot that no key fits.

    `keys` are colour pictures, or folders of them. `matcher` is DINOv2, by name or folder.
    """
    recipe = recipe_for(Colourise, recipe, keys=keys, fps=fps, matcher=matcher, **settings)
    if not recipe.stages:
        raise OldfilmError("Colourising needs a key frame: give one, as in --key painted.png.")
    with treated(scan, out, recipe) as plan:
        certainty = Layer(plan.reel.store, Colourise.trace)
        for number, shot in enumerate(plan.shots):
            if recipe.stage(Colourise, shot.start) and not certainty.read(shot.start).any():
                log.warning("warning: no key fits shot %d (%s), so it is unchanged.", number, shot)
    return local(out)
