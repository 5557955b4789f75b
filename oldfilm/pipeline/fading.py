"""A reel's survey of fading, which is made from its scan, kept, and given to each shot's stage."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache, partial

import numpy as np

from oldfilm.codebook.stock import WEIGHTS
from oldfilm.imaging.colour import to_rgb
from oldfilm.progress import bar
from oldfilm.reel.plan import ReelPlan
from oldfilm.reel.tiles import SCAN_CUBE
from oldfilm.schemas.manifest import SCAN, Shot, Survey, digest
from oldfilm.schemas.recipe import Recipe
from oldfilm.stages.files import sha256
from oldfilm.stages.protocol import Stage
from oldfilm.stages.unfade import Unfade
from oldfilm.stages.unfade_survey import Cubes, Surveyor, check_points, points_in
from oldfilm.store.layer import Layer

_FRAME_LINE = 0.03
"""How much more than the picture's height is judged, above and below. That film is print black."""


def _is_auto(stage: Stage | None) -> bool:
    return isinstance(stage, Unfade) and stage.is_auto


def needs_survey(recipe: Recipe) -> bool:
    return any([*map(_is_auto, recipe.stages), *recipe.neutral_points, *recipe.black_points])


def survey_fading(plan: ReelPlan) -> None:
    """Estimate each shot that has no codebook, unless that has been done."""
    reel, recipe = plan.reel, plan.recipe
    check_points(
        [*recipe.neutral_points, *recipe.black_points],
        plan.length,
        lambda frame: recipe.at(frame)["codebook"] == "auto",
    )
    known, surveyor = reel.get(Survey) or Survey(), _surveyor(plan)
    wanted = list(_keyed(plan))
    estimates = {
        key: known.estimates.get(key) or surveyor.estimate(shot.frames, stage)
        for shot, stage, key in bar("survey fading", len(wanted), wanted, "shots")
    }
    if estimates != known.estimates:
        reel.put(Survey(estimates=estimates))


def surveyed(plan: ReelPlan) -> Callable[[Stage | None, Shot], Stage | None]:
    """What gives a shot's stage its estimate, if it needs one and the survey has been made."""

    @cache
    def informed() -> dict[Shot, Unfade]:
        found = (plan.reel.get(Survey) or Survey()).estimates
        return {shot: replace(stage, estimate=found.get(key)) for shot, stage, key in _keyed(plan)}

    return lambda stage, shot: informed()[shot] if _is_auto(stage) else stage


def _keyed(plan: ReelPlan) -> Iterator[tuple[Shot, Unfade, str]]:
    """Each shot that has no codebook, its stage, and a hash of all that its estimate depends on."""
    weights = sha256(WEIGHTS, "file of weights")
    reel = digest(plan.reel.pixels(SCAN), plan.rectangle, weights, Unfade.version)
    for shot in plan.shots:
        if isinstance(stage := plan.recipe.stage(Unfade, shot.start), Unfade) and stage.is_auto:
            yield shot, stage, digest(reel, shot.key, repr(points_in(shot.frames, stage)))


def _surveyor(plan: ReelPlan) -> Surveyor:
    store, info = plan.reel.store, plan.info
    scan, cubes = Layer(store, SCAN), None
    if info.cubes:
        bands, lamp = np.array(info.cubes.wavelengths), plan.recipe.cubes.lamp
        cubes = Cubes(Layer(store, SCAN_CUBE).read, info.picture.height, bands, lamp)

    def read(number: int) -> np.ndarray:
        return to_rgb(scan.read(number), info.picture)

    area, is_one_shot = partial(_judged_area, plan), len(plan.shots) == 1
    return Surveyor(read, plan.length, info.picture.encoding, area, cubes, is_one_shot=is_one_shot)


def _judged_area(plan: ReelPlan, number: int) -> tuple[slice, slice]:
    rows, columns = plan.area.shown(number).slices
    line = round(_FRAME_LINE * plan.rectangle.height)
    return slice(max(rows.start - line, 0), rows.stop + line), columns
