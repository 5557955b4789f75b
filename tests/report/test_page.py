"""The page of real, held and simulated reels, read as a file and driven in Chromium."""

import base64
import shlex
import shutil
from dataclasses import replace

import cv2
import numpy as np
import pandas as pd
import pytest

from oldfilm import Recipe, ReelHeld
from oldfilm.cli import main
from oldfilm.codebook import cube_training
from oldfilm.pipeline.intake.rerun import Rerun
from oldfilm.reel.plan import ReelPlan
from oldfilm.report import build
from oldfilm.report import page as layout
from oldfilm.report.build import write_report
from oldfilm.schemas.manifest import Finding, Manifest, Verdict
from oldfilm.schemas.provenance import NOTICE
from oldfilm.stages import Colourise
from oldfilm.stages.protocol import Change
from oldfilm.stages.restore import Restore
from oldfilm.training.fading import fade
from reels import (
    as_cube,
    brighten_a_patch,
    drive,
    make_scan,
    modes_of,
    order,
    save_cube,
    shot,
    two_small_shots,
)

MARKUP = '</script><img src=x onerror=alert(1)> it\'s "$HOME"'


def mend_a_patch(self, frames, device, wanted):
    """Stands in for the network: it brightens a patch of frame 3 of each shot."""
    for number, frame in enumerate(frames):
        change = Change.none(frame)
        if number == 3:
            change.rgb[20:26, 30:36], change.trace[20:26, 30:36] = 0.2, 255
        yield change


def middle_of(page, chosen):
    """The middle, in the frame's pixels, of what is chosen of the viewer below its labels."""
    page.wait_for_timeout(200)
    seen = cv2.imdecode(np.frombuffer(page.locator("#picture").screenshot(), np.uint8), 1)
    seen[:40] = 0
    return np.argwhere(chosen(seen)).mean(0) / seen.shape[:2] * (94, 126)


def held(given):
    with pytest.raises(ReelHeld):
        drive(given)
    [report] = given.work.glob("*/report.html")
    return report


@pytest.fixture(scope="module")
def packaged(scan, tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Restore, "__call__", mend_a_patch)
        package, _ = drive(order(scan, tmp_path_factory.mktemp("page"), picture=(10, 4, 100, 80)))
    return package / "data" / "report.html"


def test_a_package_shows_each_shot_and_names_no_folder(packaged, cards):
    text, shots = packaged.read_text(), cards(packaged)
    assert NOTICE in text and "100 x 80 pixels at left 10, top 4" in text
    assert "--work" not in text and str(packaged.parents[4]) not in text
    worst = [card["views"][0] for card in shots]
    assert [(view["frame"], view["repaired"]) for view in worst] == [(3, 36), (11, 36), (19, 36)]
    assert shots[2]["commands"][-1]["line"] == "oldfilm rerun street --shots 2 --mode off"
    assert "version 1, archived on 20" in text


def test_its_commands_work_as_copied_even_once_the_work_folder_is_gone(
    tmp_path, monkeypatch, cards, capsys
):
    monkeypatch.setattr(Restore, "__call__", brighten_a_patch)
    scan, off = two_small_shots(tmp_path / "copied.mkv"), [{"start": 4, "stop": 8, "mode": "off"}]
    package, _ = drive(order(scan, tmp_path, shots=off, about={"title": MARKUP}))
    report = package / "data/report.html"
    assert "&lt;/script&gt;&lt;img" in report.read_text()
    [repair] = (shlex.split(command["line"])[1:] for command in cards(report)[1]["commands"])
    assert main([*repair, "--dry-run"]) == 0
    assert "treat shot 1 (frames 4-7), mode repair" in capsys.readouterr().out
    shutil.rmtree(tmp_path / "work")
    package, _ = drive(Rerun("copied", shots="1", recipe=Recipe(mode="repair")).request())
    assert package.name == "v2" and modes_of(package, scan) == ["repair", "repair"]


