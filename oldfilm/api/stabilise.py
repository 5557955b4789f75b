"""Stabilise a reel, file to file."""

from fractions import Fraction
from pathlib import Path
from typing import Literal

from oldfilm.api.direct import treated
from oldfilm.progress import log
from oldfilm.schemas.recipe import Recipe, recipe_for
from oldfilm.stages import Stabilise
from oldfilm.store.paths import Place, local


def stabilise(
    scan: Place,
    out: Place,
    camera: Literal["smooth", "lock"] | None = None,
    fps: Fraction | float | str | None = None,
    recipe: Recipe | None = None,
) -> Path:
    """Find a scan's shots, take out their gate weave, and write `out`, which must not exist.

    `camera` is `smooth` by default, which keeps the camera's moves. `lock` holds each shot still.
    """
    asked = (recipe or Recipe()).over(Recipe(stabilise=True))
    with treated(scan, out, recipe_for(Stabilise, asked, camera=camera, fps=fps)) as plan:
        for number, receipt in enumerate(plan.reel.receipts(Stabilise.layer)):
            shifts = [abs(terms[n]) for terms in receipt.transforms.values() for n in (2, 5)]
            done = f"moved by up to {max(shifts):.1f} pixels" if shifts else "left as it is"
            log.info("shot %d (%s): %s", number, receipt.shot, "; ".join([done, *receipt.notes]))
    return local(out)
