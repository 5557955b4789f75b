"""The task for a step that takes a whole reel, which runs in the flow's own process."""

from collections.abc import Callable
from typing import Any

from prefect import State, task
from prefect.states import Completed

from oldfilm.errors import ReelWaiting
from oldfilm.tasks.retries import WITH_RETRIES

WAITING = "Waiting"
"""The name of the completed state of a run whose reel waits."""


@task(task_run_name="{title}", **WITH_RETRIES)
def reel_step(title: str, step: Callable[[], Any]) -> Any:
    try:
        return step()
    except ReelWaiting as waiting:  # No failure, so it must not look like one.
        return Completed(name=WAITING, message=str(waiting))


def result_of(state: State) -> Any:
    """What a task or a flow came to. Raises what stopped it, or ReelWaiting."""
    if state.name == WAITING:
        raise ReelWaiting(state.message)
    return state.result()
