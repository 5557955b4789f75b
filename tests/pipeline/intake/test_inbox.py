"""What a night makes of a hot folder, and what it must leave alone."""

import hashlib
import shutil
from dataclasses import replace

import pytest

import oldfilm
from oldfilm import OldfilmError, Recipe
from oldfilm.pipeline.intake.inbox import Inbox
from oldfilm.pipeline.intake.rerun import Rerun
from oldfilm.pipeline.publish.retention import retire
from oldfilm.store.versions import provenance
from reels import add_frames, add_sound, drive, order

OFF = Recipe(fps=4, mode="off")


@pytest.fixture
def inbox(tmp_path):
    add_frames(tmp_path / "inbox" / "reel", range(4))
    return Inbox(tmp_path / "inbox", tmp_path / "archive", tmp_path / "work", 0, OFF)


def night(inbox):
    """The packages of the reels that were not skipped."""
    return [drive(given)[0] for given in inbox.survey().orders]


def waits(inbox):
    [outcome] = inbox.survey().outcomes
    assert outcome.state == "waiting"
    return outcome.detail


def test_six_sequences_each_with_its_sound_are_six_reels(inbox):
    for number in range(6):
        add_frames(inbox.folder / "film" / f"r{number}", [number, number + 1])
        add_sound(inbox.folder / "film" / f"r{number}.wav", 1)
    stray = add_sound(inbox.folder / "film" / "trailer.wav", 1)
    assert inbox.survey().strays == [str(stray)]
    sounds = {p.parent.name: [f.name for f in provenance(p).source.sidecars] for p in night(inbox)}
    assert sounds == {f"film--r{n}": [f"r{n}.wav"] for n in range(6)} | {"reel": []}
    assert night(inbox) == []


def test_a_folders_first_reel_is_not_archived_again_when_a_second_comes(inbox):
    add_frames(inbox.folder / "film" / "r1", [1, 2])
    assert [package.parent.name for package in night(inbox)] == ["film", "reel"]
    add_frames(inbox.folder / "film" / "r2", [3, 4])
    assert {(p.parent.name, p.name) for p in night(inbox)} == {("film", "v1"), ("film--r2", "v1")}
    assert night(inbox) == []


def test_a_reel_waits_to_settle_for_its_marker_and_for_its_checksums(inbox):
    assert "must lie still" in waits(replace(inbox, settle=600))
    strict = replace(inbox, marker=".done", require_checksums=True)
    assert "reel.done" in waits(strict)
    (inbox.folder / "REEL.DONE").touch()
    files = sorted((inbox.folder / "reel").iterdir())
    lines = [f"{hashlib.md5(f.read_bytes()).hexdigest()}  reel/{f.name}\n" for f in files]
    (inbox.folder / "reel.md5").write_text("".join(lines[:3]))
    assert "3.png" in waits(strict)
    (inbox.folder / "reel.md5").write_text("".join(lines))
    assert len(night(strict)) == 1


def test_an_unfinished_copy_waits_rather_than_fails(inbox):
    (inbox.folder / "reel" / "4.png.part").touch()
    assert "must lie still" in waits(replace(inbox, settle=600))


def test_a_night_undoes_no_decision_and_applies_only_edits(inbox):
    beside = inbox.folder / "reel.yaml"
    beside.write_text("fps: 8\nshots: [{start: 0, stop: 1, mode: off}]")
    [first] = night(inbox)
    assert [provenance(first).recipe[name] for name in ("fps", "mode")] == ["8", "off"]
    decided, _ = drive(Rerun("reel", inbox.work, "1", Recipe(fps=6, mode="repair")).request())
    changed = replace(inbox, recipe=Recipe(fps=2, mode="enhance"))
    assert night(changed) == []
    shutil.rmtree(inbox.work)
    assert night(changed) == [decided] and night(changed) == []

    beside.write_text("fps: 8\nshots: []\ndeliverables: tiff")
    recipe = Recipe(**provenance(night(inbox)[0]).recipe)
    assert (recipe.fps, recipe.deliverables) == (6, ("tiff",))
    assert [(shot.start, shot.mode) for shot in recipe.shots] == [(1, "repair")]


def test_a_run_reads_the_recipe_beside_its_scan_and_a_night_keeps_its_flags(inbox, tmp_path):
    (inbox.folder / "Reel.yaml").write_text("fps: 8\nabout: {title: News}")
    package, _ = drive(order(inbox.folder / "reel", tmp_path, fps=18, mode="off"))
    assert (provenance(package).info.fps, provenance(package).info.about) == (18, {"title": "News"})
    assert night(inbox) == []
    (inbox.folder / "Reel.yaml").write_text("fps: 8\nabout: {title: Edited}")
    assert drive(Rerun("reel", inbox.work).request())[0] == package
    (inbox.folder / "reel.yml").touch()
    with pytest.raises(OldfilmError, match="both recipes"):
        drive(order(inbox.folder / "reel", tmp_path))


def test_a_recipe_that_comes_after_a_run_is_applied_by_the_next_night(inbox, tmp_path):
    drive(order(inbox.folder / "reel", tmp_path, fps=18, mode="off"))
    (inbox.folder / "reel.yaml").write_text("fps: 8")
    assert provenance(night(inbox)[0]).info.fps == 8 and night(inbox) == []


def test_a_bad_recipe_fails_only_its_own_reel(inbox):
    add_frames(inbox.folder / "good", range(2))
    (inbox.folder / "reel.yml").write_text("fsp: 8")
    survey = inbox.survey()
    assert [given.name for given in survey.orders] == ["good"]
    assert survey.outcomes[0].state == "failed" and "reel.yml" in survey.outcomes[0].detail


def test_a_misplaced_or_misnamed_recipe_is_not_passed_over_in_silence(inbox):
    for name in ("reel/recipe.yaml", "rele.yaml"):
        (inbox.folder / name).write_text("fps: 8")
    survey = inbox.survey()
    assert survey.strays == [str(inbox.folder / "rele.yaml")]
    assert "would not be read as a recipe" in survey.outcomes[0].detail


def test_nothing_is_written_into_the_inbox(inbox):
    with pytest.raises(OldfilmError, match="inside"):
        replace(inbox, archive=inbox.folder / "done").survey()


def test_a_store_is_cleared_only_when_the_package_and_the_scan_are_sound(inbox):
    [package], reel = night(inbox), inbox.reel("reel")
    assert not retire(reel, 1)
    for file, cause in (
        (package / "data/reel.mkv", "has changed"),
        (inbox.folder / "reel/1.png", "no longer"),
    ):
        good = file.read_bytes()
        file.write_bytes(good[:-1] + bytes([good[-1] ^ 1]))
        with pytest.raises(OldfilmError, match=cause):
            retire(reel, 0)
        assert reel.length == 4
        file.write_bytes(good)
    assert retire(reel, 0) and not reel.store.exists() and not retire(reel, 0)
    [status] = oldfilm.status(work=inbox.work)
    assert (status.state, len(status.shots)) == ("archived", 1)
    assert drive(Rerun("reel", inbox.work, "0", Recipe(mode="repair")).request())[1] == [0]
