"""Whole nights, in this process, on one embedded server."""

import json
import os

import pytest

import oldfilm
from oldfilm.cli import main
from oldfilm.compute.devices import WorkerSlot
from oldfilm.pipeline.jobs import Job
from oldfilm.server.session import prefect_session
from reels import add_frames, add_sound
from servers import wait_for


@pytest.fixture(scope="module")
def session():
    with prefect_session("oldfilm.flows.nightly"):
        yield


@pytest.fixture
def command(session, tmp_path, capsys):
    def call(*words):
        code = main([*map(str, words), "--work", str(tmp_path / "work")])
        return code, capsys.readouterr().out

    return call


def test_a_mixed_night_then_a_waiver_and_an_approval(command, tmp_path):
    def night(*flags):
        places = tmp_path / "inbox", "--archive", tmp_path / "archive", "--json", "--settle", 0
        code, out = command("nightly", *places, "--fps", 18, "--mode", "off", *flags)
        return code, {reel["reel"]: reel["state"] for reel in json.loads(out)["reels"]}

    for name in ("good", "talkie"):
        add_frames(tmp_path / "inbox" / name, range(3))
    add_sound(tmp_path / "inbox" / "talkie.wav", 3)
    (tmp_path / "inbox" / "broken.mkv").write_text("not film")
    states = {"broken": "failed", "good": "waiting", "talkie": "held"}
    assert night("--review") == (1, states)
    judged = (verdict := tmp_path / "work/talkie/checks/scan.verdict.json").stat().st_mtime_ns
    assert night() == (1, states) and verdict.stat().st_mtime_ns == judged

    waive = "rerun", "talkie", "--waive", "sound_overrun", "--reason", "exit music"
    assert command(*waive, "--dry-run")[1].startswith("waive sound_overrun")
    assert command(*waive, "--no-review")[0] == command("approve", "good")[0] == 0
    (tmp_path / "inbox" / "broken.mkv").unlink()
    assert night("--keep-days", 0) == (0, {"good": "archived", "talkie": "archived"})
    assert not list(tmp_path.glob("work/*/reel.zarr"))


def test_strays_are_in_the_text_and_the_json(command, tmp_path):
    (tmp_path / "inbox").mkdir()
    (tmp_path / "inbox" / os.fsdecode(b"caf\xe9.doc")).touch()
    words = "nightly", tmp_path / "inbox", "--archive", tmp_path / "archive"
    stray, (code, text) = rf"{tmp_path}/inbox/caf\xe9.doc", command(*words)
    assert code == 0 and f"stray    {stray} belongs to no reel" in text and "1 stray" in text
    (tmp_path / "inbox" / os.fsdecode(b"th\xe9.mkv")).touch()
    code, text = command(*words, "--json")
    told = json.loads(text)
    assert (code, told["strays"], told["reels"][0]["reel"]) == (1, [stray], r"th\xe9")


def test_no_shot_starts_after_the_deadline_and_the_next_night_goes_on(
    session, scan, tmp_path, monkeypatch
):
    from oldfilm.flows import fan_out

    def night(**options):
        return oldfilm.nightly(scan.parent, tmp_path / "a", work=tmp_path, settle=0, **options)

    def settle_then_be_late(job, *rest):
        late.extend([job] * isinstance(job, Job))
        return settle(job, *rest)

    assert "before its turn" in night(deadline="0s").reels[0].detail
    settle, late = fan_out._settle, []
    monkeypatch.setattr(fan_out, "worker_slots", lambda *_, **__: [WorkerSlot((), 1)])
    monkeypatch.setattr(fan_out, "_settle", settle_then_be_late)
    monkeypatch.setattr(fan_out, "is_past", lambda deadline: bool(deadline and late))
    [outcome] = night(deadline="1h").reels
    assert outcome.state == "waiting" and "16 frames to go" in outcome.detail
    [status] = oldfilm.status("street", tmp_path)
    assert (status.state, [s.state for s in status.shots].count("done")) == ("waiting", 1)
    assert night().reels[0].state == "archived" and len(late) == 3


def test_a_reel_begins_while_the_one_before_is_packaged(session, tmp_path, monkeypatch):
    from oldfilm.pipeline.publish import archive

    def once_the_next_has_begun(plan, *others):
        if plan.reel.name == "first":
            wait_for((tmp_path / "work/second/reel.zarr").exists)
        write(plan, *others)

    write = archive.write_payload
    monkeypatch.setattr(archive, "write_payload", once_the_next_has_begun)
    for name in ("first", "second"):
        add_frames(tmp_path / "inbox" / name, range(3))
    places, recipe = (tmp_path / "inbox", tmp_path / "a"), oldfilm.Recipe(fps=18, mode="off")
    night = oldfilm.nightly(*places, work=tmp_path / "work", settle=0, recipe=recipe)
    assert [outcome.state for outcome in night.reels] == ["archived"] * 2
