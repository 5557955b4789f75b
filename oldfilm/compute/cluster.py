"""Connecting to Dask: workers started on this machine, or an existing scheduler's."""

import logging
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import dask
from distributed import Client, LocalCluster

from oldfilm.compute.worker import GPU, can_write
from oldfilm.errors import OldfilmError
from oldfilm.store.reel import Reel

PATIENCE_SECONDS = 20
"""For a scheduler to answer, and for a worker to come or to come back."""

_DASK = {
    # Otherwise a shot that kills its worker is tried on every other one.
    "distributed.scheduler.allowed-failures": 0,
    "distributed.worker.preload": ["oldfilm.tuning"],
    "distributed.worker.profile.enabled": False,
    "logging": {"distributed": "critical"},
}


@contextmanager
def local_client() -> Iterator[Client]:
    """Of a cluster that has no workers yet."""
    with (
        dask.config.set(_DASK),
        LocalCluster(
            n_workers=0,
            threads_per_worker=1,
            memory_limit=0,
            # Left to itself Dask probes a public address, and serves on every interface.
            host="127.0.0.1",
            protocol="tcp://",
            dashboard_address=None,
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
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
        return Client(scheduler, timeout=PATIENCE_SECONDS, set_as_default=False)
    except (OSError, RuntimeError) as error:
        raise OldfilmError(
            f"No Dask scheduler answers at {scheduler}: start it, or correct the address."
        ) from error


def places_by_kind(client: Client) -> dict[bool, dict[str, int]]:
    """How many jobs each worker takes at once: under True for its GPUs, under False for any job."""
    workers: dict[str, Any] = client.scheduler_info(n_workers=-1)["workers"]
    gpus = {a: min(int(w["resources"].get(GPU, 0)), w["nthreads"]) for a, w in workers.items()}
    return {
        True: {address: count for address, count in gpus.items() if count},
        False: {address: worker["nthreads"] for address, worker in workers.items()},
    }


def await_workers(client: Client, *, gpu: bool) -> dict[str, int]:
    """Dask itself would wait for ever."""
    give_up = time.monotonic() + PATIENCE_SECONDS
    while not (found := places_by_kind(client)[gpu]):
        if time.monotonic() > give_up:
            lack, flag = (" that declares a GPU", f" --resources {GPU}=1") if gpu else ("", "")
            raise OldfilmError(
                f"The Dask scheduler at {client.scheduler.address} has no worker{lack}: "
                f"start one, as in `dask worker ADDRESS --nthreads 1{flag}`."
            )
        time.sleep(0.5)
    return found


def check_reach(client: Client, reel: Reel) -> None:
    for address, answer in client.run(can_write, reel.lease, on_error="return").items():
        if answer is not True:
            raise OldfilmError(
                f"The Dask worker at {address} cannot reach {reel.folder}: give --work in S3, "
                "and every worker this version of oldfilm, AWS_ENDPOINT_URL and the credentials."
            )
