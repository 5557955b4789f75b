"""Fan shots and tiles out over Dask workers, so that one's failure is only its own."""

import os
import threading
import uuid
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from datetime import datetime
from functools import cached_property, partial
from queue import Empty, SimpleQueue
from typing import Any

from distributed import Client
from prefect.futures import PrefectFuture

from oldfilm.compute import cluster
from oldfilm.compute.assets import remote_jobs
from oldfilm.compute.devices import worker_slots
from oldfilm.compute.gpus import usable_gpus
from oldfilm.compute.threads import Threads
from oldfilm.compute.worker import GPU, run_local, run_remote, tell_jobs_left
from oldfilm.errors import OldfilmError, ReelWaiting, sentence
from oldfilm.flows.overlap import Turn, current_turn
from oldfilm.pipeline.jobs import Work
from oldfilm.progress import bar, log
from oldfilm.schemas.forms import Gpu
from oldfilm.schemas.night import is_past
from oldfilm.tasks.artifacts import Progress, announce
from oldfilm.tasks.job import process
from oldfilm.tasks.reel import reel_step
from oldfilm.tasks.states import result_of

_MOST_FAILURES_IN_A_ROW = 10
"""Past this the fault is the machine's, and every other shot would wait out its retries too."""

type Compute = Callable[[], str]


