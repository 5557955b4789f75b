"""The LUTs of a package: one for each shot that was unfaded with no reference."""

from pathlib import Path

from oldfilm.codebook.correction import cube_file
from oldfilm.pipeline.fading import surveyed
from oldfilm.reel.plan import ReelPlan
from oldfilm.stages.unfade import Unfade
from oldfilm.store.payload import lut_name


def write_luts(plan: ReelPlan, folder: Path) -> None:
    informed = surveyed(plan)
    for shot in plan.shots:
        stage = informed(plan.recipe.stage(Unfade, shot.start), shot)
        if isinstance(stage, Unfade) and stage.estimate:
            (file := folder / lut_name(shot)).parent.mkdir(exist_ok=True)
            file.write_text(cube_file(stage.correction(), f"oldfilm, {shot}"), encoding="ascii")
