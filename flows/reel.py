"""One reel, from scan to archive."""

from collections.abc import Callable
from datetime import datetime
from pathlib import PurePath
from typing import Any

from prefect import State
from prefect.runtime import flow_run
from prefect.states import Completed

from oldfilm.flows.decorator import oldfilm_flow
from oldfilm.flows.fan_out import Workers
from oldfilm.pipeline.intake.register import registered
from oldfilm.pipeline.intake.request import RunRequest
from oldfilm.pipeline.run import run_reel
from oldfilm.progress import log
from oldfilm.reel.state import already_archived
from oldfilm.schemas.forms import (
    EMPTY,
    Gpu,
    PlaceOrBlank,
    PlaceText,
    RecipeGiven,
    TextOrBlank,
    filled_in,
)
from oldfilm.schemas.night import Outcome, outcome_of, read_deadline
from oldfilm.schemas.recipe import Recipe, make_recipe
from oldfilm.store.reel import Reel
from oldfilm.tasks.artifacts import announce_reel, present
from oldfilm.tasks.remedies import in_form_terms


def _run_name() -> str:
    return flow_run.parameters.get("name") or PurePath(flow_run.parameters["scan"]).stem


@oldfilm_flow("reel", _run_name)
def reel_flow(
    scan: PlaceText,
    archive: PlaceText,
    work: PlaceOrBlank = "",
    name: TextOrBlank = "",
    recipe: RecipeGiven = EMPTY,
    supersede: bool = False,
    review: bool = False,
    scheduler: TextOrBlank = "",
    gpu: Gpu = "auto",
    deadline: TextOrBlank = "",
) -> State:
    """Restore a scan, check it, and archive it.

    Args:
        scan: A video, a folder of frames, a cube or a folder of cubes: a whole path, or s3://.
        archive: Where packages are published: a whole path, or s3://.
        work: Where each reel's store is kept between runs, if not in the usual folder.
        name: The reel's name, if not the scan's.
        recipe: Settings. Those left empty stay as the reel last had them.
        supersede: Accept a different scan under a name that is in use.
        review: Wait for approval before publishing.
        scheduler: An existing Dask scheduler, such as tcp://dask:8786.
        gpu: auto uses GPUs where there are any, require fails without one, and off uses none.
        deadline: When to start no more shots: a time such as 06:30, or a length such as 8h.
    """
    request = RunRequest(
        scan, archive, work, name or None, recipe_of(recipe), supersede, review or None
    )
    workers = Workers(scheduler, gpu, deadline_of(deadline))
    advice = "To make it again, give `oldfilm rerun` its --shots, or other settings."
    return run_request(_run_name(), lambda: request, workers, advice)


def run_request(name: str, request: Callable[[], RunRequest], workers: Workers, idle: str) -> State:
    """Run a reel and show how it ended. `idle` is added if it turns out to be archived already."""
    reel = None
    try:
        with registered(request()) as reel, workers:
            if package := already_archived(reel):
                said = f"Nothing was done, since {reel.name} is already archived as {package}."
                log.info("%s %s", said, idle)
                return Completed(message=f"{said} {in_form_terms(idle)}", data=package)
            workers.check()
            package = run_reel(reel, workers)
    except Exception as error:
        _show(outcome_of(reel.name if reel else name, error), reel)
        raise
    _show(Outcome(reel=reel.name, state="archived", detail=str(package)), reel)
    return Completed(message=f"{reel.name} is archived as {package}.", data=package)


def _show(outcome: Outcome, reel: Reel | None) -> None:
    announce_reel(outcome)
    present(outcome, reel)


def recipe_of(given: Any) -> Recipe:
    return given if isinstance(given, Recipe) else make_recipe(**filled_in(given))


def deadline_of(text: str | None) -> datetime | None:
    """The deadline, counted from when the run was due, so that a late run still ends in time."""
    return read_deadline(text, flow_run.scheduled_start_time) if text else None
