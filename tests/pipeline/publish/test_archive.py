import hashlib
import json
import shutil
from fractions import Fraction

import bagit
import cv2
import numpy as np
import pytest
import xarray

import oldfilm
from oldfilm import OldfilmError, ReelHeld, media
from oldfilm.compute.threads import Threads
from oldfilm.imaging.picture import Picture
from oldfilm.pipeline.intake.register import registered
from oldfilm.pipeline.qc.validate import validate
from oldfilm.pipeline.run import publish
from oldfilm.stages import restore
from oldfilm.store.layer import Layer
from reels import drive, make_scan, order, read, run_until, shot, speckled


@pytest.fixture(scope="module")
def archived(scan, tmp_path_factory):
    folder = tmp_path_factory.mktemp("archived")
    assert drive(order(scan, folder)) == (folder / "archive" / "street" / "v1", [0, 1, 2])
    return folder


@pytest.fixture
def folder(archived, tmp_path):
    """A private copy of the archived reel and its store."""
    return shutil.copytree(archived, tmp_path / "copy")


def versions(folder):
    return sorted(path.name for path in (folder / "archive" / "street").iterdir())


def test_the_package_accounts_for_every_pixel(scan, archived):
    package = archived / "archive" / "street" / "v1"
    bagit.Bag(str(package)).validate()
    before, after, mask = (
        read(path)
        for path in (scan, package / "data/street.mkv", package / "data/street.defects.mkv")
    )
    assert (before != after).any() and (before == after)[mask[..., 0] == 0].all()
    record = json.loads((package / "data" / "provenance.json").read_text())
    assert record["source"]["files"][0]["sha256"] == hashlib.sha256(scan.read_bytes()).hexdigest()
    assert [s["start"] for s in record["shots"]] == [0, 8, 16]
    assert "does not replace the scan" in (package / "data" / "report.html").read_text()
    assert not list(package.rglob(".*"))


@pytest.mark.filterwarnings("error")
def test_xarray_opens_the_store(scan, archived):
    store = xarray.open_zarr(archived / "work" / "street" / "reel.zarr")
    assert store.restored.dims == ("frame", "y", "x", "channel")
    assert store.attrs["oldfilm_format_version"] == 1 and store.scan.attrs["bit_depth"] == 10
    assert store.scan.dtype == np.uint16 and (store.scan.values == read(scan)).all()


def test_the_direct_command_gives_the_same_pixels(scan, archived, tmp_path):
    out = oldfilm.restore(scan, tmp_path / "out.mkv")
    assert (read(out) == read(archived / "archive/street/v1/data/street.mkv")).all()
    assert list(tmp_path.iterdir()) == [out]


def test_an_archived_reel_is_left_alone_even_with_new_weights_and_no_store(
    scan, folder, monkeypatch
):
    assert drive(order(scan, folder))[1] == []
    monkeypatch.setattr(restore, "sha256", lambda *_: "newer")
    shutil.rmtree(folder / "work")
    assert drive(order(scan, folder))[1] == [] and versions(folder) == ["v1"]


def test_the_archive_and_not_the_store_says_what_is_archived(scan, folder):
    drive(order(scan, folder))
    shutil.rmtree(folder / "archive")
    assert oldfilm.status("street", folder / "work")[0].state == "unfinished"
    assert drive(order(scan, folder))[1] == [] and versions(folder) == ["v1"]
    (folder / "archive/street/v1/data/street.mp4").unlink()
    assert drive(order(scan, folder))[0].name == "v2"


def test_a_changed_shot_alone_is_redone_as_the_next_version_and_remembered(scan, folder):
    first = (folder / "archive/street/v1/manifest-sha256.txt").read_bytes()
    package, done = drive(order(scan, folder, shots=[{"start": 8, "stop": 16, "mode": "off"}]))
    assert (package.name, done) == ("v2", [1])
    assert (read(package / "data" / "street.mkv")[8:16] == read(scan)[8:16]).all()
    assert drive(order(scan, folder)) == (package, [])
    assert (folder / "archive/street/v1/manifest-sha256.txt").read_bytes() == first


def test_moving_a_cut_and_moving_it_back_leaves_no_stale_frames(scan, folder):
    assert drive(order(scan, folder, shots=[{"start": 10, "stop": 16, "mode": "off"}]))[1] == [1, 2]
    package, done = drive(order(scan, folder, shots=[]))
    original = folder / "archive/street/v1/data/street.mkv"
    assert done == [1] and (read(package / "data" / "street.mkv") == read(original)).all()


def test_a_new_recipe_with_the_same_result_makes_no_version(scan, folder):
    assert drive(order(scan, folder, limits={"change": 0.5}))[1] == []
    assert versions(folder) == ["v1"]
    assert oldfilm.status("street", folder / "work")[0].state == "archived"