def test_the_largest_repairs_come_first_and_their_spikes_and_checks_lead_to_them(
    simulated, tmp_path, visit
):
    reel, _ = simulated(40, 400)
    table = pd.read_csv(reel.table("restored"))
    table.loc[[207, 202], ["defect_area", "difference"]] = (0.13, 0), (0.12, 0)
    table.to_csv(reel.table("restored"), index=False)
    reel.put(
        Verdict(layer="restored", pixels="", checks={"defect_area": True}, findings=()), "restored"
    )
    write_report(ReelPlan.of(reel), tmp_path / "page.html")
    page = visit(tmp_path / "page.html")
    first, second = page.locator("#gallery button").all_inner_texts()[:2]
    assert "frame 207" in first and "13% repaired" in first and "frame 202" in second
    plot = page.locator("#plots figure:has-text('Changed area') canvas")
    plot.click(position={"x": plot.bounding_box()["width"] * 202.5 / 400 + 2, "y": 50})
    assert page.inner_text("#frame-title").startswith("Frame 202")
    page.set_viewport_size({"width": 380, "height": 800})
    page.click("#checks-restored a")
    assert page.inner_text("#frame-title").startswith("Frame 207")
    assert page.evaluate("document.activeElement.id") == "timeline"
    assert page.evaluate("document.documentElement.scrollWidth") <= 380


def test_the_timeline_and_the_wipe_by_mouse_and_keyboard(packaged, visit):
    page = visit(packaged)
    page.click("#timeline", position={"x": 20, "y": 20})
    assert page.inner_text("#shot-title").startswith("Shot 0")
    for key, number in (("ArrowRight", 1), ("End", 2), ("ArrowRight", 2), ("ArrowLeft", 1)):
        page.keyboard.press(key)
        assert f"--shots {number}" in page.inner_text("#shot-commands")
    page.reload()
    assert page.inner_text("#frame-title").startswith("Frame 11")

    page.click(
        "#picture", position={"x": page.locator("#picture").bounding_box()["width"] / 4, "y": 9}
    )
    page.press("#wiper", "ArrowRight")
    assert page.evaluate("viewer.wipe") == pytest.approx(0.26, abs=0.005)
    page.select_option("#mode", "difference")
    assert middle_of(page, lambda seen: seen.min(-1) > 250) == pytest.approx((27, 43), abs=1.5)
    page.select_option("#mode", "wipe")
    page.check("#show-marks")
    assert middle_of(page, lambda seen: seen[..., 2] - 200.0 > seen[..., 0]) == pytest.approx(
        (27, 43), abs=1
    )
    row = page.inner_text("#checks-restored tr:has-text('defect_area')")
    assert all(part in row for part in ("passed", "at most 0.5", f"{36 / 94 / 126:.3g}"))


def test_a_held_reel_opens_at_the_frame_that_failed(scan, tmp_path, monkeypatch, visit):
    monkeypatch.setattr(Restore, "__call__", mend_a_patch)
    others = [{"start": 0, "stop": 8, "mode": "off"}, {"start": 16, "stop": 24, "mode": "off"}]
    page = visit(held(order(scan, tmp_path, shots=others, limits={"defect_area": 0.001})))
    assert page.inner_text("#frame-title").startswith("Frame 11")
    assert "rerun street --shots 1 --mode off --work" in page.inner_text("header")
    assert "failed" in page.inner_text("#checks-restored tr:has-text('defect_area')")
    page.click("#next")
    assert "--mode off" not in page.inner_text("#shot-commands")


def test_a_reel_held_at_its_scan(tmp_path, visit):
    blank = make_scan(tmp_path / "leader.mkv", [np.zeros((48, 64, 3), np.float32)] * 2)
    page = visit(held(order(blank, tmp_path)))
    assert "held at its scan layer" in page.inner_text("#verdict")
    assert "limits.least_contrast" in page.inner_text("header")
    assert shlex.split(page.inner_text("header code >> nth=0"))[-2:] == [
        "--work",
        str(tmp_path / "work"),
    ]
    assert "Not checked" in page.inner_text("#checks-restored")
    assert page.is_visible("#picture") and not page.is_visible("#wiper")
    assert "shot" not in page.inner_text("dl") + page.inner_text("#shot-title").lower()


def test_a_lost_layer_and_a_reason_that_looks_like_markup(simulated, tmp_path, visit):
    reel, _ = simulated(4, 40)
    finding = Finding(check="missing", reason=MARKUP, shot=2, frames=(21,))
    failed = Verdict(layer="restored", pixels="", checks={"missing": False}, findings=(finding,))
    reel.put(failed, "restored")
    shutil.rmtree(reel.store / "restored")
    reel.table("restored").unlink()
    write_report(ReelPlan.of(reel), tmp_path / "page.html")
    page = visit(tmp_path / "page.html")
    assert MARKUP in page.inner_text("header") and MARKUP in page.inner_text("#shot-problems")
    assert page.inner_text("#frame-title") == "Frame 21" and "restored" in page.inner_text("#lost")
    assert "not measured" in page.inner_text("#checks-restored")


