"""How many jobs this machine should work on at once, and on what."""

from collections.abc import Callable, Sequence
from contextlib import nullcontext
from typing import NamedTuple, Protocol

import cv2
import psutil
from threadpoolctl import threadpool_limits

from oldfilm.compute.gpus import free_gpu, gpu_locks, usable_gpus
from oldfilm.imaging.threads import cores

_BYTES_FOR_A_WORKER = 700_000_000


class Runnable(Protocol):
    def run(self, device: str, tick: Callable[[], object]) -> None: ...

    @property
    def size(self) -> int: ...
    @property
    def memory(self) -> int: ...
    @property
    def uses_torch(self) -> bool: ...


class WorkerSlot(NamedTuple):
    """One worker's share of the machine."""

    gpus: tuple[int, ...]
    """The GPUs of which it takes whichever has room. With none it works on the CPU."""
    threads: int

    def work(self, job: Runnable, tick: Callable[[], object], left: Callable[[], float]) -> str:
        """Run a job, and return its device. As the jobs `left` become few, it takes idle cores."""
        threadpool_limits(1, "blas")  # Its threads spin, and our matrices are small.
        cv2.setNumThreads(self.threads)
        if not job.uses_torch:
            job.run("cpu", tick)
            return "cpu"
        import torch

        def step() -> None:
            if (share := int(cores() // left())) > max(self.threads, torch.get_num_threads()):
                torch.set_num_threads(share)
            tick()

        torch.set_num_threads(self.threads)
        with free_gpu(self.gpus) if self.gpus else nullcontext("cpu") as device:
            job.run(device, tick if self.gpus else step)
        return device


def worker_slots(jobs: Sequence[Runnable], *, gpus: bool = True) -> list[WorkerSlot]:
    """A slot for each core that memory allows, on the GPUs too. Spare cores are shared out."""
    found = tuple(usable_gpus()) if gpus and any(job.uses_torch for job in jobs) else ()
    fitting = psutil.virtual_memory().available // (_BYTES_FOR_A_WORKER + jobs[0].memory)
    # A worker that finishes early idles, so a reel that is mostly one shot gives it every core.
    useful = round(sum(job.size for job in jobs) / max(job.size for job in jobs) + 0.2)
    room = sum(len(gpu_locks(index)) for index in found) or cores()
    count = max(min(max(cores(), len(found)), room, useful, fitting), 1)
    return [WorkerSlot(found, max(cores() // count, 1))] * count
