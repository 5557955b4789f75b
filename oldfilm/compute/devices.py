"""How many jobs this machine should work on at once, and on what."""

import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple, Protocol

import cv2
import psutil
from filelock import FileLock
from threadpoolctl import threadpool_limits

from oldfilm.imaging.threads import cores
from oldfilm.store.files import names_in, scratch

_BYTES_FOR_A_WORKER = 700_000_000
_GPU_DEVICES = "nvidia", "nvgpu", "nvhost", "dxg", "kfd"
"""What NVIDIA's drivers, Windows' Linux and AMD's driver put in /dev."""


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

    device: str
    threads: int

    def work(self, job: Runnable, tick: Callable[[], object], left: Callable[[], float]) -> None:
        """Run a job within this share. As the jobs `left` become few, it takes the idle cores."""
        threadpool_limits(1, "blas")  # Its threads spin, and our matrices are small.
        cv2.setNumThreads(self.threads)
        if not job.uses_torch:
            return job.run(self.device, tick)
        import torch

        def step() -> None:
            if (share := int(cores() // left())) > max(self.threads, torch.get_num_threads()):
                torch.set_num_threads(share)
            tick()

        torch.set_num_threads(self.threads)
        if self.device == "cpu":
            return job.run(self.device, step)
        with gpu_lock(str(torch.cuda.get_device_properties(self.device).uuid)):
            try:
                job.run(self.device, tick)
            finally:
                torch.cuda.empty_cache()


def gpu_lock(gpu: str) -> FileLock:
    """One job at a time on a GPU, whichever run it belongs to."""
    return FileLock(scratch("gpus", f"{gpu}.lock"))


def _gpus() -> int:
    """Torch takes a second to load, which a process that only hands out jobs can often save."""
    if "torch" not in sys.modules and not any(
        n.startswith(_GPU_DEVICES) for n in names_in(Path("/dev"))
    ):
        return 0
    import torch

    return torch.cuda.device_count()


def worker_slots(jobs: Sequence[Runnable], *, gpus: bool = True) -> list[WorkerSlot]:
    """One for each GPU, or else for each core that memory allows. Spare cores are shared out."""
    found = _gpus() if gpus and any(job.uses_torch for job in jobs) else 0
    devices = [f"cuda:{index}" for index in range(found)] or ["cpu"] * cores()
    room = psutil.virtual_memory().available // (_BYTES_FOR_A_WORKER + jobs[0].memory)
    # A worker that finishes early idles, so a reel that is mostly one shot gives it every core.
    useful = round(sum(job.size for job in jobs) / max(job.size for job in jobs) + 0.2)
    devices = devices[: max(min(useful, room), 1)]
    return [WorkerSlot(device, max(cores() // len(devices), 1)) for device in devices]
