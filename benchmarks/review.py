"""The review app in Chromium, which shares the machine's cores with it. Times are by the clock."""

import os
import shutil
import statistics
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import pairwise
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
import pandas as pd
from playwright.sync_api import Page, sync_playwright

from benchmarks import film, table
from oldfilm.compute.threads import Threads
from oldfilm.pipeline.intake.register import registered
from oldfilm.pipeline.intake.request import RunRequest
from oldfilm.pipeline.qc.pieces import measure_jobs
from oldfilm.pipeline.qc.validate import validate
from oldfilm.pipeline.steps import treat
from oldfilm.reel.state import record_sighting, record_state
from oldfilm.schemas.manifest import SCAN, Cuts, Receipt, Shot
from oldfilm.schemas.recipe import Recipe
from oldfilm.server.password import stored_password
from oldfilm.server.review import serving_review
from oldfilm.stages import Restore
from oldfilm.stages.protocol import Change
from oldfilm.store.reel import Reel
from oldfilm.tuning import tune_process

_FRAMES, _REELS, _SHOTS, _LONG = 72, 1000, 1500, 130_000
_WINDOW = {"width": 1920, "height": 1080}
_OFFLINE = "--disable-gpu --disable-background-networking --disable-component-update"


def _specks(self: Restore, frames: Any, device: str, wanted: slice) -> Iterator[Change]:
    """Stands in for the network, which the app never runs: 60 repairs to a frame."""
    rng = np.random.default_rng(0)
    for index in range(len(frames))[wanted]:
        change = Change.none(frames[index])
        for y, x in [
            np.floor_divide(change.trace.shape, 2),
            *rng.integers(change.trace.shape, size=(59, 2)),
        ]:
            change.rgb[y : y + 8, x : x + 8], change.trace[y : y + 8, x : x + 8] = 0.1, 255
        yield change


@contextmanager
def _restored(scan: Path, folder: Path) -> Iterator[Reel]:
    request = RunRequest(scan, folder / "archive", folder / "work", recipe=Recipe(picture="whole"))
    with registered(request) as reel, patch.object(Restore, "__call__", _specks):
        treat(reel, threads := Threads(), lambda plan, step: _check(threads, plan, step))
        record_state(reel, "review", result="0" * 64, needs_person=True)
        yield reel


def _check(threads: Threads, plan: Any, step: Any) -> None:
    threads.process(measure_jobs(plan, step))
    validate(plan, step)


def _lengthen(reel: Reel) -> None:
    """Give a short reel the records of a feature. Only its first frames have pixels."""
    edges = np.linspace(0, _LONG, _SHOTS + 1).astype(int).tolist()
    reel.put(Cuts(fingerprint="", starts=tuple(edges[:-1])))
    for layer in SCAN, Restore.layer:
        rows = pd.read_csv(reel.table(layer)).sample(_LONG, replace=True, random_state=0)
        rows.assign(frame=range(_LONG)).to_csv(reel.table(layer), index=False)
        reel.drop_receipts(layer, {0})
        for start, stop in pairwise(edges):
            shot = Shot(start=start, stop=stop)
            reel.put(
                Receipt(shot=shot, fingerprint="", hashes=("0" * 64,) * (stop - start)), layer, shot
            )


def _timed(page: Page, act: Callable[[], object], done: str) -> float:
    start = time.perf_counter()
    act()
    page.wait_for_function("done => document.querySelector(done)", arg=done)
    return time.perf_counter() - start


def _at(frame: int) -> str:
    return f"#viewer[data-frame='{frame}']"


def _measure(page: Page, address: str) -> Iterator[tuple[str, float]]:
    def opening(place: str, done: str) -> float:
        page.goto("about:blank")
        return _timed(page, lambda: page.goto(f"{address}/#{place}", wait_until="commit"), done)

    yield f"Morning page of {_REELS:,} reels, s", opening("", ".reel")
    yield f"Reel of {_SHOTS:,} shots, to its first frame, s", opening("reel=feature", _at(0))

    opening("reel=2k", _at(0))
    steps = []
    for frame in range(1, 13):
        steps.append(_timed(page, lambda: page.keyboard.press("ArrowRight"), _at(frame)))
        time.sleep(0.3)
    yield "2K, a step: median, s", statistics.median(steps)
    yield "2K, a step: slowest of 12, s", max(steps)
    yield (
        "2K, to true pixels after a jump, s",
        _timed(page, lambda: page.keyboard.press("End"), f"{_at(_FRAMES - 1)}[data-exact=true]"),
    )

    opening("reel=2k", _at(0))
    wait = _timed(page, lambda: page.keyboard.press("l"), _at(_FRAMES - 1))
    yield f"2K, first time through {_FRAMES} frames, frames a second", _FRAMES / wait
    shown = page.evaluate(_COUNT_FRAMES)
    yield "2K, looping, frames a second", shown
    page.keyboard.press("k")

    opening("reel=2k&frame=30", f"{_at(30)}[data-exact=true]")
    box = page.locator("#viewer").bounding_box() or {}
    x, y = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
    page.keyboard.press("x")
    previewed = f"body:has(#count:not(:empty)) {_at(30)}"
    yield (
        "2K, preview of a rejected repair, s",
        _timed(page, lambda: page.mouse.click(x + 2, y + 2), previewed),
    )
    page.keyboard.press("Control+z")
    time.sleep(3)
    page.keyboard.press("r")
    page.mouse.move(x - 60, y - 50)
    page.mouse.down()
    for corner in (x + 60, y - 40), (x + 50, y + 60), (x - 50, y + 50):
        page.mouse.move(*corner)
    yield "2K, preview of a drawn repair, s", _timed(page, page.mouse.up, previewed)


_COUNT_FRAMES = """() => new Promise(done => {
    const viewer = document.querySelector("#viewer"), times = [];
    let last;
    new MutationObserver(() => {
        if (viewer.dataset.frame !== last) times.push(performance.now());
        last = viewer.dataset.frame;
        if (times.length === 242) done(240_000 / (times[241] - times[1]));
    }).observe(viewer, {attributes: true});
})"""


def prepare(folder: Path, seed: int) -> None:
    with _restored(film.save_dpx(folder / "2k", film.clean(seed, [_FRAMES]), film.TWO_K), folder):
        pass
    with _restored(film.save_video(folder / "feature.mkv", film.clean(seed, [8])), folder) as reel:
        _lengthen(reel)
    for number in range(_REELS - 2):
        reel = Reel(folder / "work" / f"reel {number}")
        record_sighting(reel, "refused", "It has a gap.", folder / "scan", folder / "archive")


def time_app(folder: Path) -> None:
    with serving_review(folder / "work", None, [0]) as address, sync_playwright() as playwright:
        chromium = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=_OFFLINE.split()
        )
        page = chromium.new_page(viewport=_WINDOW)
        page.set_default_timeout(120_000)
        page.goto(address)
        page.fill("#given-name", "benchmark")
        page.fill("#password", stored_password())
        _timed(page, lambda: page.keyboard.press("Enter"), ".reel")
        table.heading("Measure", "Figure")
        for name, value in _measure(page, address):
            table.row(name, f"{value:.3g}")


def run(folder: Path, seed: int) -> None:
    tune_process()
    with patch.dict(os.environ, XDG_CONFIG_HOME=str(folder)):  # For a password of its own.
        prepare(folder, seed)
        time_app(folder)
