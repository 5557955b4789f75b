import pytest

import oldfilm
from oldfilm.errors import OldfilmError
from oldfilm.pipeline import jobs
from oldfilm.reel import plan
from oldfilm.rtn import SHIPPED_WEIGHTS, weights
from reels import drive, make_scan, order, psnr, read, shot, speckled


def test_a_long_shot_is_split_and_only_a_failed_piece_is_redone(tmp_path, monkeypatch):
    scan = make_scan(tmp_path / "scan.mkv", speckled(shot(0, 20)))
    whole = read(oldfilm.restore(scan, tmp_path / "whole.mkv"))
    monkeypatch.setattr(plan, "_LONGEST_PIECE", 7)
    run = jobs.Job.run

    def faulty(job, *rest):
        return (
            job.fail(OldfilmError("the disk is full")) if job.shot.start == 6 else run(job, *rest)
        )

    with monkeypatch.context() as patch, pytest.raises(oldfilm.ReelHeld, match=r"frames 6, .*full"):
        patch.setattr(jobs.Job, "run", faulty)
        drive(order(scan, tmp_path))
    (status,) = oldfilm.status("scan", tmp_path / "work")
    assert [(s.state, s.reason) for s in status.shots] == [("failed", "the disk is full")]
    package, done = drive(order(scan, tmp_path))
    assert done == [0]
    assert psnr(read(package / "data" / "scan.mkv") / 1023, whole / 1023) > 52


def test_own_weights_are_used_recorded_and_checked(tmp_path):
    scan, own = make_scan(tmp_path / "scan.mkv", speckled(shot(0, 4))), tmp_path / "own.safetensors"
    own.write_bytes(SHIPPED_WEIGHTS.read_bytes()[:5000])
    with pytest.raises(oldfilm.OldfilmError, match="is not weights"):
        drive(order(scan, tmp_path, weights=own))
    network = weights.load()
    weights.save(network, own, {})
    first, _ = drive(order(scan, tmp_path, weights=own))
    network.head.weight.data *= 0.9
    weights.save(network, own, {})
    second, done = drive(order(scan, tmp_path))
    assert (first.name, second.name, done) == ("v1", "v2", [0])
    own.unlink()
    assert drive(order(scan, tmp_path)) == (second, [])
