"""What runs on a Dask worker. It needs the store, and nothing of Prefect."""

from collections.abc import Callable
from functools import wraps
from math import inf

import av
from distributed import Event, get_worker

from oldfilm.compute.assets import RemoteJob
from oldfilm.compute.devices import WorkerSlot
from oldfilm.compute.gpus import usable_gpus
from oldfilm.errors import GpuFault, OldfilmError, WorkerKilled, plain_s3_faults
from oldfilm.imaging.threads import cores
from oldfilm.pipeline.jobs import Work
from oldfilm.store.lease import Lease

GPU = "GPU"
"""The Dask resource."""


_jobs_left: float = inf


def with_sendable_errors[**P](work: Callable[P, str]) -> Callable[P, str]:
    """Have an expected error reach the flow as itself.

    Dask pickles an error with all its causes. One of PyAV's among them makes it an unknown fault.
    """

    @wraps(work)
    def run(*given: P.args, **named: P.kwargs) -> str:
        try:
            with plain_s3_faults():
                return work(*given, **named)
        except OldfilmError as error:
            plain: Exception = error
        except OSError as error:
            is_foreign = isinstance(error, av.FFmpegError)
            plain = OSError(error.errno, error.strerror, error.filename) if is_foreign else error
        plain.__cause__ = plain.__context__ = None
        raise plain

    return run


@with_sendable_errors
def run_local(job: Work, slot: WorkerSlot, topic: str) -> str:
    """Run a job on one of this machine's own workers, and return where it was done."""
    tell_jobs_left(inf)
    return _run(job, slot, topic)


@with_sendable_errors
def run_remote(remote: RemoteJob, gpu: str, topic: str) -> str:
    """Run a job on a cluster's worker, and return where. `gpu` is off, auto or require."""
    worker = get_worker()
    # By default a scheduler hands a job whose worker died to three more, and it may kill them all.
    started = Event(worker.get_current_task())
    if started.is_set():
        raise WorkerKilled
    started.set()
    gpus = () if gpu == "off" else tuple(usable_gpus())
    if gpu == "require" and not gpus:
        raise OldfilmError(
            f"Worker {worker.name} declares a GPU, but torch can use none there: "
            "update its driver or its torch, or start it without the resource."
        )
    slot = WorkerSlot(gpus, max(cores() // worker.state.nthreads, 1))
    return f"worker {worker.name}, {_run(remote.unpack(), slot, topic)}"


def tell_jobs_left(count: float) -> None:
    """Tell a worker how many jobs are left, once others have begun to idle."""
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
    try:
        return slot.work(job, lambda: worker.log_event(topic, 1), lambda: _jobs_left)
    except GpuFault as fault:
        fault.worker = worker.address
        raise
