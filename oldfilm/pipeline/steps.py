"""The order of a reel's steps, which the flows, the direct commands and the tests all run."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Protocol

from oldfilm.pipeline.fading import needs_survey, survey_fading
from oldfilm.pipeline.ingest import begin_ingest
from oldfilm.pipeline.jobs import Work
from oldfilm.pipeline.pending import open_jobs, open_tile_jobs
from oldfilm.pipeline.shots import begin_shots, mark_cuts
from oldfilm.progress import log
from oldfilm.reel.plan import ReelPlan, Step
from oldfilm.store.reel import Reel


class Executor(Protocol):
    """What does the work: Prefect and Dask, or threads of this process."""

    def call[T](self, title: str, step: Callable[[], T]) -> T:
        """Run a step that takes the whole reel. The flows retry it if the store is out of reach."""

    def process(self, jobs: Sequence[Work]) -> None:
        """Run the jobs of one stage or pass."""


def ingest(reel: Reel, executor: Executor, *, alone: bool = False) -> None:
    """Write the `scan` layer, unless that is already done. `alone` is as for `begin_ingest`."""
    if begun := executor.call(f"{reel.name}: open scan", partial(begin_ingest, reel, alone=alone)):
        executor.process(executor.call(f"{reel.name}: list pieces to read", begun.jobs_left))
        executor.call(f"{reel.name}: ingest", begun.finish)


def treat(
    reel: Reel, executor: Executor, check: Callable[[ReelPlan, Step | None], object]
) -> ReelPlan:
    """Take a reel from its scan to its last layer. `check(plan, step)` raises if a layer fails."""
    name = reel.name
    ingest(reel, executor)
    check(executor.call(f"{name}: read plan", partial(ReelPlan.of, reel)), None)
    listed, passes = executor.call(f"{name}: check recipe", partial(begin_shots, reel))
    for jobs in passes:
        executor.process(jobs)
    plan = executor.call(f"{name}: find shots", partial(mark_cuts, reel, listed))
    if plan.picture_is_unclear:
        check(plan, None)
    if needs_survey(plan.recipe):
        executor.call(f"{name}: survey fading", partial(survey_fading, plan))
    if plan.info.cubes:
        executor.process(executor.call(f"{name}: list tiles", partial(open_tile_jobs, plan)))
    for step in plan.steps:
        listing = f"{name}: list {step.layer} shots"
        executor.process(executor.call(listing, partial(open_jobs, plan, step)))
        check(plan, step)
        if step.kind.idle_warning:
            executor.call(f"{name}: compare {step.layer}", partial(_warn_if_idle, reel, step))
    return plan


def _warn_if_idle(reel: Reel, step: Step) -> None:
    if reel.pixels(step.layer) == reel.pixels(step.source):
        advice = reel.name, step.kind.idle_warning
        log.warning("warning: the %s layer changed nothing in %s. %s", step.layer, *advice)
