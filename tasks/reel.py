"""The tasks that take a whole reel, which run in the flow's own process."""

from prefect import State, task
from prefect.states import Completed

from oldfilm.errors import ReelWaiting
from oldfilm.pipeline import ingest as ingesting
from oldfilm.pipeline import shots
from oldfilm.pipeline.jobs import Step
from oldfilm.pipeline.publish import archive as archiving
from oldfilm.pipeline.qc import validate as validating
from oldfilm.schemas.location import Location
from oldfilm.store.reel import Reel
from oldfilm.tasks.retries import WITH_RETRIES

WAITING = "Waiting"
"""The name of the completed state of a run whose reel waits."""


@task(task_run_name="{reel.name}: ingest", **WITH_RETRIES)
def ingest(reel: Reel) -> None:
    ingesting.ingest(reel)


@task(task_run_name="{reel.name}: check scan", **WITH_RETRIES)
def validate_scan(reel: Reel) -> None:
    validating.validate(reel)


@task(task_run_name="{reel.name}: find shots", **WITH_RETRIES)
def find_shots(reel: Reel) -> None:
    shots.mark_cuts(reel)


@task(task_run_name="{reel.name}: check {step.layer}", **WITH_RETRIES)
def validate(reel: Reel, step: Step) -> None:
    validating.validate(reel, step)


@task(task_run_name="{reel.name}: archive", **WITH_RETRIES)
def archive(reel: Reel) -> Location | State:
    try:
        return archiving.archive(reel)
    except ReelWaiting as waiting:  # No failure, so it must not look like one.
        return Completed(name=WAITING, message=str(waiting))
