"""Ingest, measuring and encoding go by piece, and a rerun does only the pieces that changed."""

import shutil
from functools import partial
from itertools import pairwise

import cv2
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from oldfilm.compute.threads import Threads
from oldfilm.errors import S3Fault
from oldfilm.pipeline import passes
from oldfilm.pipeline.intake.register import registered
from oldfilm.pipeline.qc import pieces
from oldfilm.pipeline.qc.measure import measure_step
from oldfilm.pipeline.run import check_layer, publish, run_reel
from oldfilm.pipeline.steps import treat
from oldfilm.schemas.manifest import Shot
from oldfilm.stages.restore import Restore
from oldfilm.store.bag import verify
from oldfilm.store.reel import Reel
from reels import (
    RGB10,
    Stopped,
    brighten_a_patch,
    delivered,
    make_scan,
    modes_of,
    order,
    read,
    run_until,
    shot,
    two_small_shots,
)

SECOND = [{"start": 4, "stop": 8, "mode": "enhance"}]


@pytest.fixture
def small_pieces(monkeypatch):
    monkeypatch.setattr(passes, "_PIXELS", (0, 0))
    monkeypatch.setattr(passes, "_LONGEST", (4, 4))
    monkeypatch.setattr(Restore, "__call__", brighten_a_patch)


class Counting(Threads):
    """Lists the pieces of each pass, and can stop after the first of one."""

    def __init__(self, stop_in=None):
        self.done, self.stop_in = [], stop_in

    def process(self, jobs):
        stops = jobs and jobs[0].label == self.stop_in
        jobs = jobs[:1] if stops else jobs
        self.done += [(job.label, job.piece.start) for job in jobs if isinstance(job, passes.Pass)]
        super().process(jobs)
        if stops:
            raise Stopped


def run(request, executor=None):
    with registered(request) as reel:
        return run_reel(reel, executor := executor or Counting()), executor.done


def rot(file):
    content = bytearray(file.read_bytes())
    content[len(content) // 3] ^= 255
    file.write_bytes(content)


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.lists(st.integers(1, 700), min_size=1, max_size=12))
def test_pieces_cover_each_frame_once_and_are_neither_tiny_nor_long(lengths):
    shots = [Shot(start=a, stop=b) for a, b in pairwise(np.cumsum([0, *lengths]).tolist())]
    found = passes.pieces_of(shots, RGB10)
    assert [n for piece in found for n in piece.frames] == list(range(sum(lengths)))
    assert all(min(24, sum(lengths)) <= len(piece.frames) < 300 for piece in found)


def test_a_rerun_measures_and_encodes_only_the_shot_that_changed(small_pieces, tmp_path):
    scan = two_small_shots(tmp_path / "s.mkv")
    _, done = run(order(scan, tmp_path, deliverables=["prores"]))
    assert [start for label, start in done if label == "encode"] == [0, 4]
    assert not list((tmp_path / "work").rglob("*.mkv"))
    second, done = run(order(scan, tmp_path, shots=SECOND))
    assert done == [("check restored", 4), ("encode", 4)]
    assert modes_of(second, scan) == ["repair", "enhance"]

    fresh, _ = run(order(scan, tmp_path / "fresh", shots=SECOND, deliverables=["prores"]))
    for name in "s.framemd5", "measurements/restored.csv", "measurements/pieces.json":
        assert (second / "data" / name).read_bytes() == (fresh / "data" / name).read_bytes()
    for name in "s.mkv", "s.mp4", "s.mov", "s.defects.mkv":
        assert np.array_equal(read(second / "data" / name), read(fresh / "data" / name))

    shutil.rmtree(tmp_path / "work")
    _, done = run(order(scan, tmp_path, shots=[{"start": 4, "stop": 8, "mode": "off"}]))
    assert [start for label, start in done if label == "encode"] == [4]


@pytest.mark.parametrize("harm", ["s.mkv", "measurements/pieces.json", "gone"])
def test_a_damaged_package_supplies_no_pieces(small_pieces, harm, tmp_path):
    scan = two_small_shots(tmp_path / "s.mkv")
    first, _ = run(order(scan, tmp_path))
    expected = delivered(first, tmp_path)[:4]
    (first / "data/s.mp4").unlink() if harm == "gone" else rot(first / "data" / harm)
    second, done = run(order(scan, tmp_path, shots=SECOND))
    assert ("encode", 0) in done
    assert np.array_equal(delivered(second, tmp_path)[:4], expected)


def test_each_pass_resumes_and_decay_between_the_runs_is_cured(small_pieces, tmp_path, monkeypatch):
    (scan := tmp_path / "s").mkdir()
    for number, frame in enumerate(shot(0, 8, 48, 64)):
        cv2.imwrite(str(scan / f"{number}.png"), np.uint8(frame.clip(0, 1) * 255))
    request, executor = order(scan, tmp_path, fps=18, mode="off"), Counting()
    for executor.stop_in in "ingest", "check scan", "encode":
        with pytest.raises(Stopped):
            run(request, executor)
    assert executor.done == [
        (n, at) for n in ("ingest", "check scan", "thumbnails") for at in (0, 4)
    ] + [
        ("shots", 0),
        ("encode", 0),
    ]
    # Decay leaves a file's date as it was.
    stamps = {
        n: pieces.chunk_stamps(tmp_path / "work/s/reel.zarr", n) for n in ("scan", "scan_cube")
    }
    monkeypatch.setattr(pieces, "chunk_stamps", lambda _, name: stamps[name])
    rot(next((tmp_path / "work").rglob("0-4.mkv")))
    rot(tmp_path / "work/s/reel.zarr/scan/c.6.0.0.0")
    executor.stop_in = None
    assert np.array_equal(delivered(run(request, executor)[0], tmp_path), read(scan))


class Protecting(Threads):
    """Knows whether it is within a step or a job, which are all that the flows retry."""

    def __init__(self):
        self.is_protected = False

    def call(self, title, step):
        self.is_protected = True
        try:
            return step()
        finally:
            self.is_protected = False

    def process(self, jobs):
        self.call("", lambda: Threads().process(jobs))


def test_a_run_reads_its_store_only_where_an_outage_is_retried(small_pieces, tmp_path, monkeypatch):
    def failing_elsewhere(read):
        def guarded(*given):
            if not executor.is_protected:
                raise S3Fault("an outage")
            return read(*given)

        return guarded

    executor, scan = Protecting(), two_small_shots(tmp_path / "s.mkv")
    with registered(order(scan, tmp_path, codebook="auto")) as reel:
        for name in "need", "receipted":
            monkeypatch.setattr(Reel, name, failing_elsewhere(getattr(Reel, name)))
        plan = treat(reel, executor, partial(check_layer, executor))
        assert verify(publish(plan, executor)) == []


def test_measurements_are_the_same_in_pieces_as_whole(tmp_path, monkeypatch):
    frames = [np.roll(frame, n % 2 * 2, 0) for n, frame in enumerate(shot(0, 9))]
    request = order(make_scan(tmp_path / "s.mkv", frames), tmp_path, mode="off", stabilise=True)
    with registered(request) as reel:
        plan = run_until(reel, "check stabilised")
        whole = measure_step(plan, plan.steps[0])
        monkeypatch.setattr(passes, "_PIXELS", (0, 0))
        monkeypatch.setattr(passes, "_LONGEST", (3, 3))
        Threads().process(pieces.measure_jobs(plan, plan.steps[0]))
        pd.testing.assert_frame_equal(measure_step(plan, plan.steps[0]), whole)
    assert whole.input_weave.mean() > 2 * whole.weave.mean()