class Workers(ExitStack):
    """An existing scheduler's Dask workers, or else local ones that start with the first job."""

    def __init__(
        self, scheduler: str | None = None, gpu: Gpu = "auto", deadline: datetime | None = None
    ) -> None:
        super().__init__()
        self._scheduler = scheduler or os.environ.get("OLDFILM_SCHEDULER")
        self._gpu, self._deadline = gpu, deadline
        self._topic, self._turn = f"oldfilm-{uuid.uuid4().hex}", current_turn.get() or Turn()
        self._closed = threading.Event()

    @cached_property
    def _client(self) -> Client:
        found = cluster.connect(self._scheduler) if self._scheduler else cluster.local_client()
        client = self.enter_context(found)
        self.callback(self._closed.set)
        return client

    def check(self) -> None:
        """Refuse, before any work, a cluster or a GPU that is not there."""
        if self._scheduler:
            cluster.await_workers(self._client, gpu=self._gpu == "require")
        elif self._gpu == "require" and not usable_gpus():
            raise OldfilmError("This machine has no GPU that torch can use: give --gpu auto.")

    def _check_not_stopped(self) -> None:
        if self._closed.is_set() or self._turn.cancelled.is_set():
            raise OldfilmError("The run was stopped: run it again.") from None

    def call[T](self, title: str, step: Callable[[], T]) -> T:
        self._check_not_stopped()
        return result_of(reel_step(title, step, return_state=True))

    def process(self, jobs: Sequence[Work]) -> None:
        """Run every job. A stage's failures are left for validation, and any other is raised."""
        if not jobs:
            return
        if jobs[0].lets_next_reel_start:
            self._turn.packaging.set()
        deadline = self._deadline if jobs[0].stops_at_deadline else None
        _check_deadline(deadline, jobs)
        if self._scheduler:
            self.check()
            cluster.check_reach(self._client, reel := jobs[0].reel)
            if not cluster.can_read_scan(self._client, jobs[0]):
                log.info("%s: the workers cannot read its scan, so this machine does", reel.name)
                return self.call(f"{reel.name}: read scan", partial(Threads().process, jobs))
        capacity, computes = (
            self._on_cluster(jobs) if self._scheduler else self._on_this_machine(jobs)
        )
        waiting, total = list(zip(jobs, computes, strict=True))[::-1], sum(job.size for job in jobs)
        ended: SimpleQueue[tuple[Work, PrefectFuture]] = SimpleQueue()
        shown, ticks = Progress(jobs[0].reel.name, jobs[0].label, total), list[None]()
        running, failures, fatal = 0, 0, list[Exception]()
        with bar(jobs[0].label, total, unit=jobs[0].unit) as progress:
            self._client.subscribe_topic(self._topic, lambda _: ticks.append(progress.update()))
            while True:
                self._check_not_stopped()
                # A job that queued on a worker would be blamed for that worker's death.
                while (
                    waiting and running < capacity() and not (fatal or _halted(deadline, failures))
                ):
                    job, compute = waiting.pop()
                    task = reel_step if job.failure_ends_run else process
                    future, running = task.submit(job.title, compute), running + 1
                    future.add_done_callback(lambda done, job=job: ended.put((job, done)))  # type: ignore[misc]
                if not running:
                    break
                try:
                    succeeded = _settle(*ended.get(timeout=1), fatal)
                    running, failures = running - 1, 0 if succeeded else failures + 1
                    if running and not waiting and not self._scheduler and jobs[0].uses_torch:
                        self._client.run(tell_jobs_left, running, on_error="ignore")
                except Empty:
                    pass
                shown.show(len(ticks))
            self._client.unsubscribe_topic(self._topic)
        shown.show(len(ticks) if waiting or failures else total, last=True)
        if fatal:
            raise fatal[0]
        _check_deadline(deadline, [job for job, _ in waiting])

    def _on_this_machine(self, jobs: Sequence[Work]) -> tuple[Callable[[], int], list[Compute]]:
        slots = worker_slots(jobs, gpus=self._gpu != "off")
        if len(slots) > len(self._client.cluster.workers) or jobs[0].dismisses_idle_workers:
            self._client.cluster.scale(len(slots))
        self._client.wait_for_workers(len(slots), timeout=300)
        calls = [partial(self._compute, run_local, (job, slots[0]), {}) for job in jobs]
        return lambda: min(len(self._client.nthreads() or [0]), len(slots)), list(calls)

    def _on_cluster(self, jobs: Sequence[Work]) -> tuple[Callable[[], int], list[Compute]]:
        """Prepare jobs for a cluster. Those that can use a GPU go to workers that declare one."""
        declared = self._gpu != "off" and bool(cluster.capacity_by_kind(self._client)[True])
        on_gpus = declared and any(job.uses_torch for job in jobs)
        calls: list[Compute] = []
        for sent in remote_jobs(list(jobs)):
            gpu = self._gpu if on_gpus and sent.job.uses_torch else "off"
            resources = {} if gpu == "off" else {GPU: 1}
            calls.append(partial(self._compute, run_remote, (sent, gpu), resources))
        return lambda: sum(cluster.await_workers(self._client, gpu=on_gpus).values()), calls

    def _compute(self, work: Callable[..., str], given: tuple[Any, ...], needs: dict) -> str:
        # Wrapped, so that Dask does not search the job for tasks of its own.
        call = partial(work, *given, self._topic)

        def poll() -> None:
            self._check_not_stopped()
            if self._scheduler:
                cluster.await_workers(self._client, gpu=bool(needs))

        try:
            return cluster.compute(self._client, call, needs, poll)
        except BaseException:
            self._check_not_stopped()  # Its client has closed, which is no cause to try again.
            raise


def _halted(deadline: datetime | None, failures: int) -> bool:
    return is_past(deadline) or failures >= _MOST_FAILURES_IN_A_ROW


def _check_deadline(deadline: datetime | None, left: Sequence[Work]) -> None:
    if left and is_past(deadline):
        raise ReelWaiting(
            f"{left[0].reel.name} reached the deadline with {sum(job.size for job in left)} "
            f"{left[0].unit} to go in its {left[0].label} layer: the next run goes on."
        )


def _settle(job: Work, future: PrefectFuture, fatal: list[Exception]) -> bool:
    """Whether a job succeeded. A failure that must end the run is added to `fatal`."""
    try:
        future.result()
    except Exception as error:
        try:
            job.fail(error)
            announce("shot", job.title, "failed", sentence(error).rstrip("."))
        except Exception as raised:
            fatal.append(raised)
        return False
    return True
