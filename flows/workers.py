"""Fan shots and tiles out over a local Dask cluster, so that one's failure is only its own."""

import asyncio
import logging
from collections.abc import Sequence
from contextlib import ExitStack
from functools import cached_property
from uuid import UUID

import dask
from distributed import Future, KilledWorker, LocalCluster, as_completed
from prefect import get_client
from prefect.exceptions import PrefectHTTPStatusError
from prefect.runtime import flow_run
from prefect.states import Crashed
from prefect_dask import DaskTaskRunner
from prefect_dask.task_runners import PrefectDaskFuture

from oldfilm.errors import sentence
from oldfilm.flows.session import send_records
from oldfilm.pipeline.hardware import seats
from oldfilm.pipeline.process import Work
from oldfilm.pipeline.progress import bar, log
from oldfilm.tasks.job import PROGRESS_TOPIC, process

_DASK = {
    # Otherwise a shot that kills its worker is tried on every other one.
    "distributed.scheduler.allowed-failures": 0,
    # Keep freed buffers for the next frame. Faulting in new pages took a quarter of the time.
    "distributed.nanny.pre-spawn-environ.MALLOC_TRIM_THRESHOLD_": 2_000_000_000,
    "distributed.nanny.pre-spawn-environ.MALLOC_MMAP_MAX_": 0,
    "distributed.nanny.pre-spawn-environ.MALLOC_ARENA_MAX": 1,
    "distributed.worker.profile.enabled": False,
    "logging": {"distributed": "critical"},
}


async def _send_records() -> None:
    """A worker that ends at once takes its unsent task states and logs with it."""
    await asyncio.to_thread(send_records)


class Workers(ExitStack):
    """A cluster that starts when there is first work for it, and stops with the block."""

    @cached_property
    def _cluster(self) -> LocalCluster:
        self.enter_context(dask.config.set(_DASK))
        cluster = LocalCluster(
            n_workers=0,
            threads_per_worker=1,
            memory_limit=0,
            # Left to itself Dask probes a public address, and serves on every interface.
            host="127.0.0.1",
            protocol="tcp://",
            dashboard_address=None,
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
            silence_logs=logging.CRITICAL,
        )
        return self.enter_context(cluster)

    @cached_property
    def _runner(self) -> DaskTaskRunner:
        return self.enter_context(DaskTaskRunner(cluster=self._cluster))

    def process(self, jobs: Sequence[Work]) -> None:
        """Run every job, and record each failure for validation to report."""
        if not jobs:
            return
        places, client = seats(jobs), self._runner.client
        self._cluster.scale(len(places))
        client.wait_for_workers(len(places), timeout=300)
        waiting = list(reversed(jobs))
        running: dict[Future, tuple[Work, PrefectDaskFuture]] = {}
        with bar(jobs[0].layer, sum(job.size for job in jobs), unit=jobs[0].unit) as progress:
            client.subscribe_topic(PROGRESS_TOPIC, lambda _: progress.update())
            while waiting or running:
                # A job that queued on a worker would be blamed for that worker's death.
                while waiting and len(running) < len(client.nthreads() or [0]):
                    job = waiting.pop()
                    future = self._runner.submit(process, {"job": job, "seats": places})
                    running[future.wrapped_future] = job, future
                _settle(*running.pop(next(as_completed(list(running), loop=client.loop))))
            client.unsubscribe_topic(PROGRESS_TOPIC)
        client.run(_send_records)


def _settle(job: Work, future: PrefectDaskFuture) -> None:
    try:
        future.result()
        log.info("%s is done", job.title)
    except KilledWorker:
        reason = "its worker was killed, perhaps for want of memory"
        job.fail(reason)
        _record_crash(future.task_run_id, job.title, reason)
    except Exception as error:
        job.fail(sentence(error).rstrip("."))
    finally:
        # Dask would compute a result again if the worker that holds it died later.
        future.wrapped_future.release()


def _record_crash(task_run: UUID, title: str, reason: str) -> None:
    """A dead worker cannot, and Prefect would show its task as running for ever."""
    with get_client(sync_client=True) as client:
        try:
            client.set_task_run_state(task_run, Crashed(message=reason), force=True)
        except PrefectHTTPStatusError:  # It died before it had even announced the task.
            client.create_task_run(
                process,
                UUID(flow_run.id),
                str(task_run),
                id=task_run,
                name=title,
                state=Crashed(message=reason),
            )
