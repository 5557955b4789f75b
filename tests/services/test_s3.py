"""The pipeline's own steps, with the inbox, the work store and the archive in S3."""

import hashlib
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from threading import Barrier

import pytest
import xarray

import oldfilm
from oldfilm import OldfilmError, ReelHeld, media
from oldfilm.errors import Busy
from oldfilm.pipeline.intake.inbox import Inbox
from oldfilm.pipeline.intake.register import registered
from oldfilm.pipeline.intake.rerun import Rerun
from oldfilm.pipeline.publish.retention import retire
from oldfilm.store import s3_lease
from oldfilm.store.files import copy, discard, scratch, sizes_under
from oldfilm.store.lease import take_lease
from oldfilm.store.s3_cache import S3Cache
from oldfilm.store.versions import ArchiveVersions
from reels import add_frames, add_sound, as_cube, delivered, drive, order, read, save_cube, shot
from servers import finish, start


def upload(folder, bucket):
    for name in sizes_under(folder):
        copy(folder / name, bucket / name)


def test_a_sequence_with_an_awkward_name_its_sound_and_its_checksums(bucket, tmp_path):
    name = "Caf\u00e9 [1] 100% *?#"
    frames = add_frames(tmp_path / "inbox" / name, range(4))
    sound = add_sound(tmp_path / "inbox" / f"{name}.wav", 1)
    sums = (f"{hashlib.md5(f.read_bytes()).hexdigest()}  {f.name}\n" for f in frames.iterdir())
    (frames / "frames.md5").write_text("".join(sums))
    upload(tmp_path / "inbox", bucket / "inbox")
    given = order(bucket / "inbox" / name, bucket, fps=4, mode="off", deliverables="tiff")
    package, _ = drive(given)
    assert (delivered(package, tmp_path) == read(frames)).all()
    assert media.sound_digests(tmp_path / "delivered.mkv") == media.sound_digests(sound)
    assert "md5:" in (package / "data" / "provenance.json").read_text()
    assert [n for n in sizes_under(package.parent) if not n.startswith("v1/")] == []
    assert not sizes_under(scratch("scans"))
    assert (xarray.open_zarr(str(bucket / "work" / name / "reel.zarr")).scan == read(frames)).all()

    (bucket / "inbox" / name / "2.png").write_bytes((frames / "1.png").read_bytes())
    with pytest.raises(OldfilmError, match=r"^s3://film/.*2\.png does not match its md5"):
        drive(given)


def test_cubes(bucket, tmp_path):
    (tmp_path / "inbox").mkdir()
    save_cube(tmp_path / "inbox" / "cube.hdr", as_cube(shot(0, 1)[0]))
    upload(tmp_path / "inbox", bucket / "inbox")
    there, here = (drive(order(f / "inbox" / "cube.hdr", f))[0] for f in (bucket, tmp_path))
    assert len({(p / "data/cubes/cube.png").read_bytes() for p in (there, here)}) == 1


def test_a_hot_folder_its_recipes_a_waiver_and_retention(bucket, tmp_path, monkeypatch):
    add_frames(tmp_path / "inbox" / "film" / "reel", range(4))
    add_sound(tmp_path / "inbox" / "film" / "reel.wav", 4)
    add_frames(tmp_path / "inbox" / "film" / "other", range(2))
    (tmp_path / "inbox" / "film" / "reel.yaml").write_text("fps: 18\nmode: off")
    upload(tmp_path / "inbox", bucket / "inbox")
    inbox = Inbox(bucket / "inbox", bucket / "archive", bucket / "work", marker="done")
    assert [o.state for o in inbox.survey().outcomes] == ["waiting", "waiting"]
    (bucket / "inbox/film/reel.done").write_bytes(b"")
    [given] = (inbox := replace(inbox, settle=0)).survey().orders
    with pytest.raises(ReelHeld, match="sound outlasts"):
        drive(given)
    assert "--waive sound_overrun" in (bucket / "work/film--reel/report.html").read_text("utf-8")
    with monkeypatch.context() as patch:
        patch.setattr(S3Cache, "fetch", lambda _, paths: [pytest.fail(str(p)) for p in paths])
        drive(
            Rerun("film--reel", bucket / "work", waive=["sound_overrun"], reason="exit").request()
        )
        assert [o.earlier for o in inbox.survey().outcomes] == [False, True]
    assert retire(inbox.reel("film--reel"), 0)
    assert all(name.endswith((".json", ".oldfilm-reel")) for name in sizes_under(bucket / "work"))
    assert [s.state for s in oldfilm.status(work=bucket / "work")] == ["waiting", "archived"]


def test_a_recipe_brings_the_files_that_it_names(scan, bucket):
    copy(scan, bucket / "inbox/street.mkv")
    (bucket / "inbox/street.yaml").write_text("codebook: ../books/pink.codebook")
    for content in (b"first", b"other"):
        (bucket / "books/pink.codebook").write_bytes(content)
        [given] = Inbox(bucket / "inbox", bucket / "archive", settle=0).survey().orders
        assert given.beside.codebook.read_bytes() == content


def test_a_package_that_loses_its_declaration_is_never_overwritten(scan, bucket):
    first, _ = drive(order(scan, bucket, mode="off"))
    discard(first / "bagit.txt")
    before = sizes_under(first)
    assert drive(order(scan, bucket))[0].name == "v2" and sizes_under(first) == before


def test_an_upload_that_fails_leaves_no_version(bucket):
    archived_versions = ArchiveVersions(bucket / "reel")
    with pytest.raises(FileNotFoundError), archived_versions.publishing(1) as draft:
        (draft / "file").write_text("it has no bagit.txt to commit with")
    assert archived_versions.versions() == [] and not sizes_under(bucket)


def test_a_missing_scan_an_unusable_name_and_wrong_credentials_get_a_sentence(scan, bucket):
    code, said = finish(start("run", scan, "--archive", bucket, AWS_SECRET_ACCESS_KEY="mistyped"))
    assert (code, said.count("\n")) == (1, 1) and str(bucket) in said and "mistyped" not in said
    with pytest.raises(OldfilmError, match=r"^s3://film/.*absent\.mkv does not exist"):
        drive(order(bucket / "absent.mkv", bucket))
    with pytest.raises(OldfilmError, match="'::'"), registered(order(scan, bucket, name="a::b")):
        pass


def test_of_many_runs_that_want_a_lease_one_gets_it(bucket):
    gate = Barrier(6)

    def contend(_):
        gate.wait()
        with suppress(Busy), take_lease(bucket) as lease:
            gate.wait()
            return lease.holds()
        gate.wait()

    with ThreadPoolExecutor(6) as pool:
        assert sum(map(bool, pool.map(contend, range(6)))) == 1
    assert not sizes_under(bucket)


def test_a_lease_is_renewed_and_one_from_a_dead_machine_lapses(bucket, monkeypatch):
    monkeypatch.setattr(s3_lease, "LAPSE_SECONDS", 4)
    with take_lease(bucket) as lease:
        time.sleep(6)
        assert lease.holds()
    bucket.fs.pipe_file((bucket / "lease.1").path, b"", Metadata={"token": lease.token})
    with pytest.raises(Busy), take_lease(bucket):
        pass
    time.sleep(6)
    with take_lease(bucket) as successor:
        assert successor.holds() and not lease.holds()
