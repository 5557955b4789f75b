"""After any of these, the next run gives the pixels of an unbroken one, and redoes no shot."""

import signal
import subprocess

import pytest

import oldfilm
from oldfilm.pipeline.intake.register import registered
from oldfilm.store.files import discard, names_in, sizes_under
from oldfilm.store.reel import Reel
from oldfilm.store.versions import ArchiveVersions
from reels import delivered, order, run_until
from servers import can_mount, family, finish, have_ended, start, succeed, wait_for

# The command, which stops itself at the nth call of a function, so that a test can strike there.
PAUSING = """
import os, pkgutil, signal, sys
from oldfilm.cli import main

# The command sets this before it loads Prefect, which here is loaded first.
os.environ["PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL"] = "CRITICAL"
owner, name, nth, label = (os.environ["PAUSE_AT"].split(maxsplit=3) + [None])[:4]
owner, calls = pkgutil.resolve_name(owner), iter(range(1, 10**9))
original = getattr(owner, name)

def pausing(*given, **named):
    if name == "_settle" and given[0].label != label:
        return original(*given, **named)
    if next(calls) == int(nth):
        os.kill(os.getpid(), signal.SIGSTOP)
    return original(*given, **named)

setattr(owner, name, pausing)
sys.exit(main(sys.argv[1:]))
"""

AFTER_A_SHOT = "oldfilm.flows.fan_out _settle 1 restored"
BEFORE_ENCODING = "oldfilm.pipeline.run begin_encoding 1"
BEFORE_THE_BAG = "oldfilm.pipeline.publish.archive make_bag 1"
IN_THE_UPLOAD = "oldfilm.store.versions sha256_of 5"
STEPS = {
    "ingest": "oldfilm.flows.fan_out _settle 1 ingest",
    "check the scan": "oldfilm.pipeline.qc.validate judge 1",
    "find shots": "oldfilm.flows.fan_out _settle 1 shots",
    "restore": AFTER_A_SHOT,
    "check": "oldfilm.pipeline.qc.validate judge 2",
    "encode": "oldfilm.flows.fan_out _settle 1 encode",
    "package": BEFORE_THE_BAG,
}


def paused(where, *words, **environment):
    process = start(*words, through=("-c", PAUSING), PAUSE_AT=where, **environment)
    [command, *_] = family(process)
    wait_for(lambda: process.poll() is not None or command.status() == "stopped")
    assert process.poll() is None, finish(process)
    return process


def running(scan, folder, work="work"):
    return "run", scan, "--archive", folder / "archive", "--work", folder / work


def receipts(folder):
    """Each holds the time at which its shot was finished."""
    return Reel(folder / "work" / "street").receipts("restored")


def assert_whole(folder, kept, unbroken, tmp_path):
    assert (delivered(folder / "archive/street/v1", tmp_path) == unbroken).all()
    assert all(name.startswith("street/v1/") for name in sizes_under(folder / "archive"))
    assert kept and all(receipt in receipts(folder) for receipt in kept)


@pytest.fixture(params=["disk", "s3"])
def folder(request, tmp_path, bucket):
    return tmp_path if request.param == "disk" else bucket


def test_a_kill_during_each_step(folder, server, scan, unbroken, tmp_path):
    on_disk, kept = folder == tmp_path, []
    publishing = "oldfilm.store.versions sync 1" if on_disk else IN_THE_UPLOAD
    for step, where in (STEPS | {"publish": publishing}).items():
        # Once, the command has a server of its own to leave behind.
        embedded = on_disk and step == "restore"
        process = paused(where, *running(scan, folder), **{} if embedded else server.environment)
        members = family(process)
        process.kill()
        process.communicate()
        wait_for(lambda members=members: have_ended(members))
        assert ArchiveVersions(folder / "archive" / "street").versions() == [], step
        assert not (folder / "archive/street/v1/bagit.txt").exists()
        assert oldfilm.status("street", folder / "work")[0].state == "unfinished"
        kept += receipts(folder)
    succeed(*running(scan, folder), **{} if on_disk else server.environment)
    assert_whole(folder, kept, unbroken, tmp_path)


