"""What a reel remembers, and scans and archives that change between runs."""

import os

import numpy as np
import pytest

import oldfilm
from media.reels import ffmpeg
from oldfilm import OldfilmError, ReelHeld, media
from oldfilm.pipeline.intake.rerun import Rerun
from oldfilm.store.versions import provenance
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


@pytest.mark.parametrize(
    "name",
    [
        "reel/track.ac3",
        *(f"reel.{ending}" for ending in ("ac3", "eac3", "aac", "caf", "au", "dts", "thd", "mlp")),
        *(f"reel.{ending}" for ending in ("mp2", "ogg", "opus", "wma", "wv", "tta", "aifc")),
    ],
)
def test_sound_of_any_common_kind_reaches_the_master(frames, tmp_path, name):
    # Silence first, so that a length guessed from the opening bit rate would be far too long.
    late_noise = "aevalsrc=gt(t\\,2)*(random(0)-0.5)/2:s=48000:d=4:c=stereo"
    kind = ["-f", "truehd"] * name.endswith("thd")
    ffmpeg("-f", "lavfi", "-i", late_noise, "-strict", "-2", *kind, sound := frames.parent / name)
    package, _ = drive(order(frames, tmp_path, fps=1, mode="off"))
    assert (package / "data/sidecars" / sound.name).read_bytes() == sound.read_bytes()
    assert provenance(package).info.sound[0].seconds == pytest.approx(4, abs=0.1)
    for video in "reel.mkv", "reel.mp4":
        raw = ffmpeg("-i", package / "data" / video, "-ac", "1", "-ar", "48000", "-f", "f32le", "-")
        loud = np.flatnonzero(np.abs(np.frombuffer(raw, "f4")) > 0.1) / 48000
        assert loud[[0, -1]] == pytest.approx([2, 4], abs=0.05)


def test_an_ogg_video_is_a_reel_and_not_its_own_sound(tmp_path):
    ffmpeg("-f", "lavfi", "-i", "testsrc=d=0.2[out0];sine=d=0.2[out1]", tmp_path / "reel.ogg")
    assert media.open_scan(media.find_reels(tmp_path).reels["reel"]).sidecars == []


def test_a_package_names_the_files_left_out_and_each_track_that_ends_early(frames, tmp_path):
    add_sound(frames.parent / "reel_dx.wav", 4)
    add_sound(frames.parent / "reel_mx.wav", 2)
    (frames / "papers").mkdir()
    left_out = "reel_1948.wav", "reel.sd2", "REEL_log.xml", "reel/papers/invoice.pdf"
    for name in *left_out, "other.xml", "reel_2.mkv":
        (frames.parent / name).write_text("something")
    (frames.parent / "reel.done").touch()
    (frames.parent / "reel.codebook.png").write_text("what a codebook is built with")
    package, _ = drive(order(frames, tmp_path, fps=1, mode="off"))
    *files, short = provenance(package).info.notes
    assert {note.split()[0] for note in files} == {os.path.split(name)[1] for name in left_out}
    assert short.startswith("In reel_mx.wav there is 2.0 s of sound for 4.0 s of picture")
    for page in "report.html", "premis.xml":
        text = (package / "data" / page).read_text()
        assert short[:40] in text and "reel.sd2" in text


def test_a_scan_can_be_declared_log_and_then_taken_back(frames, tmp_path):
    def coding(package):
        master, copy = (package / "data" / f"reel.{ending}" for ending in ("mkv", "mp4"))
        np.testing.assert_array_equal(read(master), read(frames))
        stored = oldfilm.open_reel("reel", tmp_path / "work").scan.attrs["transfer"]
        assert media.open_scan(master, alone=True).info.picture.transfer == stored
        return stored, next(media.open_scan(copy, alone=True).frames())[..., 0].std()

    tagged, flat = coding(drive(order(frames, tmp_path, fps=18, mode="off"))[0])
    rerun = Rerun("reel", tmp_path / "work", recipe=oldfilm.Recipe(transfer="Log"))
    declared, shown = coding(drive(rerun.request())[0])
    assert (tagged, declared) == ("unspecified", "printing-density") and shown > 1.2 * flat
    assert coding(drive(order(frames, tmp_path, transfer=""))[0]) == (tagged, flat)
    out = oldfilm.stabilise(frames, tmp_path / "out.mkv", fps=18, recipe=rerun.recipe)
    assert media.open_scan(out).info.picture.encoding == "log"
