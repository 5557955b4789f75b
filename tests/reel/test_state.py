"""What is called refused, approved, waived or archived."""

import json
import os
import shlex
import shutil
from dataclasses import replace
from datetime import timedelta

import pytest

import oldfilm
from oldfilm import OldfilmError, Recipe, ReelHeld, ReelWaiting
from oldfilm.cli import main
from oldfilm.pipeline.intake.inbox import Inbox
from oldfilm.pipeline.intake.register import registered
from oldfilm.pipeline.intake.rerun import Rerun, approving
from oldfilm.pipeline.run import run_reel
from oldfilm.schemas.manifest import now
from oldfilm.store.versions import provenance
from reels import Stopped, Watched, add_frames, drive, modes_of, order, two_small_shots

STRICT = {"limits": {"defect_area": 0}}


@pytest.fixture
def work(tmp_path):
    return tmp_path / "work"


def test_all_shots_means_all(scan, tmp_path, work):
    drive(order(scan, tmp_path))
    second, _ = drive(Rerun("reel", work, "1", Recipe(mode="enhance")).request())
    third, _ = drive(Rerun("reel", work, "all", Recipe(mode="off")).request())
    assert [modes_of(p, scan) for p in (second, third)] == [["repair", "enhance"], ["off", "off"]]


def test_a_page_approves_only_the_result_that_it_showed(scan, tmp_path, work, capsys):
    with pytest.raises(ReelWaiting):
        drive(replace(order(scan, tmp_path), review=True))
    [status] = oldfilm.status("reel", work)
    stale = status.next_steps[0].command
    assert status.waiting_for_review and stale in status.report.read_text()
    with pytest.raises(ReelWaiting):
        drive(Rerun("reel", work, "1", Recipe(mode="enhance")).request())
    assert main(shlex.split(stale)[1:]) == 1 and "nothing was approved" in capsys.readouterr().err
    shown = json.loads(oldfilm.status("reel", work)[0].next_steps[0].parameters)["result"]
    package, _ = drive(approving("reel", work, "restorer", "", shown))
    assert modes_of(package, scan) == ["repair", "enhance"]
    assert main(["approve", "reel", "--work", str(work), "--note", "late"]) == 0
    assert "was not recorded" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("decision", "cause"),
    [
        ({"reason": "Why it is acceptable"}, "needs a reason"),
        ({"reason": "..."}, "needs a reason"),
        ({"reason": os.fsdecode(b"caf\xe9")}, "not UTF-8"),
        ({"reason": "a\x01b"}, "control character"),
        ({"reason": "rain", "by": " "}, "give your name"),
        (None, "needs a reason"),
    ],
)
def test_a_waiver_needs_a_real_reason_and_name(decision, cause, scan, tmp_path, work, capsys):
    with pytest.raises(ReelHeld):
        drive(order(scan, tmp_path, **STRICT))
    if decision:
        with pytest.raises(OldfilmError, match=cause):
            Rerun("reel", work, waive=["defect_area"], **decision).request()
    else:
        offered = oldfilm.status("reel", work)[0].next_steps[-1].command
        assert main(shlex.split(offered)[1:]) == 1 and cause in capsys.readouterr().err


def test_a_waiver_outlasts_a_change_of_cuts_that_changes_no_pixel(scan, tmp_path, work):
    with pytest.raises(ReelHeld):
        drive(order(scan, tmp_path, **STRICT))
    package, _ = drive(Rerun("reel", work, waive=["defect_area"], reason="rain").request())
    for cuts in Recipe(add_cuts=[2]), Recipe(remove_cuts=[2, 4]):
        recut, _ = drive(Rerun("reel", work, recipe=cuts).request())
        assert provenance(recut).result == provenance(package).result


def test_two_films_that_overlap_under_one_name_are_not_two_versions(scan, tmp_path):
    other = two_small_shots(tmp_path / "reel.mkv", 5)
    with registered(replace(order(other, tmp_path), work=tmp_path / "wb")) as second:
        drive(order(scan, tmp_path))
        with pytest.raises(OldfilmError, match="--supersede"):
            run_reel(second, Watched())
    assert [path.name for path in (tmp_path / "archive/reel").iterdir()] == ["v1"]
    assert oldfilm.status("reel", tmp_path / "wb")[0].state == "refused"


