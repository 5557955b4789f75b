"""The order of a reel's steps, which the flows, the direct commands and the tests all run."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Protocol

from oldfilm.pipeline.fading import needs_survey, survey_fading
from oldfilm.pipeline.ingest import begin_ingest
from oldfilm.pipeline.jobs import Work
from oldfilm.pipeline.passes import undone
from oldfilm.pipeline.pending import open_jobs, open_tile_jobs
from oldfilm.pipeline.shots import mark_cuts, shots_jobs
from oldfilm.progress import log
from oldfilm.reel.plan import ReelPlan, Step
from oldfilm.store.reel import Reel


class Executor(Protocol):
    """What does the work: Prefect and Dask, or threads of this process."""

    def call[T](self, title: str, step: Callable[[], T]) -> T:
        """Run a step that takes the whole reel."""

    def process(self, jobs: Sequence[Work]) -> None:
        """Run the jobs of one stage or pass."""


def ingest(reel: Reel, executor: Executor, *, alone: bool = False) -> None:
    """Write the `scan` layer, unless that is already done. `alone` is as for `begin_ingest`."""
    if begun := executor.call(f"{reel.name}: open scan", partial(begin_ingest, reel, alone=alone)):
        executor.process(undone(begun.jobs))
        executor.call(f"{reel.name}: ingest", begun.finish)


def treat(
    reel: Reel, executor: Executor, check: Callable[[ReelPlan, Step | None], object]
) -> ReelPlan:
    """Take a reel from its scan to its last layer. `check(plan, step)` raises if a layer fails."""
    ingest(reel, executor)
    check(ReelPlan.of(reel), None)
    for jobs in executor.call(f"{reel.name}: check recipe", partial(shots_jobs, reel)):
        executor.process(jobs)
    plan = executor.call(f"{reel.name}: find shots", partial(mark_cuts, reel))
    if plan.picture_is_unclear:
        check(plan, None)
    if needs_survey(plan.recipe):
        executor.call(f"{reel.name}: survey fading", partial(survey_fading, plan))
    executor.process(open_tile_jobs(plan))
    for step in plan.steps:
        executor.process(open_jobs(plan, step))
        check(plan, step)
        _warn_if_idle(reel, step)
    return plan


def _warn_if_idle(reel: Reel, step: Step) -> None:
    if step.kind.idle_warning and reel.pixels(step.layer) == reel.pixels(step.source):
        advice = reel.name, step.kind.idle_warning
        log.warning("warning: the %s layer changed nothing in %s. %s", step.layer, *advice)
