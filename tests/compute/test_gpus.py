"""Choosing GPUs, with stand-ins for torch's answers about them. No GPU is used."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from threading import Barrier
from types import SimpleNamespace

import pytest
import torch

from oldfilm.compute import devices
from oldfilm.compute.devices import WorkerSlot, worker_slots
from oldfilm.errors import GpuFault


def having(gigabytes):
    return lambda index: SimpleNamespace(uuid=f"GPU-{index}", total_memory=gigabytes * 10**9)


@pytest.fixture
def cuda(monkeypatch):
    def answer(**answers):
        for name, function in answers.items():
            monkeypatch.setattr(torch.cuda, name, function)

    answer(
        device_count=lambda: 2,
        is_available=lambda: True,
        get_device_capability=lambda _: (8, 9),
        get_arch_list=lambda: ["sm_75", "sm_86", "sm_90a", "compute_100"],
        get_device_properties=having(8),
        device=nullcontext,
        synchronize=lambda _: None,
    )
    monkeypatch.setattr(devices, "cores", lambda: 1)
    threads = torch.get_num_threads()
    yield answer
    torch.set_num_threads(threads)


def job(run=None):
    return SimpleNamespace(uses_torch=True, size=1, memory=0, run=run)


def work(gpus, run):
    return WorkerSlot(gpus, 1).work(job(run), lambda: None, lambda: 1)


def test_a_gpu_that_is_counted_but_has_too_old_a_driver_is_left_out(cuda, caplog):
    assert worker_slots([job()] * 4)[0].gpus == (0, 1)
    cuda(is_available=lambda: False)
    assert worker_slots([job()] * 4) == [WorkerSlot((), 1)] and "GPU 1 is not used" in caplog.text


@pytest.mark.parametrize(
    ("capability", "usable"), [((6, 1), False), ((8, 0), False), ((9, 0), True), ((12, 0), True)]
)
def test_a_gpu_needs_kernels_in_this_build(cuda, capability, usable):
    cuda(get_device_capability=lambda index: [capability, (8, 6)][index])
    assert worker_slots([job()] * 4)[0].gpus == ((0, 1) if usable else (1,))


def test_workers_that_know_nothing_of_each_other_take_different_gpus(cuda):
    both = Barrier(2, timeout=10)
    with ThreadPoolExecutor(2) as pool:
        taken = pool.map(lambda _: work((0, 1), lambda *_: both.wait()), range(2))
        assert sorted(taken) == ["cuda:0", "cuda:1"]


def test_a_large_gpu_takes_as_many_jobs_as_fit_and_the_gpus_are_filled_evenly(cuda, monkeypatch):
    cuda(get_device_properties=having(14))
    for cores, slots in (4, 4), (16, 6):
        monkeypatch.setattr(devices, "cores", lambda cores=cores: cores)
        assert len(worker_slots([job()] * 20)) == slots
    together = Barrier(4, timeout=10)
    with ThreadPoolExecutor(4) as pool:
        taken = pool.map(lambda _: work((0, 1), lambda *_: together.wait()), range(4))
        assert sorted(taken) == ["cuda:0"] * 2 + ["cuda:1"] * 2


def test_jobs_take_turns_at_a_gpu(cuda):
    inside, most = [], []

    def run(*_):
        inside.append(1)
        time.sleep(0.05)
        most.append(len(inside))
        inside.pop()

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda _: work((0,), run), range(3)))
    assert most == [1] * 3


def test_only_an_error_that_outlasts_its_job_is_a_fault_of_the_gpu(cuda):
    def fail(*_):
        raise RuntimeError("CUDA error: an illegal memory access was encountered\nAdvice.")

    with pytest.raises(RuntimeError):
        work((0,), fail)
    cuda(synchronize=fail, empty_cache=fail)
    with pytest.raises(GpuFault, match=r"GPU 0 failed: .* encountered\.$"):
        work((0,), fail)
