"""Nights on a bucket that has multipart uploads, Glacier classes and versioning."""

import shutil
import time
from dataclasses import replace

import pytest

import oldfilm
from amazon import Version, amazon
from oldfilm import Recipe
from oldfilm.errors import ColdStorage
from oldfilm.pipeline.intake.inbox import Inbox
from oldfilm.pipeline.publish.retention import retire
from oldfilm.store.files import scratch
from reels import add_frames, drive


@pytest.fixture
def bucket(monkeypatch):
    with amazon(monkeypatch) as found:
        yield found


@pytest.fixture
def inbox(tmp_path):
    add_frames(tmp_path / "inbox" / "reel", range(2))
    recipe = Recipe(fps=4, mode="off")
    return Inbox(tmp_path / "inbox", tmp_path / "archive", tmp_path / "work", 0, recipe)


def states(inbox):
    return [outcome.state for outcome in inbox.survey().outcomes]


def test_a_scan_whose_upload_began_long_ago_still_has_to_settle(bucket, inbox, scan, monkeypatch):
    bucket.add("inbox/street.mkv", Version(scan.read_bytes(), time.time() - 7200, parts=9))
    inbox = replace(inbox, folder="s3://film/inbox", settle=600)
    assert states(inbox) == ["waiting"]
    with monkeypatch.context() as later:  # On another machine, which shares the work folder.
        later.setenv("OLDFILM_SCRATCH", str(inbox.work.with_name("scratch")))
        later.setattr(time, "time", lambda now=time.time: now() + 601)
        assert [request.name for request in inbox.survey().orders] == ["street"]


def test_a_package_in_glacier_stays_archived(bucket, inbox):
    inbox = replace(inbox, archive="s3://film/archive")
    package, _ = drive(*inbox.survey().orders)
    for version in (objects := bucket.current().values()):
        version.storage_class = "DEEP_ARCHIVE"
    assert states(inbox) == [oldfilm.status("reel", inbox.work)[0].state] == ["archived"]
    for reading in (lambda: oldfilm.verify(package), lambda: retire(inbox.reel("reel"), 0)):
        with pytest.raises(ColdStorage, match="reel/v1 is in cold storage"):
            reading()
    assert not inbox.reel("reel").is_cleared and not any(each.restore for each in objects)

    shutil.rmtree(scratch("records"))
    assert states(inbox) == states(inbox) == ["waiting"]
    asked = [each for each in objects if each.restore]
    assert len(asked) == 3
    for restore in ("done", ""):  # The restored copies come, and expire.
        for version in asked:
            version.restore = restore
        assert states(inbox) == ["archived"]


def test_clearing_a_store_frees_its_space_in_a_bucket_with_versioning(bucket, inbox):
    bucket.versioning, inbox = True, replace(inbox, work="s3://film/work")
    drive(*inbox.survey().orders)
    assert any(versions for key, versions in bucket.keys.items() if "reel.zarr" in key)
    assert retire(inbox.reel("reel"), 0)
    assert not any(versions for key, versions in bucket.keys.items() if "reel.zarr" in key)
