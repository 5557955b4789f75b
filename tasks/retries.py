"""Which failures are worth another try, and when."""

from typing import Any

from prefect import Task
from prefect.cache_policies import NO_CACHE
from prefect.client.schemas import State, TaskRun

from oldfilm.errors import Busy, GpuFault, OldfilmError, S3Fault, WorkerKilled


def may_pass(error: Exception) -> bool:
    """Whether a failure may pass. Bad input will be as bad next time."""
    passing = Busy | GpuFault | S3Fault | WorkerKilled
    return isinstance(error, passing) or not isinstance(error, OldfilmError)


def _is_worth_retrying(task: Task, task_run: TaskRun, state: State) -> bool:
    """Whether a task raised such a failure. One that returns a failed state has decided."""
    return isinstance(state.data, Exception) and may_pass(state.data)


WITH_RETRIES: dict[str, Any] = {
    "cache_policy": NO_CACHE,  # Receipts say what is done. Prefect's cache knows nothing of them.
    "persist_result": False,
    "retries": 3,
    "retry_delay_seconds": [1, 4, 16],
    "retry_condition_fn": _is_worth_retrying,
}
