"""Which failures are worth another try, and when."""

from typing import Any

from prefect import Task
from prefect.cache_policies import NO_CACHE
from prefect.client.schemas import State, TaskRun

from oldfilm.errors import Busy, OldfilmError, S3Fault


def _may_pass(task: Task, task_run: TaskRun, state: State) -> bool:
    """Bad input will be as bad next time."""
    return isinstance(state.data, Busy | S3Fault) or not isinstance(state.data, OldfilmError)


WITH_RETRIES: dict[str, Any] = {
    "cache_policy": NO_CACHE,  # Receipts say what is done. Prefect's cache knows nothing of them.
    "persist_result": False,
    "retries": 3,
    "retry_delay_seconds": [1, 4, 16],
    "retry_condition_fn": _may_pass,
}
