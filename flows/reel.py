"""One reel, from scan to archive."""

from collections.abc import Callable
from datetime import datetime
from pathlib import PurePath
from typing import Any

from prefect import State, flow
from prefect.runtime import flow_run
from prefect.states import Completed

from oldfilm.errors import Busy, ReelHeld, ReelWaiting, plain_s3_faults, sentence
from oldfilm.flows.fan_out import Workers
from oldfilm.pipeline.intake.register import registered
from oldfilm.pipeline.intake.request import RunRequest
from oldfilm.pipeline.run import run_reel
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
from oldfilm.schemas.location import Location
from oldfilm.schemas.night import Outcome, read_deadline
from oldfilm.schemas.recipe import Recipe, make_recipe
from oldfilm.store.reel import Reel
from oldfilm.tasks.artifacts import announce_reel, present
from oldfilm.tasks.reel import WAITING


def _run_name() -> str:
    return flow_run.parameters.get("name") or PurePath(flow_run.parameters["scan"]).stem


@flow(name="reel", flow_run_name=_run_name, persist_result=False)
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
) -> Location | State:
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
    return run_request(_run_name(), lambda: request, Workers(scheduler, gpu, deadline_of(deadline)))


@plain_s3_faults()
def run_request(name: str, request: Callable[[], RunRequest], workers: Workers) -> Location | State:
    """The package, or the state of a run whose reel waits. Either way the UI is told."""
    reel = None
    try:
        with registered(request()) as reel, workers:
            if package := already_archived(reel):
                return package
            workers.check()
            package = run_reel(reel, workers)
    except Exception as error:
        _tell(reel, outcome_of(reel.name if reel else name, error))
        if isinstance(error, ReelWaiting):
            return Completed(name=WAITING, message=str(error))
        raise
    _tell(reel, Outcome(reel=reel.name, state="archived", detail=str(package)))
    return package


def _tell(reel: Reel | None, outcome: Outcome) -> None:
    announce_reel(outcome)
    if reel:
        present(reel, outcome)


def outcome_of(reel: str, error: Exception) -> Outcome:
    waits, held = isinstance(error, ReelWaiting | Busy), isinstance(error, ReelHeld)
    state = "waiting" if waits else "held" if held else "failed"
    return Outcome(reel=reel, state=state, detail=sentence(error))  # type: ignore[arg-type]


def recipe_of(given: Any) -> Recipe:
    return given if isinstance(given, Recipe) else make_recipe(**filled_in(given))


def deadline_of(text: str | None) -> datetime | None:
    """Counted from when the run was due, so that one that starts late still ends in time."""
    return read_deadline(text, flow_run.scheduled_start_time) if text else None
