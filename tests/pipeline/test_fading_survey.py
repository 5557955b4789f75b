"""Unfading with no reference, through files and runs."""

import json

import numpy as np
import pytest

import oldfilm
from codebook.films import NM, cube, error, photo
from oldfilm import OldfilmError, Recipe, ReelHeld
from oldfilm.cli import main
from oldfilm.media.envi.cube import open_cube
from oldfilm.schemas.forms import RecipeForm, as_form, filled_in
from oldfilm.stages.settings import Point
from oldfilm.training.fading import Fading, fade
from reels import drive, make_scan, order, read, save_cube

GOOD = [photo(name)[::2, ::2] for name in ("astronaut", "coffee") for _ in range(4)]
SLIGHT = Fading((0.4, 0.1, 0.2), (0.02, 0.04, 0.12), unevenness=0)


@pytest.fixture
def scan(tmp_path):
    return make_scan(tmp_path / "scan.mkv", [fade(each, Fading(unevenness=0)) for each in GOOD])


def test_a_run_packages_luts_and_a_point_redoes_only_its_shot(scan, tmp_path):
    package, _ = drive(order(scan, tmp_path, mode="off", codebook="Auto"))
    master = read(package / "data" / "scan.mkv")
    assert error(master / 1023, np.array(GOOD)) < error(read(scan) / 1023, np.array(GOOD)) / 2
    assert (master[:4] == master[0]).all()
    luts = sorted((package / "data" / "luts").iterdir())
    assert [lut.name for lut in luts] == ["000000-000003.cube", "000004-000007.cube"]
    assert (
        "estimate" in json.loads((package / "data/provenance.json").read_text())["interpretation"]
    )
    assert main(["unfade", str(scan), str(tmp_path / "direct.mkv")]) == 0
    np.testing.assert_array_equal(read(tmp_path / "direct.mkv"), master)
    package, done = drive(order(scan, tmp_path, neutral_points=[{"frame": 5, "x": 60, "y": 30}]))
    assert (package.name, done) == ("v2", [1])


def test_doubt_holds_a_run_and_the_direct_command_warns_of_it(scan, tmp_path, caplog):
    limits = {"colour_doubt": 1}
    with pytest.raises(ReelHeld, match="cannot be judged"):
        drive(order(scan, tmp_path, mode="off", codebook="auto", limits=limits))
    assert oldfilm.unfade(scan, tmp_path / "out.mkv", limits=limits).exists()
    assert "frames 4-7 cannot be judged" in caplog.text


def test_one_take_with_slight_signs_of_fading_is_left_and_held_until_a_point_is_named(tmp_path):
    take = make_scan(tmp_path / "take.mkv", [fade(GOOD[4], SLIGHT)] * 3)
    with pytest.raises(ReelHeld, match="may have faded"):
        drive(order(take, tmp_path, mode="off", codebook="auto"))
    np.testing.assert_array_equal(read(oldfilm.unfade(take, tmp_path / "out.mkv")), read(take))
    package, _ = drive(order(take, tmp_path, neutral_points=["0,60,30"]))
    assert (read(package / "data/take.mkv") != read(take)).mean() > 0.9


@pytest.mark.parametrize(
    ("point", "words"),
    [("0,128,5", "outside the 128x96"), ("8,1,1", "last frame is 7"), ("3,-1,2", "whole numbers")],
)
def test_a_point_that_is_not_on_the_reel_is_refused(scan, tmp_path, point, words):
    with pytest.raises(OldfilmError, match=words):
        oldfilm.unfade(scan, tmp_path / "out.mkv", black_points=[point])


def test_points_are_read_as_typed_and_pass_through_the_form():
    recipe = Recipe(codebook="auto", neutral_points=["3, 20, 10", {"Frame": 1, "x": 2, "y": "5"}])
    assert recipe.neutral_points == (Point(1, 2, 5), Point(3, 20, 10))
    assert Recipe(**filled_in(RecipeForm(**as_form(recipe)))) == recipe
    assert Recipe(neutral_points="off").over(recipe).neutral_points == ()


def test_cubes_come_out_the_same_from_a_run_and_from_the_command(tmp_path):
    for number in 0, 1:
        save_cube(tmp_path / "roll" / f"f{number}.hdr", cube(GOOD[4 * number], 1), NM)
    package, _ = drive(order(tmp_path / "roll", tmp_path, codebook="auto"))
    direct = oldfilm.unfade(tmp_path / "roll", tmp_path / "out")
    ours, theirs = (open_cube(f / "f0.hdr")[:] for f in (direct, package / "data" / "cubes"))
    np.testing.assert_allclose(ours, theirs, atol=1e-4)
    assert np.abs(ours - cube(GOOD[0], 1)).mean() > 0.01
    assert len(list((package / "data" / "luts").iterdir())) == 2
