"""How many shots this machine should work on at once, and on what."""

from typing import NamedTuple

import cv2
import psutil
import torch
from dask.system import CPU_COUNT

from oldfilm.pipeline.plan import Job

_BYTES_FOR_A_WORKER = 800_000_000
_BYTES_FOR_A_PIXEL = 700


class Seat(NamedTuple):
    """One worker's share of the machine."""

    device: str
    threads: int

    def take(self) -> str:
        """Keep this thread's libraries to the share, and return the device."""
        torch.set_num_threads(self.threads)
        cv2.setNumThreads(self.threads)
        return self.device


def seats(jobs: list[Job]) -> list[Seat]:
    """One for each GPU, or else for each core that memory allows. Spare cores are shared out."""
    picture = jobs[0].picture
    need = _BYTES_FOR_A_WORKER + _BYTES_FOR_A_PIXEL * picture.width * picture.height
    # A worker that finishes early idles, so a reel that is mostly one shot gives it every core.
    lengths = [job.size for job in jobs]
    useful = round(sum(lengths) / max(lengths) + 0.2)
    devices = [f"cuda:{index}" for index in range(torch.cuda.device_count())] or ["cpu"] * CPU_COUNT
    devices = devices[: max(min(useful, psutil.virtual_memory().available // need), 1)]
    return [Seat(device, max(CPU_COUNT // len(devices), 1)) for device in devices]
