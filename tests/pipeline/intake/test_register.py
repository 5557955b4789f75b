"""What a reel remembers, and scans and archives that change between runs."""

import os

import pytest

import oldfilm
from oldfilm import OldfilmError, ReelHeld, media
from reels import add_frames, add_sound, drive, make_scan, order, read, shot


@pytest.fixture
def frames(tmp_path):
    return add_frames(tmp_path / "scans" / "reel", range(4))


def test_a_stalled_copy_is_held_and_then_archived_whole_with_its_sound(frames, tmp_path):
    sound = add_sound(frames / "sound.wav", 4)
    with pytest.raises(ReelHeld, match=r"\(by 2 s, where limits.sound_overrun is 1\)"):
        drive(order(frames, tmp_path, fps=2, mode="off"))
    add_frames(frames, range(4, 8))
    master = drive(order(frames, tmp_path))[0] / "data" / "reel.mkv"
    assert len(read(master)) == 8 and media.sound_digests(master) == media.sound_digests(sound)
    with pytest.raises(OldfilmError, match="out of step"):
        oldfilm.restore(master, tmp_path / "faster.mkv", fps=24)


def test_sound_can_be_corrected_only_until_the_reel_is_archived(frames, tmp_path, caplog):
    add_sound(frames / "sound.wav", 9)
    with pytest.raises(ReelHeld):
        drive(order(frames, tmp_path, fps=1, mode="off"))
    sound = add_sound(frames / "sound.wav", 2)
    master = drive(order(frames, tmp_path))[0] / "data" / "reel.mkv"
    assert media.sound_digests(master) == media.sound_digests(sound)
    assert "2.0 s of sound for 4.0 s of picture" in caplog.text
    add_sound(sound, 4)
    with pytest.raises(OldfilmError, match="--supersede"):
        drive(order(frames, tmp_path))


def test_a_late_sidecar_or_a_new_scan_keeps_the_recipe(frames, tmp_path):
    drive(order(frames, tmp_path, fps=18, mode="off"))
    (frames / "titles.srt").write_text("1")
    assert (drive(order(frames, tmp_path))[0] / "data/sidecars/titles.srt").exists()
    add_frames(frames, [4])
    with pytest.raises(OldfilmError, match="--supersede"):
        drive(order(frames, tmp_path))
    package, done = drive(order(frames, tmp_path, supersede=True))
    assert (package.name, done) == ("v3", [])


def test_a_stray_file_changes_nothing_and_a_lost_record_is_made_good(frames, tmp_path):
    package, _ = drive(order(frames, tmp_path, fps=18, mode="off"))
    (package / "data" / ".DS_Store").write_text("x")
    assert drive(order(frames, tmp_path))[0] == package
    (package / "data" / "provenance.json").write_text("{")
    assert oldfilm.status(work=tmp_path / "work")[0].state == "unfinished"
    assert drive(order(frames, tmp_path))[0].name == "v2"


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("notes.txt ", "cannot list"),
        ("a%0Ab.txt", "cannot list"),
        (os.fsdecode(b"caf\xe9.txt"), "cannot list"),
        ("4.png.part", "copy in progress"),
        ("../other.wav", "may be its sound"),
    ],
)
@pytest.mark.parametrize("given", ["", "0.png"])
def test_a_troublesome_neighbour_is_named_before_any_work(name, cause, given, frames, tmp_path):
    add_sound(frames / name, 1)
    with pytest.raises(OldfilmError, match=cause):
        drive(order(frames / given, tmp_path, fps=18))
    assert [(s.reel, s.state, s.store) for s in oldfilm.status(work=tmp_path / "work")] == [
        ("reel", "refused", None)
    ]


def test_a_label_is_not_taken_for_the_film_beside_it(tmp_path):
    folder = add_frames(tmp_path / "can", [0])
    make_scan(folder / "film.mkv", shot(0))
    with pytest.raises(OldfilmError, match=r"film\.mkv"):
        drive(order(folder, tmp_path, fps=18))


def test_nothing_is_written_among_a_sequence_that_one_frame_stands_for(frames):
    with pytest.raises(OldfilmError, match="inside"):
        oldfilm.restore(frames / "0.png", frames / "out")
