"""Everything in an inbox is accounted for, and no one item can stop, hang or swell the night."""

import json
import os
import random
import shutil
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import pytest

import oldfilm
from oldfilm import OldfilmError, Recipe
from oldfilm.media.discovery import listing
from oldfilm.media.discovery.listing import list_reel
from oldfilm.pipeline.intake.inbox import Inbox
from oldfilm.pipeline.publish.retention import retire
from oldfilm.schemas.night import Night
from oldfilm.store.versions import provenance
from reels import add_frames, add_sound, drive, make_scan, shot

OFF = Recipe(fps=4, mode="off")
KINDS = "dpx", "dpx", "png", "mkv", "mov", "wav", "wav", "srt", "jpg", "vob", "txt"


def inbox_in(folder):
    (folder / "in").mkdir()
    return Inbox(folder / "in", folder / "archive", folder / "work", 0, OFF)


@pytest.fixture
def inbox(tmp_path):
    return inbox_in(tmp_path)


def touch(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()


def video(path, seed=0):
    return make_scan(path, shot(seed, 2, 32, 48))


def night(inbox):
    """Each reel's package, or why it has none."""
    found = inbox.survey()
    ends = {outcome.reel: outcome.detail for outcome in found.outcomes}
    for request in found.orders:
        try:
            ends[request.name] = str(drive(request)[0])
        except OldfilmError as error:
            ends[request.name] = str(error)
    return {name: end.removeprefix(f"{inbox.archive}/") for name, end in ends.items()}


def taken(inbox):
    return [request.name for request in inbox.survey().orders]


def strays(inbox):
    return {os.path.relpath(p, inbox.folder): why for p, why in inbox.survey().reasons.items()}


def test_what_is_not_read_is_listed_briefly(inbox):
    loose = ["cuts.edl", "cube.hdr", "reel/docs/log.pdf", "lost.md5"]
    touch(inbox.folder, *loose, "reel/1.png", "reel/2.png", "reel.yaml", "reel.md5", "reel.done")
    touch(inbox.folder, *(f"{kind}/{n:03}.{kind}" for kind in ("bmp", "tga") for n in range(500)))
    touch(inbox.folder, "books/pink.codebook")
    (inbox.folder / "reel.yaml").write_text("codebook: books/pink.codebook")
    listed = strays(replace(inbox, marker="done"))
    assert set(listed) == {*loose, "bmp/000.bmp", "tga/000.tga"}
    assert listed["tga/000.tga"].startswith("(and 499 more like it) is TGA, which is not read")


@pytest.mark.parametrize("seed", range(40))
def test_every_file_of_a_random_inbox_is_in_a_reel_or_listed(inbox, seed):
    rng, files = random.Random(seed), set()
    for _ in range(12):
        folder = Path(*rng.choices(["a", "a_dpx", "b", "audio"], k=rng.randrange(3)))
        stem = rng.choice(["a", "b", "a_mix", "a_1948"])
        if (kind := rng.choice(KINDS)) == "dpx":
            files |= {folder / f"{stem}_{n}.dpx" for n in range(rng.randint(1, 3))}
        else:
            files.add(folder / f"{stem}.{kind}")
    touch(inbox.folder, *files)
    found = inbox.survey()
    assert not found.outcomes and len({r.name for r in found.orders}) == len(found.orders)
    pictures, sidecars, refused = [], set(), []
    for scan in (Path(request.scan) for request in found.orders):
        try:
            reel = list_reel(scan)
        except OldfilmError:
            refused.append(scan)
        else:
            pictures += reel.files
            sidecars.update(reel.sidecars)
    listed = set(map(Path, found.strays))
    assert len(pictures) == len(set(pictures)) and not listed & {*pictures, *sidecars}
    for file in {inbox.folder / name for name in files} - {*pictures, *sidecars, *listed}:
        assert any(file.is_relative_to(scan) or file.stem[0] == scan.name[0] for scan in refused)


def test_a_private_file_is_not_published_through_a_link(inbox, tmp_path, caplog):
    (tmp_path / "diary.txt").write_text("private")
    (add_frames(inbox.folder / "reel", range(2)) / "notes.txt").symlink_to(tmp_path / "diary.txt")
    assert night(inbox) == {"reel": "reel/v1"} and "notes.txt is reached by a link" in caplog.text
    assert not list(inbox.archive.rglob("notes.txt"))
    assert "link" in strays(inbox)["reel/notes.txt"]


def test_links_to_the_archive_and_the_work_folder_are_not_followed(inbox, tmp_path):
    touch(tmp_path, "archive/old/v1/data/old.mkv", "work/old/old.mkv", "scans/new.mkv")
    links = {"a": "archive", "w": "work/old", "old.mkv": "archive/old/v1/data/old.mkv", "up": "."}
    for name, target in (links | {"scans": "scans"}).items():
        (inbox.folder / name).symlink_to(tmp_path / target)
    assert taken(inbox) == ["scans--new"] and set(strays(inbox)) == set(links)


@pytest.mark.parametrize("within", ["in", "elsewhere"])
def test_each_real_file_is_taken_once(inbox, tmp_path, within):
    for name in "abc":
        touch(tmp_path / within, f"{name}/{name}.mkv")
        for other in "abc":
            (tmp_path / within / name / f"to_{other}").symlink_to(f"../{other}")
        if within != "in":
            (inbox.folder / name).symlink_to(tmp_path / within / name)
    (inbox.folder / "0.mkv").symlink_to(tmp_path / within / "c/c.mkv")
    (inbox.folder / "loop").symlink_to("loop")
    scans = [os.path.realpath(request.scan) for request in inbox.survey().orders]
    assert sorted(scans) == [str(tmp_path / within / n / f"{n}.mkv") for n in "abc"]
    assert "loop" in strays(inbox)


@pytest.mark.parametrize("store", ["kept", "deleted"])
def test_a_video_keeps_its_name_and_recipe_when_another_joins_or_leaves(inbox, store):
    def night_after_clearing():
        if store == "deleted":
            shutil.rmtree(inbox.work)
        return night(inbox)

    video(inbox.folder / "reel.mov")
    (inbox.folder / "reel.yaml").write_text("fps: 8")
    assert night(inbox) == {"reel": "reel/v1"}
    video(inbox.folder / "reel.mkv", 1)
    add_frames(inbox.folder / "reel", range(2))
    names = {"reel": "reel/v1", "reel.mkv": "reel.mkv/v1", "reel.png": "reel.png/v1"}
    assert night_after_clearing() == names and not strays(inbox)
    (inbox.folder / "reel.mov").unlink()
    shutil.rmtree(inbox.folder / "reel")
    assert night_after_clearing() == {"reel.mkv": "reel.mkv/v1"}


@pytest.mark.parametrize("store", ["kept", "deleted"])
def test_a_sequence_keeps_its_name_and_sound_when_another_joins_or_leaves(inbox, store):
    def night_after_clearing():
        if store == "deleted":
            shutil.rmtree(inbox.work)
        return night(inbox)

    add_sound(add_frames(inbox.folder / "film/r2", [1, 2]).with_name("mix.wav"), 1)
    assert night(inbox) == {"film": "film/v1"}
    add_frames(inbox.folder / "film/r1", [3, 4])
    assert night_after_clearing() == {"film": "film/v1", "film--r1": "film--r1/v1"}
    assert not strays(inbox) and not taken(inbox)
    shutil.rmtree(inbox.folder / "film/r2")
    (inbox.folder / "film/mix.wav").rename(inbox.folder / "film/notes.txt")
    assert night_after_clearing() == {"film--r1": "film--r1/v1"}
    assert list(strays(inbox)) == ["film/notes.txt"]


def test_a_linked_reel_keeps_its_name_when_a_second_link_comes(inbox, tmp_path):
    (inbox.folder / "z").symlink_to(add_frames(tmp_path / "real", range(2)))
    assert night(inbox) == {"z": "z/v1"}
    (inbox.folder / "a").symlink_to(tmp_path / "real")
    assert night(inbox) == {"z": "z/v1"}


def test_reels_whose_paths_give_one_name_are_told_apart(inbox):
    touch(inbox.folder, "a/b--c.mkv", "a--b/c.mkv", "a/b/c.mkv")
    [outcome] = inbox.survey().outcomes
    assert taken(inbox) == ["a--b--c", "a--b--c.mkv"] and "share its name" in outcome.detail


def test_sound_waits_for_its_own_picture(inbox):
    video(inbox.folder / "news.mkv")
    add_sound(inbox.folder / "news_1948.wav", 1)
    assert night(inbox) == {"news": "news/v1"} and "has not come" in strays(inbox)["news_1948.wav"]
    video(inbox.folder / "news_1948.mkv", 1)
    assert night(inbox) == {"news": "news/v1", "news_1948": "news_1948/v1"}
    sounds = [provenance(package).source.sidecars for package in sorted(inbox.archive.glob("*/v1"))]
    assert [len(each) for each in sounds] == [0, 1]


def test_a_reel_that_was_archived_with_files_now_left_out_stays_archived(inbox, tmp_path):
    reel = add_frames(inbox.folder / "reel", range(3))
    files = reel / "1.png", reel / "notes.txt", add_sound(inbox.folder / "reel_take.wav", 1)
    files[1].write_text("notes")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(listing, "companions", lambda *_: {files[2]: True})
        assert night(inbox) == {"reel": "reel/v1"}
    for file in files[:2]:
        file.symlink_to(file.rename(tmp_path / file.name))
    assert night(inbox) == {"reel": "reel/v1"} and not taken(inbox) and not strays(inbox)
    assert retire(inbox.reel("reel"), 0)
    shutil.rmtree(inbox.work)
    assert night(inbox) == {"reel": "reel/v1"}


@pytest.mark.parametrize("name", ["bad/notes.txt", "bad/3.png", "bad.yaml", "bad.md5", "bad.wav"])
def test_a_pipe_fails_its_reel_alone(inbox, name):
    add_frames(inbox.folder / "bad", range(3))
    touch(inbox.folder, "good/1.png", "good/2.png")
    os.mkfifo(inbox.folder / name)
    os.mkfifo(inbox.folder / "pipe")
    assert "good" in taken(inbox) and "pipe" in strays(inbox)
    assert f"{name} is not an ordinary file" in night(inbox)["bad"]


def test_a_folder_that_cannot_be_read_fails_alone():
    with tempfile.TemporaryDirectory() as folder:
        inbox = replace(inbox_in(Path(folder)), marker="done")
        touch(inbox.folder, "intro/1.png", "intro/2.png", "intro.done", "lost+found/x")
        inbox.survey()  # All is imported before root's rights are given up.
        for place in Path(folder), *Path(folder).glob("work/**/"):
            place.chmod(0o777)
        (inbox.folder / "lost+found").chmod(0)
        os.seteuid(os.getuid() or 65534)
        try:
            found = inbox.survey()
            assert len(list_reel(Path(found.orders[0].scan)).files) == 2
        finally:
            os.seteuid(os.getuid())
    [outcome] = found.outcomes
    assert outcome.state == "failed" and "lost+found cannot be read" in outcome.detail


@pytest.mark.parametrize("record", ["manifest.json", "source.json"])
def test_a_damaged_record_fails_its_reel_alone(inbox, record):
    touch(inbox.folder, "reel.mkv", "other.mkv")
    touch(inbox.work, f"reel/{record}")
    [outcome] = inbox.survey().outcomes
    assert taken(inbox) == ["other"] and f"{record} is damaged" in outcome.detail


@pytest.mark.parametrize("step", ["stamp", "checksum_lists", "_last_change", "_first_unlisted"])
def test_any_error_about_one_reel_fails_it_alone(inbox, monkeypatch, step):
    from oldfilm.pipeline.intake import inbox as module

    def failing(*arguments):
        if "bad.mkv" in str(arguments):
            raise RuntimeError("unforeseen")
        return working(*arguments)

    touch(inbox.folder, "bad.mkv", "good.mkv")
    (inbox.folder / "good.md5").write_text("0" * 32)
    working = getattr(module, step)
    monkeypatch.setattr(module, step, failing)
    found = replace(inbox, require_checksums=True).survey()
    assert [request.name for request in found.orders] == ["good"]
    assert [(o.reel, o.state) for o in found.outcomes] == [("bad", "failed")]


def test_names_that_are_not_utf8_are_spelt_out(inbox):
    touch(inbox.folder, *map(os.fsdecode, (b"caf\xe9.mkv", b"th\xe9.wav")), "good.mkv")
    found = inbox.survey()
    told = json.loads(Night(reels=found.outcomes, reasons=found.reasons).model_dump_json())
    assert told["reels"][0]["reel"] == r"caf\xe9" and "rename it" in told["reels"][0]["detail"]
    assert told["strays"] == [rf"{inbox.folder}/th\xe9.wav"] and taken(inbox) == ["good"]


def test_a_refusal_that_names_such_a_file_can_be_recorded(inbox):
    touch(inbox.folder, "reel/1.png", "reel/2.png")
    os.mkfifo(inbox.folder / os.fsdecode(b"reel/caf\xe9"))
    assert r"caf\xe9 is not an ordinary file" in night(inbox)["reel"]
    assert oldfilm.status("reel", inbox.work)[0].state == "refused"


def test_a_video_keeps_its_name_from_the_night_that_it_is_first_seen(inbox):
    touch(inbox.folder, "reel.mov")
    assert [outcome.reel for outcome in replace(inbox, settle=600).survey().outcomes] == ["reel"]
    touch(inbox.folder, "reel.mkv")
    assert taken(inbox) == ["reel", "reel.mkv"]


def test_folders_nested_past_the_limit_are_listed(inbox):
    touch(inbox.folder, "d/" * 40 + "reel.mkv")
    [(place, reason)] = strays(inbox).items()
    assert place == "d/" * 32 + "d" and "32 folders deep" in reason


@pytest.mark.parametrize("shared", [False, True])
@pytest.mark.parametrize("layout", ["r{}.mkv", "r{}/{}.dpx", "in{}/{}.dpx", "r{}_{}.dpx"])
def test_the_work_of_requiring_checksums_grows_with_the_reels(tmp_path, layout, shared):
    def calls(count):
        (tmp_path / str(count)).mkdir()
        inbox, made = replace(inbox_in(tmp_path / str(count)), require_checksums=True), [0]
        for reel in range(count):
            names = {layout.format(reel, frame) for frame in (1, 2)}
            touch(inbox.folder, *names)
            with (inbox.folder / ("MD5SUMS" if shared else f"list{reel}.md5")).open("a") as sums:
                sums.writelines(f"{'0' * 32}  {name}\n" for name in names)

        def count_call(*_):
            made[0] += 1

        sys.setprofile(count_call)
        try:
            assert len(inbox.survey().orders) == count
        finally:
            sys.setprofile(None)
        return made[0]

    calls(2)
    assert calls(48) < 4.3 * calls(12)