def test_an_s3_outage(s3, bucket, server, scan, unbroken, tmp_path):
    process = paused(IN_THE_UPLOAD, *running(scan, bucket), **server.environment)
    kept = receipts(bucket)
    with s3.outage():
        process.send_signal(signal.SIGCONT)
        code, said = finish(process)
    assert code == 1 and "S3 cannot be used" in said.splitlines()[-1]
    assert ArchiveVersions(bucket / "archive" / "street").versions() == []
    succeed(*running(scan, bucket), **server.environment)
    assert_whole(bucket, kept, unbroken, tmp_path)


def test_a_short_outage_is_ridden_out(s3, bucket, server, scan, unbroken, tmp_path):
    process = paused(AFTER_A_SHOT, *running(scan, bucket), **server.environment)
    kept = receipts(bucket)
    with s3.outage():
        process.send_signal(signal.SIGCONT)
        retrying = {"state": {"name": {"any_": ["AwaitingRetry", "Retrying"]}}}
        wait_for(lambda: process.poll() is not None or server.find("task_runs", task_runs=retrying))
    code, said = finish(process)
    assert code == 0, said
    assert_whole(bucket, kept, unbroken, tmp_path)


@pytest.fixture
def small_disk(tmp_path):
    if not can_mount():
        pytest.skip("mounting a small disk needs root")
    (disk := tmp_path / "disk").mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=16m", "none", disk], check=True)
    yield disk
    subprocess.run(["umount", "--lazy", disk], check=True)


def fill(disk):
    with pytest.raises(OSError, match="No space"), (disk / "ballast").open("wb", 0) as ballast:
        while True:
            ballast.write(bytes(4096))


def test_a_full_disk(small_disk, server, scan, unbroken, tmp_path):
    kept, words = [], running(scan, small_disk)
    for where in (
        AFTER_A_SHOT,
        BEFORE_ENCODING,
        "oldfilm.pipeline.publish.archive write_payload 1",
    ):
        (small_disk / "ballast").unlink(missing_ok=True)
        process = paused(where, *words, **server.environment)
        kept += receipts(small_disk)
        fill(small_disk)
        process.send_signal(signal.SIGCONT)
        code, said = finish(process)
        assert code == 1 and f"No space left on device at {small_disk}" in said.splitlines()[-1]
        assert ArchiveVersions(small_disk / "archive" / "street").versions() == []
    with (small_disk / "ballast").open("r+b") as ballast:
        ballast.truncate(ballast.seek(-200_000, 2))
    code, said = finish(start(*words))
    assert code == 1 and "free, and the reel street needs about" in said
    (small_disk / "ballast").unlink()
    succeed(*words, **server.environment)
    assert_whole(small_disk, kept, unbroken, tmp_path)


def test_a_corrupt_chunk_and_a_missing_one(folder, server, scan, unbroken, tmp_path):
    with registered(order(scan, folder)) as reel:
        run_until(reel, "check restored")
    first, _, last = receipts(folder)
    discard(reel.store / "scan" / "c.3.0.0.0")
    chunk = reel.store / "restored" / "c.11.0.0.0"
    chunk.write_bytes(chunk.read_bytes()[:-9] + b"bit rot!!")
    said = succeed(*running(scan, folder), **server.environment)
    assert said.count("is done") == 1
    assert_whole(folder, [first, last], unbroken, tmp_path)


def test_two_runs_that_race_for_a_reel_publish_one_package(folder, server, scan, tmp_path):
    words = *running(scan, folder), "--mode", "off"
    first = paused(BEFORE_THE_BAG, *words, **server.environment)
    code, said = finish(start(*words, **server.environment))
    assert code == 1 and "Another run is working" in said
    # With a work folder of its own, a rival gets as far as the archive.
    words = *running(scan, folder, "other"), "--mode", "off"
    rival = paused("oldfilm.store.versions take_lease 1", *words, **server.environment)
    for process in (rival, first):
        process.send_signal(signal.SIGCONT)
    assert [finish(process)[0] for process in (first, rival)] == [0, 0]
    assert [name for name in names_in(folder / "archive/street") if name[0] != "."] == ["v1"]
    assert len(delivered(folder / "archive/street/v1", tmp_path)) == 24
