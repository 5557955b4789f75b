"""Connecting to Dask: workers started on this machine, or an existing scheduler's."""

import logging
import re
import tempfile
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from typing import Any

import dask
from distributed import Client, Event, KilledWorker, LocalCluster

from oldfilm.compute.tls import Security
from oldfilm.compute.worker import GPU, can_write
from oldfilm.errors import GpuFault, OldfilmError, WorkerKilled
from oldfilm.pipeline.jobs import Work
from oldfilm.store.reel import Reel

PATIENCE_SECONDS = 20
"""For a scheduler to answer, and for a worker to come or to come back."""

_DASK = {
    # Otherwise a shot that kills its worker is tried on every other one.
    "distributed.scheduler.allowed-failures": 0,
    "distributed.worker.preload": ["oldfilm.tuning"],
    "distributed.worker.profile.enabled": False,
    # Their web pages would show logs and call stacks to anyone on the machine.
    "distributed.scheduler.http.routes": [],
    "distributed.worker.http.routes": [],
    "logging": {"distributed": "critical"},
}


def local_settings() -> AbstractContextManager:
    """Dask's settings for a local cluster. They are global, so clusters that overlap share them."""
    return dask.config.set(_DASK)


@contextmanager
def local_client() -> Iterator[Client]:
    """The client of a new cluster on this machine, which has no workers yet.

    Dask runs whatever it is sent, so each connection must show a key that only this process and
    its workers have. Workers import from their folder, which by default all users share.
    """
    with (
        tempfile.TemporaryDirectory(prefix="oldfilm-", ignore_cleanup_errors=True) as folder,
        local_settings(),
        LocalCluster(
            n_workers=0,
            threads_per_worker=1,
            memory_limit=0,
            local_directory=folder,
            # Left to itself Dask probes a public address, and serves on every interface.
            host="127.0.0.1",
            protocol="tls://",
            security=Security.temporary(),
            dashboard_address=None,
            scheduler_kwargs={
                "dashboard": False,
                "dashboard_address": "127.0.0.1:0",
                "local_directory": folder,
            },
            silence_logs=logging.CRITICAL,
        ) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


def connect(scheduler: str) -> Client:
    if not re.fullmatch(r"((tcp|tls)://)?[\w.:\[\]-]+:[0-9]+", scheduler):
        raise OldfilmError("The scheduler's address is not usable: give one like tcp://HOST:8786.")
    logging.getLogger("distributed").setLevel(logging.CRITICAL)  # Our own errors say what failed.
    try:
        return Client(
            scheduler, timeout=PATIENCE_SECONDS, security=Security(), set_as_default=False
        )
    except (OSError, RuntimeError) as error:
        raise OldfilmError(
            f"No Dask scheduler answers at {scheduler}: start it, or correct the address."
        ) from error


def capacity_by_kind(client: Client) -> dict[bool, dict[str, int]]:
    """How many jobs each worker takes at once: under True for its GPUs, under False for any job."""
    workers = _workers(client)
    gpus = {a: min(int(w["resources"].get(GPU, 0)), w["nthreads"]) for a, w in workers.items()}
    return {
        True: {address: count for address, count in gpus.items() if count},
        False: {address: worker["nthreads"] for address, worker in workers.items()},
    }


def await_workers(client: Client, *, gpu: bool) -> dict[str, int]:
    """The workers of one kind, once there are any. Dask itself would wait for ever."""
    give_up = time.monotonic() + PATIENCE_SECONDS
    while not (found := capacity_by_kind(client)[gpu]):
        if time.monotonic() > give_up:
            lack, flag = (" that declares a GPU", f" --resources {GPU}=1") if gpu else ("", "")
            raise OldfilmError(
                f"The Dask scheduler at {client.scheduler.address} has no worker{lack}: "
                f"start one, as in `dask worker ADDRESS --nthreads 1 --memory-limit 0{flag}`."
            )
        time.sleep(0.5)
    return found


def compute(
    client: Client, call: Callable[[], str], resources: dict[str, int], poll: Callable[[], object]
) -> str:
    """Run a call on one worker, once. `poll` is called every two seconds, and may raise."""
    key = f"oldfilm-{uuid.uuid4().hex}"
    future = client.submit(call, key=key, resources=resources)
    try:
        while True:
            try:
                return future.result(timeout=2)
            except TimeoutError:
                if future.done():
                    return future.result()
                poll()
    except KilledWorker, WorkerKilled:
        raise WorkerKilled(f"its worker was killed, perhaps {_memory_cause(client)}") from None
    except GpuFault as fault:
        _replace(client, fault.worker)
        raise
    finally:
        future.release()  # Dask would compute a result again if its worker died later.
        with suppress(Exception):
            Event(key, client).clear()


def _workers(client: Client) -> dict[str, Any]:
    return client.scheduler_info(n_workers=-1)["workers"]


def _memory_cause(client: Client) -> str:
    """Unless it is told otherwise, Dask gives a worker its threads' share of the host's memory."""
    limit = min(filter(None, (w["memory_limit"] for w in _workers(client).values())), default=0)
    if not limit:
        return "for want of memory"
    return f"at Dask's limit of {limit / 1e9:.1f} GB, which `dask worker --memory-limit 0` lifts"


def _replace(client: Client, address: str) -> None:
    """Restart a worker's process. One that has no nanny to do that leaves the cluster."""
    if _workers(client).get(address, {}).get("nanny"):
        client.restart_workers([address], timeout=120, raise_for_error=False)
    else:
        client.retire_workers([address])


def can_read_scan(client: Client, job: Work) -> bool:
    """Whether every worker sees the scan's files, if a job reads any. A disk may be the flow's."""
    if not job.scan_files:
        return True
    answers = client.run(job.scan_files[0].is_within_reach, on_error="return")
    return all(answer is True for answer in answers.values())


def check_reach(client: Client, reel: Reel) -> None:
    for address, answer in client.run(can_write, reel.lease, on_error="return").items():
        if answer is not True:
            raise OldfilmError(
                f"The Dask worker at {address} cannot reach {reel.folder}: give --work in S3, "
                "and every worker this version of oldfilm, AWS_ENDPOINT_URL and the credentials."
            )