def test_a_new_rate_is_a_new_version_without_new_work(scan, folder):
    package, done = drive(order(scan, folder, fps="16"))
    assert done == [] and media.open_scan(package / "data/street.mkv").info.fps == Fraction(16)


@pytest.mark.parametrize("lost", ["work", "archive"])
def test_another_scan_needs_supersede_to_take_the_name(lost, folder):
    other = make_scan(folder / "street.mkv", speckled(shot(9)))
    shutil.rmtree(folder / lost)
    with pytest.raises(OldfilmError, match="--supersede"):
        drive(order(other, folder))
    package, done = drive(order(other, folder, supersede=True))
    assert done == [0] and len(read(package / "data" / "street.mkv")) == 8


def test_pixels_that_change_after_validation_are_not_archived(scan, tmp_path):
    with registered(order(scan, tmp_path)) as reel:
        plan = run_until(reel, "check restored")
        with pytest.raises(ReelHeld, match="has not passed"):
            publish(plan, Threads())
        validate(plan, *plan.steps)
        layer = Layer(reel.store, "restored")
        layer.write(5, layer.read(6))
        with pytest.raises(OldfilmError, match=r"Frame 5 of .* is not what was validated"):
            publish(plan, Threads())
    assert not (tmp_path / "archive").exists()


def test_verify_names_each_changed_missing_and_extra_file(folder):
    package = folder / "archive" / "street" / "v1"
    assert oldfilm.verify(package) == []
    (package / "data" / "street.mkv").write_bytes(b"cut short")
    (package / "data" / "street.mp4").unlink()
    (package / "data" / "extra").touch()
    (package / "notes.txt").touch()
    assert oldfilm.verify(package) == [
        "data/extra is not part of the package",
        "data/street.mkv has changed",
        "data/street.mp4 is missing",
        "notes.txt is not part of the package",
    ]


@pytest.mark.parametrize(
    "picture",
    [
        Picture(73, 43, "grey", 16, "gray16le"),
        Picture(73, 43, "yuv", 8, "yuv420p", chroma_block=(2, 2)),
        Picture(74, 43, "yuv", 10, "yuv422p10le", chroma_block=(1, 2)),
        Picture(73, 43, "rgb", 12, "gbrap12le", alpha=True),
    ],
    ids=lambda picture: picture.pixel_format,
)
def test_every_format_is_restored_as_itself_and_off_is_exact(picture, tmp_path):
    scan = make_scan(tmp_path / "s.mkv", speckled(shot(0, 5, 43, picture.width)), picture)
    repaired, untouched = (
        drive(order(scan, tmp_path, mode=mode))[0] / "data" / "s.mkv" for mode in ("repair", "off")
    )
    assert media.open_scan(repaired).info.picture == media.open_scan(scan).info.picture
    assert 0 < (read(repaired) != read(scan)).mean() < 0.15
    assert (read(untouched) == read(scan)).all()


def test_a_sequence_with_an_awkward_name_makes_a_valid_bag_and_a_safe_page(tmp_path):
    frames = tmp_path / "Cafe\u0301 100% <b>"
    frames.mkdir()
    for number, frame in enumerate(shot(0, 4)):
        cv2.imwrite(str(frames / f"{6 + 2 * number}.png"), np.uint8(frame.clip(0, 1) * 255))
    with pytest.raises(OldfilmError, match="--fps"):
        drive(order(frames, tmp_path))
    package, _ = drive(order(frames, tmp_path, fps=18))
    assert package.parent.name == "Caf\u00e9 100% <b>" and bagit.Bag(str(package)).is_valid()
    assert "<b>" not in (package / "data" / "report.html").read_text()


def test_frames_that_arrive_during_ingest_stop_it(tmp_path):
    frames, picture = tmp_path / "copying", np.uint8(shot(0)[0].clip(0, 1) * 255)
    frames.mkdir()
    cv2.imwrite(str(frames / "1.png"), picture)
    with registered(order(frames, tmp_path, fps=18)) as reel:
        cv2.imwrite(str(frames / "2.png"), picture)
        with pytest.raises(OldfilmError, match="changed while it was read"):
            run_until(reel, "archive")
    assert len(read(drive(order(frames, tmp_path, fps=18))[0] / "data" / "copying.mkv")) == 2


def test_real_film_keeps_its_sound(samples, tmp_path):
    scan = samples / "old_film" / "his_girl_friday.mp4"
    master = drive(order(scan, tmp_path, mode="off"))[0] / "data" / "his_girl_friday.mkv"
    assert media.sound_digests(master) == media.sound_digests(scan) != []
    assert oldfilm.inspect(master) == oldfilm.inspect(scan)
