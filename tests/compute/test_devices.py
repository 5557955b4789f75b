from types import SimpleNamespace

import numpy as np
import torch

import oldfilm
from oldfilm.compute import devices
from oldfilm.compute import threads as executor
from oldfilm.compute.devices import WorkerSlot
from reels import read


def test_the_last_jobs_take_the_cores_that_fall_idle(monkeypatch):
    monkeypatch.setattr(devices, "cores", lambda: 4)
    left, threads = iter([9, 4, 2, 1]), []
    job = SimpleNamespace(uses_torch=True, run=lambda _, tick: [tick() for _ in range(4)])
    before = torch.get_num_threads()
    WorkerSlot((), 1).work(job, lambda: threads.append(torch.get_num_threads()), lambda: next(left))
    torch.set_num_threads(before)
    assert threads == [1, 1, 2, 4]


def test_pixels_do_not_depend_on_the_cores(scan, tmp_path, monkeypatch):
    monkeypatch.setattr(executor, "worker_slots", lambda _: [WorkerSlot((), 1)])
    results = []
    for count in 1, 3:
        monkeypatch.setattr(devices, "cores", lambda count=count: count)
        results.append(read(oldfilm.restore(scan, tmp_path / f"{count}.mkv", "enhance")))
    assert np.array_equal(*results)
