"""Stabilising and the picture area, through runs and the direct commands."""

import json
import shlex

import cv2
import numpy as np
import pandas as pd
import pytest
from skimage import data

import oldfilm
from oldfilm import ReelHeld
from oldfilm.cli import main
from oldfilm.cli.parser import make_parser
from oldfilm.imaging import overscan
from oldfilm.imaging.picture import Picture
from oldfilm.imaging.resampling import rigid
from oldfilm.pipeline.intake.rerun import Rerun
from oldfilm.stages import Restore, Stabilise
from oldfilm.stages.protocol import Change
from reels import RGB10, brighten_a_patch, drive, make_scan, order, read

PHOTO = np.float32(data.astronaut()[::2, ::2] / 300)
WEAVE = np.random.default_rng(0).integers(-2, 3, (10, 2)) * 2
YUV = Picture(0, 0, "yuv", 8, "yuv420p", chroma_block=(2, 2))


def woven(path, picture=RGB10, weave=WEAVE):
    return make_scan(path, [PHOTO[40 - y : 200 - y, 30 - x : 222 - x] for x, y in weave], picture)


def unsteadiness(frames):
    return np.abs(np.diff(frames[:, 30:-30, 30:-30, 0].astype(float), axis=0)).mean()


@pytest.mark.parametrize("picture", [RGB10, YUV], ids=["rgb", "yuv"])
def test_a_run_stabilises_first_and_packages_each_transform(picture, tmp_path, monkeypatch):
    monkeypatch.setattr(Restore, "__call__", brighten_a_patch)
    scan = woven(tmp_path / "s.mkv", picture)
    folder = drive(order(scan, tmp_path, stabilise=True))[0] / "data"
    assert unsteadiness(read(folder / "s.mkv")) < 0.05 * unsteadiness(read(scan))
    table = pd.read_csv(folder / "measurements/stabilised.csv")
    assert (table[["x_offset", "y_offset"]] + WEAVE).std().max() < 0.1
    assert table.weave.max() < 0.05 * table.input_weave.max() and read(folder / "s.edges.mkv").any()
    assert all(t in (folder / "report.html").read_text() for t in ("Weave, as", "--no-stabilise"))
    stored = oldfilm.open_reel("s", tmp_path / "work").stabilised.values
    assert (read(oldfilm.stabilise(scan, tmp_path / "direct.mkv")) == stored).all()


def test_a_reel_whose_weave_got_worse_is_held(tmp_path, monkeypatch):
    def shake(self, frames, device, wanted):
        for frame, (x, y) in zip(frames, WEAVE, strict=True):
            yield Change.none(frame)._replace(transform=rigid(x, y, 0, frame.shape[1::-1]))

    monkeypatch.setattr(Stabilise, "__call__", shake)
    with pytest.raises(ReelHeld, match="less steady than the input"):
        drive(order(woven(tmp_path / "s.mkv"), tmp_path, stabilise=True, mode="off"))


def test_a_direct_command_takes_a_recipe_and_runs_only_its_own_stage(tmp_path):
    scan, recipe = woven(tmp_path / "s.mkv"), tmp_path / "r.yaml"
    recipe.write_text(
        "mode: enhance\npicture: [20, 10, 150, 130]\nshots: [{start: 7, stop: 10, stabilise: no}]"
    )
    assert main(["stabilise", str(scan), str(tmp_path / "o.mkv"), "--recipe", str(recipe)]) == 0
    changed = (read(tmp_path / "o.mkv") != read(scan)).any(-1)
    assert changed.sum() == changed[:7, 10:140, 20:170].sum() > 0


@pytest.mark.parametrize("picture", [RGB10, YUV], ids=["rgb", "yuv"])
def test_the_treated_area_follows_the_film_and_stops_at_the_frame(picture, tmp_path, monkeypatch):
    def brighten(self, frames, device, wanted):
        return (Change(0 * f + np.float32(0.02), Change.none(f).trace) for f in frames)

    film = np.column_stack([WEAVE, np.zeros(10)])
    found = overscan.PictureArea(overscan.Rectangle(40, 20, 152, 120), "overscan", film)
    monkeypatch.setattr(overscan, "find_picture", lambda *_: found)
    monkeypatch.setattr(Restore, "__call__", brighten)
    scan = woven(tmp_path / "s.mkv", picture)
    changed = (read(oldfilm.restore(scan, tmp_path / "o.mkv")) != read(scan)).any(-1)
    for frame, (x, y) in zip(changed, WEAVE, strict=True):
        assert cv2.boundingRect(np.uint8(frame)) == (40 + x, 20 + y, 152 - max(x, 0), 120)


def test_an_overscan_whose_picture_is_unclear_is_held_until_it_is_given(
    tmp_path, monkeypatch, capsys
):
    unclear = overscan.PictureArea(overscan.Rectangle(0, 0, 192, 160), "unclear", None)
    monkeypatch.setattr(overscan, "find_picture", lambda *_: unclear)
    monkeypatch.setattr(Restore, "__call__", brighten_a_patch)
    scan = woven(tmp_path / "s.mkv")
    assert main(["restore", str(scan), str(tmp_path / "o.mkv")]) == 1
    assert "--picture" in capsys.readouterr().err and list(tmp_path.iterdir()) == [scan]
    assert oldfilm.inspect(scan)["picture"] is None
    with pytest.raises(ReelHeld, match="picture cannot be found"):
        drive(order(scan, tmp_path))
    [status] = oldfilm.status("s", tmp_path / "work")
    assert status.state == "held" and "data:image/jpeg" in status.report.read_text()
    assert (
        make_parser().parse_args(shlex.split(status.next_steps[1].command)[1:]).picture == "whole"
    )
    package, _ = drive(
        Rerun("s", tmp_path / "work", recipe=oldfilm.Recipe(picture="8, 8, 90, 90")).request()
    )
    assert json.loads((package / "data/provenance.json").read_text())["picture"] == [8, 8, 90, 90]
