"""Which files go with a reel: links, pipes, and sound whose picture is in doubt."""

import os
import shutil

import pytest

import oldfilm
from media.reels import png_reel
from oldfilm.errors import OldfilmError, ScanError
from oldfilm.media.discovery.listing import list_reel

FRAMES = ["1.png", "2.png", "3.png"]


def touch(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(name)
    return folder / names[0]


def link(path, target):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.symlink_to(target)
    return path


@pytest.mark.parametrize(
    ("scan", "name"),
    [
        ("reel", "reel/notes.txt"),
        ("reel", "reel/audio/mix.wav"),
        ("reel", "reel.wav"),
        ("reel", "audio/reel.wav"),
        ("film.mkv", "film.wav"),
        ("film.mkv", "film_deu.srt"),
    ],
)
def test_a_sidecar_that_leads_out_of_the_reel_is_left_out_and_named(tmp_path, scan, name):
    inbox, private = tmp_path / "in", touch(tmp_path, f"home/{name}")
    touch(inbox, "film.mkv", *(f"reel/{frame}" for frame in FRAMES))
    listing = list_reel(link(inbox / name, private) and inbox / scan)
    assert listing.sidecars == [] and "link" in listing.left_out[inbox / name]


@pytest.mark.parametrize("folder", ["reel/extras", "audio"])
def test_sound_in_a_linked_folder_is_left_out(tmp_path, folder):
    touch(tmp_path / "in/reel", *FRAMES)
    link(tmp_path / "in" / folder, touch(tmp_path, "home/reel.wav").parent)
    listing = list_reel(tmp_path / "in/reel")
    assert (listing.sidecars, [*listing.left_out]) == ([], [tmp_path / "in" / folder / "reel.wav"])


def test_a_frame_that_leads_out_of_the_reel_is_refused(tmp_path):
    touch(tmp_path / "reel", *FRAMES)
    link(tmp_path / "reel/4.png", "3.png")
    assert len(list_reel(tmp_path / "reel").files) == 4
    link(tmp_path / "reel/5.png", touch(tmp_path, "home/photo.png"))
    with pytest.raises(ScanError, match=r"5\.png is a link that leads out"):
        list_reel(tmp_path / "reel")


def test_a_reel_may_be_a_link_as_a_whole_or_file_by_file(tmp_path):
    names = [*(f"R/R_PNG/{frame}" for frame in FRAMES), "R/mix.wav", "R.srt", "v.mkv", "v.wav"]
    touch(tmp_path / "real", *names)
    shutil.copytree(tmp_path / "real", tmp_path / "farm", copy_function=os.symlink)
    for name, target in ("R", "R"), ("R.srt", "R.srt"), ("w.mkv", "v.mkv"), ("w.wav", "v.wav"):
        link(tmp_path / "in" / name, tmp_path / "real" / target)
    for scan, count in ("farm/R", 2), ("farm/v.mkv", 1), ("in/R", 2), ("in/w.mkv", 1):
        listing = list_reel(tmp_path / scan)
        assert (len(listing.sidecars), listing.left_out) == (count, {}), scan


def test_a_direct_command_names_what_it_leaves_out(tmp_path, caplog):
    png_reel(tmp_path / "reel", FRAMES[:1])
    link(tmp_path / "reel/notes.txt", touch(tmp_path, "home/diary.txt"))
    out = oldfilm.degrade(tmp_path / "reel", tmp_path / "out")
    assert [path.name for path in out.iterdir()] == FRAMES[:1] and "notes.txt" in caplog.text


@pytest.mark.parametrize(
    ("ending", "taken"),
    [
        *((e, True) for e in ("", "_mix", ".de", " Track 2", "_5.1_LFE", "_eng_mix_v2", "-A1")),
        *((e, False) for e in ("_1948", "_2", ".1948", "_reel2", "_de_gaulle", " no 2", "_mix_b")),
    ],
)
def test_sound_is_taken_only_if_its_name_adds_no_more_than_a_description(tmp_path, ending, taken):
    sound = touch(tmp_path, f"news{ending}.wav")
    listing = list_reel(touch(tmp_path, "news.mkv"))
    assert (listing.sidecars, [*listing.left_out]) == (([sound], []) if taken else ([], [sound]))


def test_two_sound_files_of_one_name_are_refused_beside_a_video(tmp_path):
    with pytest.raises(ScanError, match=r"2 files named reel\.wav: rename one"):
        list_reel(touch(tmp_path, "reel.mkv", "reel.wav", "audio/reel.wav"))


@pytest.mark.parametrize("name", ["reel/notes.txt", "reel.wav"])
def test_a_pipe_is_refused_without_being_opened(tmp_path, name):
    touch(tmp_path / "reel", *FRAMES)
    os.mkfifo(tmp_path / name)
    with pytest.raises(ScanError, match=f"{name} is not an ordinary file"):
        list_reel(tmp_path / "reel")


def test_a_link_loop_gets_one_sentence_wherever_it_is_given(tmp_path):
    loop = link(tmp_path / "loop", "loop")
    png_reel(tmp_path / "reel", FRAMES[:1])
    for scan, out in (loop, "out"), ("reel", loop), ("reel", loop / "out"):
        with pytest.raises(OldfilmError, match="loop"):
            oldfilm.degrade(tmp_path / scan, tmp_path / out)
    assert len(list_reel(tmp_path / "reel").files) == 1
