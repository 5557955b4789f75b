"""Restore a reel, file to file."""

from fractions import Fraction
from pathlib import Path
from typing import Any, Literal

from oldfilm.api.direct import treated
from oldfilm.schemas.recipe import Recipe, recipe_for
from oldfilm.stages import Restore
from oldfilm.store.paths import Place, local


def restore(
    scan: Place,
    out: Place,
    mode: Literal["repair", "enhance"] | None = None,
    fps: Fraction | float | str | None = None,
    weights: Place | None = None,
    recipe: Recipe | None = None,
    **settings: Any,
) -> Path:
    """Find a scan's shots, restore them, and write `out`, which must not exist.

    With an extension `out` is one file in that format. Without one it is a folder of frames.
    `mode` is `repair` by default, and `weights` are a model of your own, from `train`. These and
    any other `settings` override the `recipe`.
    """
    given = recipe_for(Restore, recipe, mode=mode, fps=fps, weights=weights, **settings)
    with treated(scan, out, given):
        return local(out)
