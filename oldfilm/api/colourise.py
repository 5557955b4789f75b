"""Colourise a reel, file to file."""

from collections.abc import Sequence
from fractions import Fraction
from pathlib import Path

from oldfilm.api.restore import treated
from oldfilm.errors import OldfilmError
from oldfilm.pipeline.shots import shots_of
from oldfilm.progress import log
from oldfilm.schemas.recipe import make_recipe
from oldfilm.stages.colourise import Colourise
from oldfilm.store.layer import Layer
from oldfilm.store.paths import Place, local


def colourise(
    scan: Place,
    out: Place,
    keys: Place | Sequence[Place],
    fps: Fraction | float | str | None = None,
    matcher: str | None = None,
) -> Path:
    """Write `out`, which must not exist, and log a warning for each shot that no key fits.

    `keys` are colour pictures, or folders of them. `matcher` is DINOv2, by name or folder.
    """
    recipe = make_recipe(mode="off", keys=keys, fps=fps, matcher=matcher)
    if not recipe.key_frames:
        raise OldfilmError("Colourising needs a key frame: give one, as in --key painted.png.")
    with treated(scan, out, recipe) as reel:
        certainty = Layer(reel.store, Colourise.trace)
        for number, shot in enumerate(shots_of(reel)):
            if not certainty.read(shot.start).any():
                log.warning("warning: no key fits shot %d (%s), so it is unchanged.", number, shot)
    return local(out)
