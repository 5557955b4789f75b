"""The review app in Chromium, which shares the machine's cores with it."""

import os
import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
import pandas as pd
import psutil
from playwright.sync_api import Page, sync_playwright

from benchmarks import film, table
from oldfilm.compute.threads import Threads
from oldfilm.pipeline.intake.register import registered
from oldfilm.pipeline.intake.request import RunRequest
from oldfilm.pipeline.run import check_layer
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
        treat(reel, threads := Threads(), partial(check_layer, threads))
        record_state(reel, "review", result="0" * 64, needs_person=True)
        yield reel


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


def _core_seconds() -> float:
    """Of the server, which is in this process, and of the browser."""
    total = time.process_time()
    for child in psutil.Process().children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            total += sum(child.cpu_times()[:4])
    return total


def _timed(page: Page, act: Callable[[], object], done: str) -> np.ndarray:
    """The seconds and the core-seconds until an element appears."""
    used, start = _core_seconds(), time.perf_counter()
    act()
    page.wait_for_function("done => document.querySelector(done)", arg=done)
    return np.array([time.perf_counter() - start, _core_seconds() - used])


def _at(frame: int) -> str:
    return f"#viewer[data-frame='{frame}']"


def _measure(page: Page, address: str) -> Iterator[tuple[str, np.ndarray]]:
    def opening(place: str, done: str) -> np.ndarray:
        page.goto("about:blank")
        return _timed(page, lambda: page.goto(f"{address}/#{place}", wait_until="commit"), done)

    def pressing(key: str, done: str) -> np.ndarray:
        return _timed(page, lambda: page.keyboard.press(key), done)

    yield f"Morning page of {_REELS:,} reels", opening("", ".reel")
    yield f"Reel of {_SHOTS:,} shots, to its first frame", opening("reel=feature", _at(0))

    opening("reel=2k", _at(0))
    steps = []
    for frame in range(1, 13):
        time.sleep(0.5)
        steps.append(pressing("ArrowRight", _at(frame)))
    yield "2K: a step, median of 12", np.median(steps, 0)
    yield "2K: a step, slowest of 12", np.max(steps, 0)
    yield "2K: a jump, to its true pixels", pressing("End", f"{_at(_FRAMES - 1)}[data-exact=true]")

    opening("reel=2k", _at(0))
    yield "2K: each frame, first time through", pressing("l", _at(_FRAMES - 1)) / _FRAMES
    used, seconds = _core_seconds(), page.evaluate(_COUNT_FRAMES)
    yield "2K: each frame, looping", np.array([seconds, _core_seconds() - used]) / 240

    opening("reel=2k&frame=30", f"{_at(30)}[data-exact=true]")
    box = page.locator("#viewer").bounding_box() or {}
    x, y = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
    page.keyboard.press("x")
    shown = f"body:has(#count:not(:empty)) {_at(30)}"
    yield "2K: preview of a rejected repair", _timed(page, lambda: page.mouse.click(x, y), shown)
    page.keyboard.press("Control+z")
    time.sleep(3)
    page.keyboard.press("r")
    page.mouse.move(x - 60, y - 50)
    page.mouse.down()
    for corner in (x + 60, y - 40), (x + 50, y + 60), (x - 50, y + 50):
        page.mouse.move(*corner)
    yield "2K: preview of a drawn repair", _timed(page, page.mouse.up, shown)


_COUNT_FRAMES = """() => new Promise(done => {
    const viewer = document.querySelector("#viewer"), times = [];
    let last;
    new MutationObserver(() => {
        if (viewer.dataset.frame !== last) times.push(performance.now());
        last = viewer.dataset.frame;
        if (times.length === 242) done((times[241] - times[1]) / 1000);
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
        table.heading("Measure", "Seconds", "Core-seconds")
        for name, value in _measure(page, address):
            table.row(name, *(f"{each:.3f}" for each in value))


def run(folder: Path, seed: int) -> None:
    tune_process()
    with patch.dict(os.environ, XDG_CONFIG_HOME=str(folder)):  # For a password of its own.
        prepare(folder, seed)
        time_app(folder)
