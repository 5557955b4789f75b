"""The review app's server, on loopback. services/test_review.py drives its pages in Chromium."""

import json
import shutil
import subprocess
from fractions import Fraction

import cv2
import httpx
import numpy as np
import pandas as pd
import pytest

from oldfilm import ReelWaiting, media
from oldfilm.pipeline.intake.register import registered
from oldfilm.reel.queue import queue_of
from oldfilm.reel.revision import Stale, revision
from oldfilm.reel.state import record_sighting
from oldfilm.review.decisions import Decision
from oldfilm.review.seeking import VideoReader
from oldfilm.server.password import stored_password
from oldfilm.server.review import serving_review
from oldfilm.stages import Restore
from oldfilm.store.lease import take_lease
from oldfilm.store.reel import Reel
from reels import brighten_a_patch, delivered, drive, order, read, two_small_shots

KEEP = {"start": 1, "stop": 2, "action": "keep", "box": [0, 0, 20, 20]}
REPAIR = {"start": 1, "stop": 2, "action": "repair", "polygon": [[30, 20], [40, 22], [34, 30]]}


class App(httpx.Client):
    def ask(self, what, reel="film", /, **body):
        return self.post(f"/api/{what}", params={"reel": reel}, json=body)

    def frame(self, number, **view):
        """Its facts, and its pictures as RGB."""
        seen = self.ask("state").json()["revision"]
        line, _, rest = self.ask("frame", seen=seen, frame=number, **view).content.partition(b"\n")
        facts, pictures = json.loads(line), {}
        for name, length in facts["parts"].items():
            pictures[name] = cv2.imdecode(np.frombuffer(rest[:length], "u1"), cv2.IMREAD_COLOR_RGB)
            rest = rest[length:]
        return facts, pictures


@pytest.fixture(scope="module", autouse=True)
def stand_in():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Restore, "__call__", brighten_a_patch)
        yield


@pytest.fixture(scope="module")
def app(tmp_path_factory, stand_in):
    """Its reel `film` is archived. The tests take it on, in their order."""
    folder = tmp_path_factory.mktemp("review")
    drive(order(two_small_shots(folder / "film.mkv"), folder))
    with (
        serving_review(folder / "work", folder / "archive", [0]) as address,
        App(base_url=address, auth=tuple(stored_password().split(":")), trust_env=False) as client,
    ):
        client.folder, client.reel = folder, Reel(folder / "work" / "film")
        yield client


def eight_bit(codes):
    return np.rint(codes / 1023 * 255)


def test_it_wants_the_password_its_own_origin_and_a_reel_of_its_own(app):
    assert app.get("/", auth=None).status_code == app.get("/api.js", auth=None).status_code == 200
    for credentials in None, ("oldfilm", "mistyped"):
        assert app.post("/api/reels", auth=credentials).status_code == 401
    for header in {"Origin": "https://other.example"}, {"Host": "other.example"}:
        assert app.post("/api/reels", headers=header).status_code == 403
    for name in "../archive", ".reels", "", "absent":
        assert app.ask("reel", name).status_code == 400
    seen, file = revision(app.reel), str(app.folder / "film.mkv")
    for named in {"mask": file}, {"upload": "../film.mkv"}:
        assert app.ask("frame", seen=seen, frame=1, regions=[KEEP | named]).status_code == 422
    shots = [{"start": 0, "stop": 4, "settings": {"codebook": file}}]
    assert app.ask("decide", seen=seen, by="Ann", shots=shots).status_code == 422
    assert "no frame 8" in app.ask("frame", seen=seen, frame=8).json()["error"]
    assert "give your name" in app.ask("decide", seen=seen, by=" ").json()["error"]


def test_the_morning_page_puts_what_needs_a_person_first(app):
    places = app.folder / "late.mkv", app.folder / "archive"
    record_sighting(Reel(app.folder / "work" / "late"), "waiting", "It is still arriving.", *places)
    record_sighting(Reel(app.folder / "work" / "torn"), "refused", "It has a gap.", *places)
    rows = app.post("/api/reels").json()["reels"]
    assert [(row["name"], row["reason"]) for row in rows] == [
        ("torn", "It has a gap."),
        ("late", "It is still arriving."),
        ("film", ""),
    ]
    assert app.ask("summary").json()["repaired"] == pytest.approx(16 / 48 / 64, 1e-3)
    assert app.ask("reel", "torn").json()["footage"] is None


def test_a_busy_reel_takes_no_decision(app):
    with take_lease(app.reel.folder):
        answer = app.ask("decide", seen=revision(app.reel), by="Ann", regions=[KEEP])
    assert answer.status_code == 409 and "A run is working" in answer.json()["error"]