def test_cubes_have_a_colour_map_and_spectra(tmp_path, visit, cards, monkeypatch):
    # Fitting in full is slow, and the cluster method needs little of it.
    monkeypatch.setattr(cube_training, "_STEPS", 50)
    monkeypatch.setattr(cube_training, "_EXAMPLES", 8000)
    good = shot(0, 1, 120, 160)[0].clip(0, 1)
    faded = as_cube(fade(good))
    pair = save_cube(tmp_path / "a.hdr", as_cube(good)), save_cube(tmp_path / "b.hdr", faded)
    assert main(["codebook", "build", str(tmp_path / "book"), "--pair", *map(str, pair)]) == 0
    report = drive(order(pair[1], tmp_path, codebook=tmp_path / "book", method="cluster"))[0]
    report /= "data/report.html"
    spectra = cards(report)[0]["views"][0]["spectra"]
    assert len(spectra) == 3
    for place in spectra:
        y, x = int(120 * place["y"]), int(160 * place["x"])
        near = faded[max(y - 1, 0) : y + 2, max(x - 1, 0) : x + 2]
        assert place["before"][1] == pytest.approx(np.median(near, (0, 1)), abs=1e-4)
    page = visit(report)
    assert page.is_visible("#colour-map") and page.is_visible("#spectra canvas")


def test_colourising_names_its_keys_and_the_grey_shots(simulated, tmp_path, visit):
    keys = [tmp_path / "<i>sky.png", tmp_path / "gone.png"]
    cv2.imwrite(str(keys[0]), np.full((30, 40, 3), 90, np.uint8))
    reel, _ = simulated(7, 7, key_frames=keys, shots=[{"start": 3, "stop": 5, "key_frames": "off"}])
    write_report(ReelPlan.of(reel), tmp_path / "page.html")
    page = visit(tmp_path / "page.html")
    assert Colourise.notice in page.inner_text("header")
    assert page.locator("#unfitted a").all_inner_texts() == ["0", "6"]
    assert page.locator("#keyless a").all_inner_texts() == ["3", "4"]
    assert "<i>sky.png" in page.inner_text("#keys") and page.locator("#keys img").count() == 1
    page.click("#unfitted a >> nth=1")
    assert "no key fitted" in page.inner_text("#treatment")
    page.select_option("#stage", "2")
    page.wait_for_selector("#picture[aria-label$='restored and unfaded']")


def test_a_log_scan_is_shown_through_a_viewing_curve(simulated, tmp_path, cards):
    reel, _ = simulated(1, 1)
    manifest, contrasts = reel.need(Manifest), []
    for transfer in ("unspecified", "printing-density"):
        picture = replace(manifest.info.picture, transfer=transfer)
        info = manifest.info.model_copy(update={"picture": picture})
        reel.put(manifest.model_copy(update={"info": info}))
        write_report(ReelPlan.of(reel), tmp_path / "page.html")
        url = cards(tmp_path / "page.html")[0]["views"][0]["pictures"][0]
        jpeg = np.frombuffer(base64.b64decode(url.split(",")[1]), np.uint8)
        contrasts.append(cv2.imdecode(jpeg, 0).std())
    assert contrasts[1] > 1.2 * contrasts[0]


@pytest.mark.parametrize(("shots", "shown"), [(100, 100), (3000, 120)])
def test_size_and_reading_are_bounded(shots, shown, simulated, tmp_path, monkeypatch, cards):
    """At a fifteenth of the real limits, which gives 100 shots the share that 1,500 have."""
    monkeypatch.setattr(layout, "MOST_BYTES", layout.MOST_BYTES // 15)
    monkeypatch.setattr(build, "MOST_SHOTS", 120)
    monkeypatch.setattr(build, "_LEADING", 1)
    reel, reads = simulated(shots, 9000)
    write_report(ReelPlan.of(reel), report := tmp_path / "page.html")
    assert report.stat().st_size <= layout.MOST_BYTES
    assert sum(len(card["views"][0]["pictures"]) >= 2 for card in cards(report)) == shown
    views = sum(len(card["views"]) for card in cards(report))
    assert len(set(reads)) == views <= shown + 50 and len(reads) <= 5 * views
    assert ("shows only the 120 of 3000 shots" in report.read_text()) == (shown < shots)
