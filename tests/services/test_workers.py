"""Workers that die or lose their GPU, on a cluster with Dask's own defaults."""

import os
from functools import partial
from types import SimpleNamespace

import pytest
from distributed import Client, LocalCluster

from oldfilm.compute.cluster import compute
from oldfilm.compute.worker import run_remote
from oldfilm.errors import GpuFault, WorkerKilled


@pytest.fixture(scope="module")
def client():
    loopback = {"host": "127.0.0.1", "protocol": "tcp://", "dashboard_address": None}
    loopback["scheduler_kwargs"] = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(n_workers=1, threads_per_worker=1, memory_limit="3GB", **loopback) as cluster,
        Client(cluster, set_as_default=False) as found,
    ):
        yield found


def run(client, work):
    job = SimpleNamespace(is_done=lambda: False, uses_torch=False, run=work)
    call = partial(run_remote, SimpleNamespace(unpack=lambda: job), "off", "topic")
    return compute(client, call, {}, lambda: None)


def test_a_job_that_kills_its_worker_kills_no_other_and_the_limit_is_named(client, tmp_path):
    def die(*_):
        (tmp_path / str(os.getpid())).touch()
        os._exit(1)

    with pytest.raises(WorkerKilled, match=r"limit of 3\.0 GB.*--memory-limit 0"):
        run(client, die)
    assert len(list(tmp_path.iterdir())) == 1


def test_a_worker_whose_gpu_has_failed_is_restarted(client):
    def fail(*_):
        raise GpuFault("GPU 0 failed.")

    before = client.submit(os.getpid, pure=False).result()
    with pytest.raises(GpuFault):
        run(client, fail)
    assert client.submit(os.getpid, pure=False).result() != before
    assert run(client, lambda *_: None).endswith("cpu")
