"""The tasks that take a whole reel, which run in the flow's own process."""

from prefect import State, task
from prefect.states import Completed

from oldfilm.errors import ReelWaiting
from oldfilm.pipeline import archive as archiving
from oldfilm.pipeline import ingest as ingesting
from oldfilm.pipeline import shots
from oldfilm.pipeline import validate as validating
from oldfilm.pipeline.process import Step
from oldfilm.schemas.location import Location
from oldfilm.store.reel import Reel
from oldfilm.tasks.retries import PATIENT

WAITING = "Waiting"
"""The name of the completed state of a run whose reel waits."""


@task(task_run_name="{reel.name}: ingest", **PATIENT)
def ingest(reel: Reel) -> None:
    ingesting.ingest(reel)


@task(task_run_name="{reel.name}: check scan", **PATIENT)
def validate_scan(reel: Reel) -> None:
    validating.validate(reel)


@task(task_run_name="{reel.name}: find shots", **PATIENT)
def find_shots(reel: Reel) -> None:
    shots.mark_cuts(reel)


@task(task_run_name="{reel.name}: check {step.layer}", **PATIENT)
def validate(reel: Reel, step: Step) -> None:
    validating.validate(reel, step)


@task(task_run_name="{reel.name}: archive", **PATIENT)
def archive(reel: Reel) -> Location | State:
    try:
        return archiving.archive(reel)
    except ReelWaiting as waiting:  # No failure, so it must not look like one.
        return Completed(name=WAITING, message=str(waiting))
