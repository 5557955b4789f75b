"""The steps that every flow takes a reel through."""

from collections.abc import Callable
from datetime import datetime
from typing import Any

from prefect import State
from prefect.runtime import flow_run
from prefect.states import Completed

from oldfilm.errors import Busy, ReelHeld, ReelWaiting, StoreDamaged, plain_s3_faults, sentence
from oldfilm.flows.fan_out import Workers
from oldfilm.pipeline.intake.register import already_archived, registered
from oldfilm.pipeline.intake.request import RunRequest
from oldfilm.pipeline.intake.rerun import reopen
from oldfilm.progress import log
from oldfilm.reel.plan import open_jobs, steps
from oldfilm.reel.tiles import open_tile_jobs
from oldfilm.schemas.forms import filled_in
from oldfilm.schemas.location import Location
from oldfilm.schemas.night import Outcome, read_deadline
from oldfilm.schemas.recipe import Recipe, make_recipe
from oldfilm.stages import STAGES
from oldfilm.store.reel import Reel
from oldfilm.tasks import reel as tasks
from oldfilm.tasks.artifacts import announce_reel, present


def _steps(reel: Reel, workers: Workers) -> Location:
    tasks.ingest(reel)
    tasks.validate_scan(reel)
    tasks.find_shots(reel)
    workers.process(open_tile_jobs(reel))
    for step in steps(reel):
        workers.process(open_jobs(reel, step))
        tasks.validate(reel, step)
    return package_of(tasks.archive(reel, return_state=True))


def _healing(reel: Reel, workers: Workers) -> Location:
    """Each layer may turn out to have lost frames once. They are made again in the same run."""
    for _ in range(1 + len(STAGES)):
        try:
            return _steps(reel, workers)
        except StoreDamaged:
            log.warning("%s: its store was damaged, and what was lost is made again", reel.name)
    return _steps(reel, workers)


@plain_s3_faults()
def journey(name: str, ordering: Callable[[], RunRequest], workers: Workers) -> Location | State:
    """The package, or the state of a run whose reel waits. Either way the UI is told."""
    reel = None
    try:
        with registered(order := ordering()) as reel, workers:
            package = None if order.redo else already_archived(reel)
            if package:
                return package
            workers.check()
            reopen(reel, order.redo)
            package = _healing(reel, workers)
        outcome = Outcome(reel=reel.name, state="archived", detail=str(package))
    except Exception as error:
        _tell(reel, outcome_of(reel.name if reel else name, error))
        if isinstance(error, ReelWaiting):
            return Completed(name=tasks.WAITING, message=str(error))
        raise
    _tell(reel, outcome)
    return package


def _tell(reel: Reel | None, outcome: Outcome) -> None:
    announce_reel(outcome)
    if reel:
        present(reel, outcome)


def outcome_of(reel: str, error: Exception) -> Outcome:
    waits, held = isinstance(error, ReelWaiting | Busy), isinstance(error, ReelHeld)
    state = "waiting" if waits else "held" if held else "failed"
    return Outcome(reel=reel, state=state, detail=sentence(error))  # type: ignore[arg-type]


def package_of(state: State) -> Location:
    """What a run came to. Raises what stopped it, or ReelWaiting."""
    if state.name == tasks.WAITING:
        raise ReelWaiting(state.message)
    return state.result()


def recipe_of(given: Any) -> Recipe:
    return given if isinstance(given, Recipe) else make_recipe(**filled_in(given))


def deadline_of(text: str | None) -> datetime | None:
    """Counted from when the run was due, so that one that starts late still ends in time."""
    return read_deadline(text, flow_run.scheduled_start_time) if text else None
