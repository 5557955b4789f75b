"""first_release.tar.gz has a scan, its store and its package, as the first release wrote them."""

import json
import shutil
import tarfile
from pathlib import Path

import pytest
import xarray

import oldfilm
from oldfilm.pipeline.intake.inbox import Inbox
from reels import drive, order, read


@pytest.fixture
def folder(tmp_path):
    with tarfile.open(Path(__file__).with_name("first_release.tar.gz")) as packed:
        packed.extractall(tmp_path, filter="data")
    manifest = tmp_path / "work/old/manifest.json"
    places = {"scan": str(tmp_path / "inbox/old.mkv"), "destination": str(tmp_path / "archive")}
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | places))
    return tmp_path


def test_its_package_is_intact_and_its_reel_stays_archived(folder):
    package = folder / "archive/old/v1"
    assert oldfilm.verify(package) == []
    assert oldfilm.status("old", folder / "work")[0].package == package
    assert drive(order(folder / "inbox/old.mkv", folder)) == (package, [])
    shutil.rmtree(folder / "work")
    inbox = Inbox(folder / "inbox", folder / "archive", folder / "work", 0, oldfilm.Recipe(fps=9))
    assert [drive(given) for given in inbox.survey().orders] == [(package, [])]


def test_its_store_opens_and_is_carried_on(folder):
    scan, store = folder / "inbox/old.mkv", xarray.open_zarr(folder / "work/old/reel.zarr")
    assert (store.restored.values == read(folder / "archive/old/v1/data/old.mkv")).all()
    ingested = (folder / "work/old/receipts/scan/0-4.receipt.json").read_bytes()
    package, _ = drive(order(scan, folder, fps=16))
    assert package.name == "v2" and oldfilm.verify(package) == []
    assert (folder / "work/old/receipts/scan/0-4.receipt.json").read_bytes() == ingested
