"""The task for one shot or tile, which runs on a Dask worker."""

from distributed import get_worker
from prefect import Task, task
from prefect.cache_policies import NO_CACHE
from prefect.client.schemas import State, TaskRun

from oldfilm.errors import OldfilmError
from oldfilm.pipeline.hardware import Seat
from oldfilm.pipeline.process import Work

PROGRESS_TOPIC = "oldfilm-progress"


def _may_pass(task: Task, task_run: TaskRun, state: State) -> bool:
    """Bad input will be as bad next time. Anything else gets a second try."""
    return not isinstance(state.data, OldfilmError)


@task(
    task_run_name="{job.title}",
    cache_policy=NO_CACHE,
    retries=1,
    retry_delay_seconds=2,
    retry_condition_fn=_may_pass,
)
def process(job: Work, seats: list[Seat]) -> None:
    """Workers are numbered from 0, and each takes the seat of its number."""
    worker = get_worker()
    seat = seats[int(worker.name) % len(seats)]
    job.run(seat.take(), lambda: worker.log_event(PROGRESS_TOPIC, 1))
