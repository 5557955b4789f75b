"""The task for one shot or tile. It waits in the flow's process while a Dask worker computes.

So workers need neither Prefect nor its server, and a task outlives its worker to record that.
"""

from collections.abc import Callable

from prefect import task

from oldfilm.progress import log
from oldfilm.tasks.retries import WITH_RETRIES


@task(task_run_name="{title}", **WITH_RETRIES)
def process(title: str, compute: Callable[[], str]) -> None:
    """Wait for one job. `compute` returns where the work was done."""
    log.info("%s is done, on %s", title, compute())
