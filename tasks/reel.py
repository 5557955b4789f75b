"""The tasks that take a whole reel, which run in the flow's own process."""

from pathlib import Path

from prefect import task
from prefect.cache_policies import NO_CACHE

from oldfilm.pipeline import archive as archiving
from oldfilm.pipeline import ingest as ingesting
from oldfilm.pipeline import shots
from oldfilm.pipeline import validate as validating
from oldfilm.pipeline.process import Step
from oldfilm.store.reel import Reel

# Receipts say what is done. Prefect's cache knows nothing of the store.


@task(task_run_name="{reel.name}: ingest", cache_policy=NO_CACHE)
def ingest(reel: Reel) -> None:
    ingesting.ingest(reel)


@task(task_run_name="{reel.name}: check scan", cache_policy=NO_CACHE)
def validate_scan(reel: Reel) -> None:
    validating.validate(reel)


@task(task_run_name="{reel.name}: find shots", cache_policy=NO_CACHE)
def find_shots(reel: Reel) -> None:
    shots.mark_cuts(reel)


@task(task_run_name="{reel.name}: check {step.layer}", cache_policy=NO_CACHE)
def validate(reel: Reel, step: Step) -> None:
    validating.validate(reel, step)


@task(task_run_name="{reel.name}: archive", cache_policy=NO_CACHE)
def archive(reel: Reel) -> Path:
    return archiving.archive(reel)
