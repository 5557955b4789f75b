"""What a package records of its recipe, and what is recalled from it."""

import json
import shutil
from dataclasses import replace

import pytest

import oldfilm
from oldfilm import Recipe
from oldfilm.pipeline.intake.rerun import Rerun
from oldfilm.reel.packaged import recorded_inputs
from oldfilm.rtn import SHIPPED_WEIGHTS
from oldfilm.store.versions import provenance
from reels import drive, modes_of, order


def test_a_package_names_no_folder_and_carries_what_it_needs(scan, tmp_path):
    (home := tmp_path / "home").mkdir()
    beside = Recipe(
        weights=shutil.copy(SHIPPED_WEIGHTS, home / "own.safetensors"), matcher=str(home)
    )
    nightly = replace(order(scan, tmp_path), beside=beside)
    package, _ = drive(nightly)
    for name in "provenance.json", "premis.xml", "report.html":
        assert str(tmp_path) not in (package / "data" / name).read_text()
    [carried] = provenance(package).files
    assert carried.endswith(".own.safetensors") and provenance(package).recipe["weights"] == carried
    assert (package / "data" / carried).read_bytes() == SHIPPED_WEIGHTS.read_bytes()

    shutil.rmtree(tmp_path / "work")
    assert drive(nightly) == (package, [])
    shutil.rmtree(home)
    second, _ = drive(Rerun("reel", tmp_path / "work", "1", Recipe(mode="enhance")).request())
    assert modes_of(second, scan) == ["repair", "enhance"] and [*provenance(second).files] == [
        carried
    ]


def test_provenance_is_read_whatever_becomes_of_a_setting(scan, tmp_path, caplog):
    package, _ = drive(order(scan, tmp_path, mode="off", fps=16))
    record = json.loads((file := package / "data/provenance.json").read_text())
    record["recipe"] |= {"withdrawn": 1, "method": "renamed"}
    del record["recipe"]["limits"]
    file.write_text(json.dumps(record))
    assert recorded_inputs(package, provenance(package), scan).recipe == Recipe(mode="off", fps=16)
    assert "`withdrawn`" in caplog.text and "`method`" in caplog.text


@pytest.mark.parametrize("seen_again", [False, True])
def test_a_rerun_works_from_the_package_when_the_reels_folder_is_gone(seen_again, scan, tmp_path):
    package, _ = drive(order(scan, tmp_path))
    shutil.rmtree(tmp_path / "work/reel")
    if seen_again:
        drive(order(scan, tmp_path))
    [status] = oldfilm.status(work=tmp_path / "work")
    assert (status.package, len(status.shots)) == (package, 2)
    joined = Recipe(remove_cuts=[4], mode="enhance")
    second, done = drive(Rerun("reel", tmp_path / "work", recipe=joined).request())
    assert (second.name, done) == ("v2", [0])