def test_leave_to_supersede_outlasts_a_kill(scan, tmp_path, work):
    drive(order(scan, tmp_path))
    with pytest.raises(Stopped):
        drive(order(two_small_shots(tmp_path / "reel.mkv", 5), tmp_path, supersede=True), "archive")
    assert provenance(drive(Rerun("reel", work).request())[0]).version == 2


@pytest.mark.parametrize("own", ["lease.pdf", "manifest.json"])
def test_a_folder_is_ours_only_by_our_own_marker(own, scan, tmp_path, work):
    files = [work / "reel" / own, work / "reel/receipts/rent.txt"]
    files[1].parent.mkdir(parents=True)
    for file in files:
        file.write_text("{}")
    with pytest.raises(OldfilmError, match="not oldfilm's"):
        drive(order(scan, tmp_path))
    assert {path for path in work.rglob("*") if path.is_file()} == set(files)


@pytest.mark.parametrize("cause", ["gap", "checksum", "no frame rate"])
def test_a_refused_reel_is_listed_with_its_date_until_it_is_taken(cause, tmp_path, work):
    frames = add_frames(tmp_path / "in" / "reel", [0, 1, 2, 4] if cause == "gap" else [0, 1, 2])
    if cause == "checksum":
        (tmp_path / "in/reel.md5").write_text(f"{'0' * 32}  reel/0.png\n")
    with pytest.raises(OldfilmError) as refusal:
        drive(order(frames, tmp_path, **{} if "rate" in cause else {"fps": 18}))
    [status] = oldfilm.status(work=work)
    assert (status.reel, status.state, status.findings) == ("reel", "refused", [str(refusal.value)])
    assert now() - status.since < timedelta(minutes=5)
    (tmp_path / "in/reel.md5").unlink(missing_ok=True)
    drive(order(frames, tmp_path, fps=18, allow_gaps=True, mode="off"))
    assert [(s.state, s.findings) for s in oldfilm.status(work=work)] == [("archived", [])]


def test_a_refused_request_leaves_an_archived_reel_archived(scan, tmp_path, work):
    drive(order(scan, tmp_path))
    with pytest.raises(OldfilmError, match="typo"):
        drive(order(scan, tmp_path, codebook=tmp_path / "typo"))
    [status] = oldfilm.status(work=work)
    assert status.state == "archived" and "typo" in status.findings[0]


@pytest.mark.parametrize(
    "damaged",
    [
        "reel/reel.zarr",
        "reel/reel.zarr/zarr.json",
        "reel/reel.zarr/scan/zarr.json",
        "reel/reel.zarr/defects/zarr.json",
        "reel/pause.json",
        ".reels/reel.json",
    ],
)
def test_a_damaged_store_or_state_is_made_anew(damaged, scan, tmp_path, work):
    with pytest.raises(Stopped):
        drive(order(scan, tmp_path), "archive")
    shutil.rmtree(work / damaged) if (work / damaged).is_dir() else (work / damaged).write_text("")
    assert oldfilm.status(work=work)[0].state == "unfinished"
    assert modes_of(drive(order(scan, tmp_path))[0], scan) == ["repair", "repair"]


def test_a_damaged_manifest_hides_no_other_reel(scan, tmp_path, work):
    for name in "ab":
        drive(order(scan, tmp_path, name=name, mode="off"))
    (work / "a/manifest.json").write_text("")
    damaged, whole = oldfilm.status(work=work)
    assert "manifest.json is damaged" in damaged.findings[0] and whole.state == "archived"


def test_a_reel_waits_from_its_first_sighting_unless_it_leaves_the_inbox(scan, tmp_path, work):
    inbox = Inbox(scan.parent, tmp_path / "archive", work, settle=600)
    for name in "reel", "renamed":
        scan = scan.rename(scan.with_stem(name))
        inbox.survey()
        assert [(s.reel, s.state) for s in oldfilm.status(work=work)] == [(name, "waiting")]


def test_a_redo_outlasts_a_kill_while_prefect_starts(scan, tmp_path, work, monkeypatch):
    def killed(*_):
        raise Stopped

    drive(order(scan, tmp_path))
    monkeypatch.setattr("oldfilm.server.runs.prefect_session", killed)
    with pytest.raises(Stopped):
        oldfilm.rerun("reel", work=work, shots="all")
    assert drive(order(scan, tmp_path))[1] == [0, 1]
