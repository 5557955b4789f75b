"""File to file, with no server: the flow's own steps over a temporary store."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from oldfilm import media
from oldfilm.api.outputs import drafting
from oldfilm.compute.threads import Threads
from oldfilm.errors import OldfilmError, ReelHeld
from oldfilm.pipeline.intake.preflight import check_recipe, extent, is_picture, open_for
from oldfilm.pipeline.intake.source import stamp
from oldfilm.pipeline.steps import ingest, treat
from oldfilm.progress import bar
from oldfilm.reel.plan import ReelPlan, Step
from oldfilm.schemas.manifest import Manifest, Source
from oldfilm.schemas.recipe import Recipe
from oldfilm.stages.checks import UNCLEAR_PICTURE
from oldfilm.store import paths
from oldfilm.store.layer import Layer
from oldfilm.store.lease import take_lease
from oldfilm.store.paths import Place
from oldfilm.store.reel import Reel


@contextmanager
def treated(scan: Place, out: Place, recipe: Recipe) -> Iterator[ReelPlan]:
    """Run a recipe's stages in a temporary store. `out` appears when the block ends."""
    source, target = paths.local(scan), paths.local(out)
    if not recipe.stages:
        raise OldfilmError("The recipe switches this command's stage off: take that setting out.")
    opened = open_for(source, target)
    recipe = recipe.counted(recipe.timed(opened.info))
    unused = {p: why for p, why in opened.left_out.items() if p.resolve() not in recipe.files}
    opened = replace(opened, info=recipe.reading(opened.info), left_out=unused)
    manifest = Manifest(scan=source, destination=target, recipe=recipe, info=opened.info)
    media.check_export(target, opened, recipe.delivering(opened.info))
    check_recipe(recipe, source, opened.info)
    with (
        drafting(target, extent(opened)) as draft,
        temporary_reel(draft.parent / ".work" / opened.name, manifest) as reel,
    ):
        reel.put(Source(files=(), sidecars=(), stamp=stamp(opened)))
        ingest(reel, Threads(), alone=is_picture(target))
        plan = treat_here(reel)
        frames = map(Layer(reel.store, plan.layers[-1]).read, range(plan.length))
        sound = paths.local(reel.sound) if reel.sound.exists() else None
        media.export(draft, bar("write", plan.length, frames), opened, plan.delivered, sound)
        yield plan


@contextmanager
def temporary_reel(folder: Path, manifest: Manifest) -> Iterator[Reel]:
    """An empty reel in a temporary folder, which the caller removes."""
    with take_lease(folder) as lease:
        reel = Reel(folder, lease)
        reel.put(manifest)
        yield reel


def treat_here(reel: Reel) -> ReelPlan:
    """Take a reel through its steps, checking only what would make a result wrong."""
    return treat(reel, Threads(), _check_result)


def _check_result(plan: ReelPlan, step: Step | None) -> None:
    if plan.picture_is_unclear:
        raise ReelHeld(f"{plan.manifest.scan} was not treated, as {UNCLEAR_PICTURE.reason}.")
    receipts = plan.reel.receipts(step.layer) if step else []
    if faulty := [number for receipt in receipts for number in receipt.non_finite]:
        raise OldfilmError(f"Frame {faulty[0]} of {plan.manifest.scan} gave non-finite values.")
