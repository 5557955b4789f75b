"""What runs on a Dask worker. It needs the store, and nothing of Prefect."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from math import inf

from distributed import get_worker

from oldfilm.compute.assets import RemoteJob
from oldfilm.compute.devices import WorkerSlot
from oldfilm.errors import OldfilmError, plain_s3_faults
from oldfilm.imaging.threads import cores
from oldfilm.pipeline.jobs import Work
from oldfilm.store.lease import Lease

GPU = "GPU"
"""The Dask resource."""

_lock = threading.Lock()
_gpus_in_use: set[int] = set()
_jobs_left: float = inf


@plain_s3_faults()
def run_local(job: Work, worker_slots: list[WorkerSlot], topic: str) -> str:
    """This machine's workers are numbered from 0, and each takes the slot of its number."""
    tell_jobs_left(inf)
    return _run(job, worker_slots[int(get_worker().name) % len(worker_slots)], topic)


@plain_s3_faults()
def run_remote(remote: RemoteJob, gpu: str, topic: str) -> str:
    """On a cluster's worker. `gpu` is off, auto or require."""
    worker, job = get_worker(), remote.unpack()
    with _device(gpu) as device:
        slot = WorkerSlot(device, max(cores() // worker.state.nthreads, 1))
        return f"worker {worker.name}, {_run(job, slot, topic)}"


def tell_jobs_left(count: float) -> None:
    """A worker hears this once others have begun to idle."""
    global _jobs_left
    _jobs_left = count


def can_write(lease: Lease) -> bool:
    """Whether this worker sees the work folder that the flow does."""
    try:
        return lease.holds()
    except Exception:
        return False


def _run(job: Work, slot: WorkerSlot, topic: str) -> str:
    worker = get_worker()
    if job.is_done():  # By a worker that was cut off before it could say so.
        return "an earlier try"
    slot.work(job, lambda: worker.log_event(topic, 1), lambda: _jobs_left)
    return slot.device


@contextmanager
def _device(gpu: str) -> Iterator[str]:
    """A worker that declares several GPUs gives each job one of its own."""
    if gpu == "off":
        yield "cpu"
        return
    import torch

    if not torch.cuda.is_available():
        if gpu == "require":
            raise OldfilmError(
                f"Worker {get_worker().name} declares a GPU, but torch finds none there: "
                "mend its driver or its torch, or start it without the resource."
            )
        yield "cpu"
        return
    with _lock:
        _gpus_in_use.add(index := next(n for n in count() if n not in _gpus_in_use))
    try:
        yield f"cuda:{index % torch.cuda.device_count()}"
    finally:
        _gpus_in_use.remove(index)
