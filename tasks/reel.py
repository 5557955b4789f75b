"""The task for a step that takes a whole reel, which runs in the flow's own process."""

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