def test_cuts_the_area_neutral_points_and_a_shots_settings_reach_the_recipe(app):
    point, settings = {"frame": 1, "x": 5, "y": 6}, {"dirt": "gentle", "stabilise": "yes"}
    changes = {"add_cuts": [2], "picture": [2, 2, 60, 40], "neutral_points": [point]}
    shots = [{"start": 4, "stop": 8, "settings": {name: value}} for name, value in settings.items()]
    decision = Decision(seen=revision(app.reel), by="Ann", shots=shots, **changes)
    recipe = decision.request(app.reel).recipe.model_dump(mode="json", exclude_none=True)
    assert {name: recipe[name] for name in changes} == changes
    assert recipe["shots"] == [{"start": 4, "stop": 8, "dirt": "gentle", "stabilise": True}]
    assert (
        "treat shot 2 (frames 4-7), mode repair"
        in app.ask("forecast", **decision.model_dump()).json()
    )


def test_the_preview_is_what_the_run_gives_and_a_stale_decision_is_refused(app):
    seen = revision(app.reel)
    painted = cv2.imdecode(np.frombuffer(app.ask("export", seen=seen, frame=1).content, "u1"), -1)
    painted[40:44, 50:56] = 0
    files = (
        b"1.png\n" + cv2.imencode(".png", each)[1].tobytes() for each in (painted, painted[1:])
    )
    sent, cropped = (app.post("/api/upload?reel=film", content=file).json() for file in files)
    assert cropped["error"].startswith("1.png is 64x47")
    outline = app.ask("repair", seen=seen, frame=1, x=10, y=6, reach=4).json()
    retouched = {"start": 1, "stop": 2, "action": "replace", "upload": sent}
    regions = [retouched, KEEP | {"box": None, "polygon": outline}, REPAIR]
    _, preview = app.frame(1, regions=regions)
    assert (preview["after"][:20] == preview["before"][:20]).all()
    assert not preview["after"][40:44, 50:56].any()

    first, second = (
        Decision(seen=seen, by=by, regions=regions, review=True) for by in ("Ann", "Bo")
    )
    overtaken = second.request(app.reel)
    with pytest.raises(ReelWaiting):
        drive(first.request(app.reel))
    with pytest.raises(Stale), registered(overtaken):
        pass
    assert app.ask("decide", **second.model_dump()).status_code == 409
    assert (app.frame(1)[1]["after"] == preview["after"]).all()
    reel = app.ask("reel").json()
    assert [region["by"] for region in reel["footage"]["regions"]] == ["Ann"] * 3
    assert app.frame(1, withdrawn=[0, 1, 2])[0]["repaired"] == 16

    package, _ = drive(
        Decision(seen=reel["revision"], by="Bo", approve=reel["result"]).request(app.reel)
    )
    assert (eight_bit(delivered(package, app.folder)[1]) == preview["after"]).all()


def test_a_package_plays_without_its_store_and_then_without_its_work_folder(app):
    stored = {number: app.frame(number) for number in (6, 1, 2, 7)}
    shutil.rmtree(app.reel.folder)
    for number, (facts, pictures) in stored.items():
        again = app.frame(number)
        assert again[0] == facts and all((again[1][n] == pictures[n]).all() for n in pictures)
    _, preview = app.frame(2, regions=[KEEP | {"start": 2, "stop": 3}])
    assert (preview["after"] == preview["before"]).all()
    shutil.rmtree(app.folder / "work")
    assert app.ask("reel").json()["canAct"] is False
    assert (app.frame(7)[1]["after"] == stored[7][1]["after"]).all()


@pytest.mark.skipif(not shutil.which("ffmpeg"), reason="ffmpeg is not installed")
@pytest.mark.parametrize("name", ["long.mp4", "long.ts", "long.avi"])
def test_seeking_finds_each_frame_of_a_long_gop(name, tmp_path):
    make = f"ffmpeg -v error -f lavfi -i testsrc=r=24000/1001:s=64x48:d=3 -g 20 -bf 2 {name}"
    subprocess.run(make.split(), cwd=tmp_path, check=True)
    frames, info = read(tmp_path / name), media.open_scan(tmp_path / name).info
    seek = VideoReader(tmp_path / name, info.picture, info.fps or Fraction(24))
    for number in [45, 46, 44, 0, len(frames) - 1, *np.random.default_rng(0).integers(70, size=12)]:
        assert (seek(int(number)) == frames[number]).all(), number


def test_the_queue_has_each_kinds_worst_frames_and_no_two_of_one_mark():
    table = pd.DataFrame(
        0.0, range(100), ["defect_area", "suspected_area", "suspected_x", "suspected_y"]
    )
    table.loc[[10, 11, 14, 50], "defect_area"] = 0.02, 0.13, 0.01, 0.05
    table.loc[70] = 0, 0.004, 0.25, 0.5
    assert [tuple(each) for each in queue_of([], table, [0, 14])] == [
        (11, "largest", "13% of the frame was repaired", None),
        (50, "largest", "5% of the frame was repaired", None),
        (14, "largest", "1% of the frame was repaired", None),
        (70, "left", "likely damage left on 0.4% of the frame", (0.25, 0.5)),
    ]
