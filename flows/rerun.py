"""Taking on a reel that has stopped: a restorer's rerun, and a reviewer's approval."""

from functools import partial

from prefect import State
from prefect.runtime import deployment
from pydantic import NonNegativeInt

from oldfilm.flows.decorator import oldfilm_flow
from oldfilm.flows.fan_out import Workers
from oldfilm.flows.reel import recipe_of, run_request
from oldfilm.pipeline.intake.rerun import Rerun, approving
from oldfilm.schemas.forms import (
    EMPTY,
    NO_ITEMS,
    Gpu,
    PlaceOrBlank,
    QualityCheck,
    RecipeGiven,
    ShotsText,
    TextOrBlank,
)


@oldfilm_flow("rerun", "{reel}: rerun")
def rerun_flow(
    reel: str,
    work: PlaceOrBlank = "",
    shots: ShotsText = "",
    keep: bool = False,
    waive: list[QualityCheck] = NO_ITEMS,
    reason: TextOrBlank = "",
    by: TextOrBlank = "",
    recipe: RecipeGiven = EMPTY,
    review: bool = False,
    remove_regions: list[NonNegativeInt] = NO_ITEMS,
    scheduler: TextOrBlank = "",
    gpu: Gpu = "auto",
) -> State:
    """Redo a reel's failed shots, or chosen ones, and go on to the archive.

    Args:
        reel: The reel's name.
        work: Where its store is kept, if not in the usual folder.
        shots: Numbers such as 3,7-9, or all. If empty, the shots that failed.
        keep: Keep those shots as they were scanned.
        waive: Quality checks whose present failures are accepted.
        reason: Why they are. The package records it.
        by: Who decides so, for the record.
        recipe: Settings that a range can have go to those shots, and the rest to the reel.
        review: Wait for approval before publishing.
        remove_regions: Corrections to take back, by their numbers in the report.
        scheduler: An existing Dask scheduler, such as tcp://dask:8786.
        gpu: auto uses GPUs where there are any, require fails without one, and off uses none.
    """
    choices = recipe_of(recipe), keep, waive, reason or "", _signed(by), review or None
    request = Rerun(reel, work, shots, *choices, remove_regions).request
    advice = "No shot has failed: name those to redo in --shots, or give other settings."
    return run_request(reel, request, Workers(scheduler, gpu), advice)


@oldfilm_flow("approve", "{reel}: approve")
def approve_flow(
    reel: str,
    work: PlaceOrBlank = "",
    by: TextOrBlank = "",
    note: TextOrBlank = "",
    result: TextOrBlank = "",
) -> State:
    """Publish a reel that waits for review.

    Args:
        reel: The reel's name.
        work: Where its store is kept, if not in the usual folder.
        by: Who approves it, for the record.
        note: Anything else for the record.
        result: The result that you reviewed, as its report names it. If empty, whichever waits.
    """
    request = partial(approving, reel, work, _signed(by), note or "", result)
    return run_request(reel, request, Workers(), "The name and the note were not recorded.")


def _signed(by: str | None) -> str | None:
    """The name for the record. None stands for the user, but a worker's account is nobody's."""
    return by or ("" if deployment.id else None)
