"""A restorer's decisions: other settings, cuts, waivers and approval."""

import json
import shlex
import shutil
from dataclasses import replace

import pytest

import oldfilm
from oldfilm import OldfilmError, Recipe, ReelHeld, ReelWaiting
from oldfilm.cli.parser import make_parser
from oldfilm.pipeline.intake.rerun import Rerun, approving, forecast
from oldfilm.store.versions import provenance
from reels import drive, order, read

STRICT = {"limits": {"defect_area": 0.0001}}


@pytest.fixture(scope="module")
def repaired(scan, tmp_path_factory):
    folder = tmp_path_factory.mktemp("repaired")
    with pytest.raises(ReelHeld):
        drive(order(scan, folder, **STRICT))
    return folder


@pytest.fixture
def held(repaired, scan, tmp_path):
    """Its three shots are all repaired, and all fail `defect_area`."""
    shutil.copytree(repaired / "work", tmp_path / "work")
    with pytest.raises(ReelHeld):
        drive(order(scan, tmp_path))
    return tmp_path


def rerun(folder, settings=None, **choices):
    return Rerun("street", folder / "work", recipe=Recipe(**settings or {}), **choices).request()


def states(folder):
    return [shot.state for shot in oldfilm.status("street", folder / "work")[0].shots]


def test_waived_kept_and_redone_shots(held, scan):
    waiver = {"waive": ["defect_area"], "reason": "rain <b>& hail", "by": "Ada"}
    with pytest.raises(ReelHeld, match="shot 1"):
        drive(rerun(held, shots="0,2", **waiver))
    assert states(held) == ["done", "failed", "done"]
    keep = rerun(held, keep=True)
    assert forecast(keep) == ["treat shot 1 (frames 8-15), mode off", "check and archive"]
    package, done = drive(keep)
    same = (read(package / "data/street.mkv") == read(scan)).all(axis=(1, 2, 3))
    assert done == [1] and same[8:16].all() and not same[:8].any()
    waivers = provenance(package).waivers
    assert [(w.shot.start, w.by, w.reason) for w in waivers] == [
        (start, "Ada", waiver["reason"]) for start in (0, 16)
    ]
    for name in ("premis.xml", "report.html"):
        assert "rain &lt;b&gt;&amp; hail" in (package / "data" / name).read_text()

    assert drive(rerun(held, {"cubes": {}}, shots=[2])) == (package, [2])
    shutil.rmtree(held / "work")  # The package remembers.
    assert drive(order(scan, held, fps=16))[0].name == "v2"
    with pytest.raises(ReelHeld, match="shot 0"):  # Other pixels, so the waiver has lapsed.
        drive(rerun(held, {"mode": "enhance"}, shots="0"))
    assert states(held) == ["failed", "done", "done"]


@pytest.mark.parametrize(
    ("settings", "choices", "cause"),
    [
        ({}, {"waive": ["missing"], "reason": "x"}, "not a quality check"),
        ({}, {"waive": ["defect_area"], "reason": " "}, "needs a reason"),
        ({}, {"waive": ["change"], "reason": "x"}, "nothing to waive"),
        ({}, {"shots": "1,3"}, "has 3 shots"),
        ({}, {"shots": "one"}, "'one' is not among"),
        ({"method": "nearest"}, {"shots": "1"}, "leave out --shots"),
        ({"remove_cuts": [9]}, {}, "no cut at frame 9"),
        ({"add_cuts": [24]}, {}, "has 24 frames"),
    ],
)
def test_a_mistaken_rerun_is_refused(repaired, settings, choices, cause):
    with pytest.raises(OldfilmError, match=cause):
        rerun(repaired, settings, **choices)


def test_the_offered_commands_parse(repaired):
    [status] = oldfilm.status("street", repaired / "work")
    keep, waive = (make_parser().parse_args(shlex.split(s.command)[1:]) for s in status.next_steps)
    assert keep.keep and waive.waive == json.loads(status.next_steps[1].parameters)["waive"]


def test_cuts_are_added_and_removed_and_only_their_shots_are_redone(held):
    lenient = {"limits": {"defect_area": 0.5}}
    package, done = drive(rerun(held, lenient | {"add_cuts": [4]}))
    assert done == [0, 1] and [s.start for s in provenance(package).shots] == [0, 4, 8, 16]
    package, done = drive(rerun(held, {"remove_cuts": [16]}))
    assert done == [2] and [s.start for s in provenance(package).shots] == [0, 4, 8]
    package, done = drive(rerun(held, {"remove_cuts": [4]}))
    assert done == [0] and [s.start for s in provenance(package).shots] == [0, 8]


def test_a_reviewed_reel_waits_and_an_approval_is_for_one_result(scan, tmp_path):
    work = tmp_path / "work"
    for given in (replace(order(scan, tmp_path, mode="off"), review=True), order(scan, tmp_path)):
        with pytest.raises(ReelWaiting, match="oldfilm approve street"):
            drive(given)
    [status] = oldfilm.status("street", work)
    assert status.state == "waiting" and "oldfilm approve street" in status.report.read_text()
    assert not (tmp_path / "archive").exists()
    package, _ = drive(approving("street", work, "Ada", "seen whole"))
    assert provenance(package).approval.by == "Ada"
    assert all(
        "seen whole" in (package / "data" / n).read_text() for n in ("premis.xml", "report.html")
    )
    with pytest.raises(ReelWaiting):
        drive(rerun(tmp_path, {"fps": 16}))
    assert drive(rerun(tmp_path, review=False))[0].name == "v2"
    assert provenance(package.with_name("v2")).approval is None


def test_a_held_reel_cannot_be_approved(repaired):
    with pytest.raises(OldfilmError, match="no result that waits"):
        approving("street", repaired / "work", None, "")


def test_a_real_reel_is_held_for_its_sound_until_that_is_waived(samples, tmp_path):
    with pytest.raises(ReelHeld, match="sound outlasts"):
        drive(order(samples / "scans/sequences/FILM_REEL_01", tmp_path, fps=24, mode="off"))
    waived = Rerun("FILM_REEL_01", tmp_path / "work", waive=["sound_overrun"], reason="exit music")
    assert [w.check for w in provenance(drive(waived.request())[0]).waivers] == ["sound_overrun"]
