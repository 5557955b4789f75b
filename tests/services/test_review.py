"""The review app in Chromium, as `oldfilm serve` and `oldfilm review` start it."""

import re
import shutil
import sys
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright

import oldfilm
from oldfilm.server.password import stored_password
from oldfilm.stages import Restore
from oldfilm.store.lease import take_lease
from oldfilm.store.versions import provenance
from reels import brighten_a_patch, delivered, drive, order, read, two_small_shots
from servers import OFFLINE, free_port, running, wait_for

MARKUP = "<img src=x onerror=alert(1)> & 'Ann'"


@pytest.fixture
def reviewer():
    """Signs in to an app. The test fails if a page throws, or asks anything of another server."""
    faults = []

    def signed_in(address, name):
        page = browser.new_page(viewport={"width": 1400, "height": 900})
        page.set_default_timeout(120_000)
        page.on("pageerror", faults.append)
        page.on("dialog", faults.append)
        own = address.partition("/#")[0], "data:", "blob:"
        page.on("request", lambda asked: asked.url.startswith(own) or faults.append(asked.url))
        page.goto(address)
        page.fill("#given-name", name)
        for password in "mistyped", stored_password():
            page.fill("#password", password)
            page.keyboard.press("Enter")
            expect(page.locator("#refused")).to_have_text(
                "That is not the password." * (password == "mistyped")
            )
        return page

    expect.set_options(timeout=240_000)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=OFFLINE)
        yield signed_in
    assert faults == []


def go_to(page, typed, frame=None):
    page.fill("#frame", str(typed))
    page.keyboard.press("Enter")
    shows(page, typed if frame is None else frame)


def shows(page, frame):
    page.wait_for_selector(f"#viewer[data-frame='{frame}'][data-exact=true]")


def on_screen(page, x, y, size):
    """Where a pixel of a frame that fits the viewer is."""
    box = page.locator("#viewer").bounding_box()
    scale = min(box["width"] / size[0], box["height"] / size[1])
    centre = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
    return (np.array(centre) + scale * (np.array([x, y]) + 0.5 - np.divide(size, 2))).tolist()


def drag(page, corners, size):
    page.mouse.move(*on_screen(page, *corners[0], size))
    page.mouse.down()
    for corner in corners[1:]:
        page.mouse.move(*on_screen(page, *corner, size))
    page.mouse.up()


def test_a_correction_reaches_the_next_version_and_a_second_reviewer_cannot_undo_it(
    server, scan, reviewer, tmp_path
):
    first, _ = drive(order(scan, server.folder, name="reviewed"))
    address = re.search(r"The review app is at (\S+)\.", (server.folder / "log").read_text())[1]
    ann, bo = reviewer(address, MARKUP), reviewer(f"{address}/#reel=reviewed", "Bo")
    ann.click(".reel:has-text('reviewed')")
    defects, size = oldfilm.open_reel("reviewed", server.folder / "work").defects.values, (126, 94)

    shows(ann, 0)
    ann.keyboard.press("ArrowDown")
    ann.keyboard.press("l")
    looped = set()
    while len(looped) < 8:
        looped.add(int(ann.input_value("#frame")))
    assert looped == set(range(8, 16))
    ann.keyboard.press("k")
    go_to(ann, "00:00:00:10", 10)
    expect(ann.locator("#timecode")).to_have_text("00:00:00:10")
    y, x = np.argwhere(defects[10])[0]
    repaired = ann.inner_text("#reading")
    ann.keyboard.press("x")
    for undo in True, False:
        ann.mouse.click(*on_screen(ann, x, y, size))
        expect(ann.locator("#count")).to_have_text("1")
        shows(ann, 10)
        assert ann.inner_text("#reading") != repaired
        if undo:
            ann.keyboard.press("Control+z")
            expect(ann.locator("#reading")).to_have_text(repaired)
    go_to(ann, 19)
    ann.keyboard.press("r")
    drag(ann, [(40, 40), (52, 38), (50, 52), (41, 50)], size)
    ann.reload()  # What is not yet sent is kept.
    go_to(bo, 3)
    bo.keyboard.press("c")
    bo.click("#apply")

    ann.click("#apply")
    ann.check("#review")
    with take_lease(server.folder / "work" / "reviewed"):
        ann.click("#go")
        expect(ann.locator("#declined")).to_contain_text("A run is working on reviewed")
    ann.click("#go")
    expect(ann.locator("#approve")).to_be_enabled()
    bo.click("#go")
    expect(bo.locator("#declined")).to_contain_text("has changed since you opened it")
    bo.click("#cancel")
    expect(bo.locator("#apply")).to_be_disabled()
    bo.click("#refresh")
    bo.click("#tabs [value=changes]")
    expect(bo.locator("#changes")).to_contain_text(f"frame 10 · {MARKUP}")
    bo.click("#changes button:has-text('Undo')")
    bo.click("#approve")
    bo.fill("#note", "seen whole")
    bo.click("#go")
    expect(bo.locator("#state")).to_have_text("Archived")

    before, after = (delivered(first.with_name(name), tmp_path) for name in ("v1", "v2"))
    assert np.flatnonzero((before != after).any((1, 2, 3))).tolist() == [10, 19]
    assert (after[10, y, x] == read(scan)[10, y, x]).all()
    record = provenance(first.with_name("v2"))
    assert [region["by"] for region in record.recipe["regions"]] == [MARKUP] * 2
    assert (record.approval.by, record.approval.note) == ("Bo", "seen whole")
    assert record.shots == provenance(first).shots
    verdict = server.artifact(server.ended("reviewed: approve"), "verdict")["data"]
    assert f"({address}/#reel=reviewed)" in verdict


def test_a_held_reel_in_s3_is_waived_across_a_restart_of_the_app(
    server, bucket, reviewer, tmp_path, monkeypatch
):
    monkeypatch.setattr(Restore, "__call__", brighten_a_patch)
    request = order(two_small_shots(tmp_path / "held.mkv"), tmp_path, limits={"defect_area": 0.001})
    with pytest.raises(oldfilm.ReelHeld):
        drive(replace(request, work=bucket))
    port, log = free_port(), tmp_path / "log"
    monkeypatch.setenv("PREFECT_API_URL", server.environment["PREFECT_API_URL"])

    @contextmanager
    def app():
        log.write_text("")
        command = [sys.executable, "-m", "oldfilm", "review", "--work", bucket, "--port", port]
        with running(command, log):
            wait_for(lambda: "The review app is at" in log.read_text())
            yield

    with app():
        page = reviewer(f"http://127.0.0.1:{port}", "Ann")
        expect(page.locator(".reel")).to_contain_text("too much of the frame was repaired")
        page.click(".reel")
        shows(page, 0)
        page.keyboard.press("p")
        drag(page, [(2, 2), (12, 12)], (64, 48))
        page.click("#waive-defect_area")
        page.fill("#note", "a lamp")
    page.click("#go")
    expect(page.locator("#declined")).to_have_text("The server does not answer.")
    expect(page.locator("#offline")).to_be_visible()
    with app():
        expect(page.locator("#offline")).to_be_hidden()
        page.click("#go")
        expect(page.locator("#state")).to_have_text("Archived")
    package = tmp_path / "archive" / "held" / "v1"
    assert {(waiver.by, waiver.reason) for waiver in provenance(package).waivers} == {
        ("Ann", "a lamp")
    }
    changed = (delivered(package, tmp_path) != read(request.scan)).any((1, 2, 3))
    assert changed.tolist() == [False] * 4 + [True] * 4
