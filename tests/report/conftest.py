"""Chromium, and a reel of any length made of simulated records."""

import json
import re
import shutil
from functools import cache

import numpy as np
import pandas as pd
import pytest

from oldfilm.compute.threads import Threads
from oldfilm.imaging.picture import Picture
from oldfilm.pipeline.intake.register import registered
from oldfilm.pipeline.steps import ingest
from oldfilm.schemas.manifest import SCAN, Cuts, Manifest, Receipt, Shot, Verdict
from oldfilm.schemas.recipe import Recipe
from oldfilm.stages import STAGES, Correct
from oldfilm.store.durable import write_whole
from oldfilm.store.layer import Layer
from reels import make_scan, native, order, shot
from servers import OFFLINE

RGB8 = Picture(640, 480, "rgb", 8, "gbrp")


@pytest.fixture(scope="module")
def browser():
    api = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium")):
        pytest.skip("Chromium is not installed")
    with api.sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=OFFLINE)


@pytest.fixture
def visit(browser):
    """Opens a page, and fails the test if it logs an error or asks for anything but itself."""
    context = browser.new_context(viewport={"width": 1400, "height": 1000}, offline=True)
    faults = []

    def opened(path):
        page, own = context.new_page(), (path.as_uri(), "data:")
        page.on("pageerror", faults.append)
        page.on("console", lambda message: faults.append(message.text))
        page.on("request", lambda asked: asked.url.startswith(own) or faults.append(asked.url))
        page.goto(path.as_uri())
        return page

    yield opened
    context.close()
    assert faults == []


@pytest.fixture
def cards():
    """Reads the shots out of a page, with no browser."""
    pattern = re.compile(r'id="data">(.*?)</script>')
    return lambda path: json.loads(pattern.search(path.read_text())[1])["cards"]


def simulate(reel, shots, frames, recipe):
    """Records of three passed stages over `frames` frames. Only frame 0 has pixels."""
    rng, manifest = np.random.default_rng(0), reel.need(Manifest)
    picture, first = manifest.info.picture, Layer(reel.store, SCAN).read(0)
    reel.put(manifest.model_copy(update={"recipe": recipe}))
    starts = np.linspace(0, frames, shots, endpoint=False).astype(int)
    reel.put(Cuts(fingerprint="", starts=tuple(starts.tolist())))
    reel.drop(Receipt, SCAN, *reel.receipted(SCAN))
    whole = Shot(start=0, stop=frames)
    dirt = np.uint8(255 * (rng.random(picture.shape[:2]) < 2e-4))
    for turn, kind in enumerate(kinds := [kind for kind in STAGES if kind is not Correct]):
        made = native(np.roll(first / np.float32(picture.peak), turn, -1), picture)
        Layer.for_pictures(reel.store, kind.layer, 1, picture).write(0, made)
        Layer.for_traces(reel.store, kind.trace, 1, picture).write(0, dirt)
    numbers = np.arange(frames)
    in_shot = np.searchsorted(starts, numbers, "right") - 1
    noise = {name: rng.random(frames) ** 9 / 50 for name in ("level", "difference", "defect_area")}
    table = pd.DataFrame({"frame": numbers, "missing": 0, "certainty": in_shot % 3} | noise)
    text = table.to_csv(index=False, float_format="%.6g")
    for layer in (SCAN, *(kind.layer for kind in kinds)):
        write_whole(reel.table(layer), text)
        reel.put(Receipt(shot=whole, fingerprint="", hashes=()), layer, whole)
        reel.put(Verdict(layer=layer, pixels="", checks={"missing": True}, findings=()), layer)


@pytest.fixture
def simulated(tmp_path, monkeypatch):
    """Makes such a reel, in which every frame reads as frame 0. Gives it, and the reads so far."""
    scan = make_scan(tmp_path / "feature.mkv", shot(0, 1, RGB8.height, RGB8.width), RGB8)
    reads, real, first = [], Layer.read, cache(lambda layer: real(layer, 0))

    def make(shots, frames, /, **settings):
        defaults = {"codebook": tmp_path / "stock.book", "key_frames": tmp_path / "key.png"}
        simulate(reel, shots, frames, Recipe(**defaults | settings))
        monkeypatch.setattr(Layer, "read", lambda layer, n, _: reads.append(n) or first(layer))
        return reel, reads

    with registered(order(scan, tmp_path)) as reel:
        ingest(reel, Threads())
        yield make
