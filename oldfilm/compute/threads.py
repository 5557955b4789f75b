"""Running a reel's steps in this process, with neither Prefect nor Dask."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from queue import SimpleQueue

from oldfilm.compute.devices import WorkerSlot, worker_slots
from oldfilm.pipeline.jobs import Work
from oldfilm.progress import bar


class Threads:
    """The executor of the direct commands."""

    def call[T](self, title: str, step: Callable[[], T]) -> T:
        return step()

    def process(self, jobs: Sequence[Work]) -> None:
        if not jobs:
            return
        free: SimpleQueue[WorkerSlot] = SimpleQueue()
        for slot in worker_slots(jobs):
            free.put(slot)
        left = set(map(id, jobs))

        def run(job: Work) -> None:
            slot = free.get()
            try:
                slot.work(job, progress.update, lambda: len(left))
            finally:
                left.remove(id(job))
                free.put(slot)

        pool = ThreadPoolExecutor(free.qsize())
        with bar(jobs[0].label, sum(job.size for job in jobs), unit=jobs[0].unit) as progress:
            try:
                list(pool.map(run, jobs))
            finally:
                # After a failure or an interrupt, the other threads stop when the lease ends.
                pool.shutdown(wait=False, cancel_futures=True)
