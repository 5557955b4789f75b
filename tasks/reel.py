"""The task for a step whose failure ends the run: one of the whole reel, or a piece of a pass."""

from collections.abc import Callable
from typing import Any

from prefect import task

from oldfilm.tasks.retries import WITH_RETRIES, may_pass
from oldfilm.tasks.states import stopped_by


@task(task_run_name="{title}", **WITH_RETRIES)
def reel_step(title: str, step: Callable[[], Any]) -> Any:
    try:
        return step()
    except Exception as error:
        if may_pass(error):
            raise
        return stopped_by(error)
