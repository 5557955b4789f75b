"""What earlier releases stored. Each archive is named after the commit that wrote it.

58ba69c has one archived reel. ab923f9 has a codebook, a reel that was unfaded, waived, approved and
archived, one that waits for review, and one that is held.
"""

import re
import shutil
import tarfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import xarray

import oldfilm
from oldfilm.codebook import Codebook, Unfader
from oldfilm.pipeline.intake.rerun import Rerun, approving
from oldfilm.pipeline.pending import jobs
from oldfilm.pipeline.publish.retention import retire
from oldfilm.reel.plan import ReelPlan
from oldfilm.store.reel import Reel
from oldfilm.store.versions import provenance
from reels import Stopped, drive, order, read

ARCHIVED = {"58ba69c": "old", "ab923f9": "street"}


def unpacked(release, folder):
    with tarfile.open(Path(__file__).with_name(f"{release}.tar.gz")) as packed:
        packed.extractall(folder, filter="data")
    for record in folder.glob("work/*/*.json"):
        moved = re.sub(r'"(/srv/film)?/(inbox|archive|pink)', rf'"{folder}/\2', record.read_text())
        record.write_text(moved)
    return folder / "inbox" / f"{ARCHIVED[release]}.mkv"


def states(folder):
    return {reel.reel: reel.state for reel in oldfilm.status(work=folder / "work")}


@pytest.mark.parametrize("release", ARCHIVED)
def test_a_package_is_intact_and_its_reel_stays_archived(release, tmp_path):
    scan = unpacked(release, tmp_path)
    package = tmp_path / "archive" / scan.stem / "v1"
    assert oldfilm.verify(package) == []
    assert oldfilm.status(scan.stem, tmp_path / "work")[0].package == package
    assert drive(order(scan, tmp_path)) == (package, [])
    shutil.rmtree(tmp_path / "work")
    nightly = {"default": oldfilm.Recipe(fps=9), "beside": oldfilm.Recipe()}
    assert drive(replace(order(scan, tmp_path), **nightly)) == (package, [])


@pytest.mark.parametrize("release", ARCHIVED)
def test_a_store_opens_whole_and_is_carried_on(release, tmp_path):
    scan = unpacked(release, tmp_path)
    work, master = (
        tmp_path / "work" / scan.stem,
        tmp_path / f"archive/{scan.stem}/v1/data/{scan.name}",
    )
    opened, plain = oldfilm.open_reel(scan.stem, work.parent), xarray.open_zarr(work / "reel.zarr")
    assert set(opened) == set(plain) and all(
        (opened[n].values == plain[n].values).all() for n in plain
    )
    assert (opened[opened.result].values == read(master)).all()
    ingested = [file.read_bytes() for file in work.glob("receipts/scan/*")]
    request = order(scan, tmp_path, fps=16, limits={"defect_area": 1})
    package, _ = drive(replace(request, review=False))
    assert package.name == "v2" and oldfilm.verify(package) == []
    assert [file.read_bytes() for file in work.glob("receipts/scan/*")] == ingested


def test_receipts_are_good_for_as_long_as_their_stage_is_the_same(tmp_path):
    unpacked("ab923f9", tmp_path)
    plan = ReelPlan.of(reel := Reel(tmp_path / "work/street"))
    planned = [job for step in plan.steps for job in jobs(plan, step)]
    receipts = [receipt for step in plan.steps for receipt in reel.receipts(step.layer)]
    same = [
        r.treatment == (j.stage.identity() if j.stage else {})
        for j, r in zip(planned, receipts, strict=True)
    ]
    assert [job.is_done() for job in planned] == same and set(same) == {True, False}


def test_a_codebook_opens_and_gives_the_same_pixels(tmp_path):
    scan = unpacked("ab923f9", tmp_path)
    Unfader(Codebook.load(tmp_path / "pink.codebook"), "fit")
    stored = oldfilm.open_reel("street", tmp_path / "work").unfaded.values
    drive(Rerun(scan.stem, tmp_path / "work", "1", review=False).request())
    again = oldfilm.open_reel("street", tmp_path / "work").unfaded.values
    assert np.abs(again[3:].astype(int) - stored[3:]).max() <= 1


def test_a_reel_that_waited_or_was_held_still_is(tmp_path):
    unpacked("ab923f9", tmp_path)
    assert states(tmp_path) == {"blank": "held", "street": "archived", "waits": "waiting"}
    package, done = drive(approving("waits", tmp_path / "work", "restorer", ""))
    assert done == [] and provenance(package).approval.by == "restorer"


@pytest.mark.parametrize("killed", [False, True])
def test_a_redo_of_an_archived_reel_lasts_until_it_is_published(killed, tmp_path):
    unpacked("58ba69c", tmp_path)
    work = tmp_path / "work"
    with pytest.raises(Stopped if killed else oldfilm.ReelWaiting):
        drive(
            Rerun("old", work, "all", review=not killed).request(), "open scan" if killed else None
        )
    assert states(tmp_path) == {"old": "unfinished" if killed else "waiting"}
    assert not retire(Reel(work / "old"), 0)
    resumed = (
        order(tmp_path / "inbox/old.mkv", tmp_path) if killed else approving("old", work, "a", "")
    )
    assert drive(resumed)[0].name == "v2" and states(tmp_path) == {"old": "archived"}
