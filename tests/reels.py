"""Generated reels, and runs of the real steps with no server."""

import wave
from contextlib import suppress
from dataclasses import replace
from fractions import Fraction

import cv2
import numpy as np

from oldfilm import media
from oldfilm.compute.threads import Threads
from oldfilm.imaging.colour import add_change, to_rgb
from oldfilm.imaging.picture import Picture
from oldfilm.media.envi.cube import create_cube, write_rows
from oldfilm.pipeline.intake.register import registered
from oldfilm.pipeline.intake.request import RunRequest
from oldfilm.pipeline.jobs import Job
from oldfilm.pipeline.run import run_reel
from oldfilm.reel.plan import ReelPlan
from oldfilm.schemas.recipe import Recipe
from oldfilm.schemas.scan import ScanInfo
from oldfilm.stages.protocol import Change
from oldfilm.store.bag import verify
from oldfilm.store.files import copy
from oldfilm.training.scenery import town

RGB10 = Picture(126, 94, "rgb", 10, "gbrp10le")
BANDS = np.linspace(400, 710, 32)


def shot(seed, length=8, height=94, width=126):
    rng = np.random.default_rng(seed)
    frames = town(rng, length, height, width)
    return [f + rng.normal(0, 0.008, (height, width, 1)).astype(np.float32) for f in frames]


def speckled(frames, seed=0):
    rng, dirty = np.random.default_rng(seed), [frame.copy() for frame in frames]
    for frame in dirty:
        for tone in (0, 1, 0, 1):
            centre = rng.integers(frame.shape[1::-1]).tolist()
            cv2.circle(frame, centre, int(rng.integers(1, 4)), (tone,) * 3, -1)
    return dirty


def native(rgb, picture):
    blank = np.zeros(picture.shape, picture.dtype)
    return add_change(blank, rgb - to_rgb(blank, picture), picture)


def make_scan(path, frames=None, picture=RGB10):
    frames = frames or speckled([frame for n in range(3) for frame in shot(n)])
    picture = replace(picture, height=frames[0].shape[0], width=frames[0].shape[1])
    info = ScanInfo(kind="video", picture=picture, fps=Fraction(18))
    media.write_master(path, (native(frame, picture) for frame in frames), info, None)
    return path


def as_cube(rgb):
    """Simulated reflectance of three bell-shaped dyes."""
    dyes = np.exp(-np.square((BANDS - np.array([[650], [545], [445]])) / 55))
    return np.exp(2.2 * np.log(0.05 + 0.9 * rgb.clip(0, 1)) @ dyes).astype(np.float32)


def save_cube(header, values, bands=BANDS):
    create_cube(header, values.shape, bands, "simulated")
    write_rows(header, 0, values)
    return header


def read(path):
    return np.stack(list(media.open_scan(path).frames()))


def psnr(a, b):
    return -10 * np.log10(np.mean(np.square(np.array(a) - np.array(b))) + 1e-12)


def order(scan, folder, supersede=False, name=None, **settings):
    return RunRequest(
        scan, folder / "archive", folder / "work", name, Recipe(**settings), supersede
    )


class Stopped(BaseException):
    """Ends a run as a kill would: nothing catches it, so nothing is recorded."""


class Watched(Threads):
    """Notes the shots that it treats, and can stop before the step whose title ends in `until`."""

    def __init__(self, until=None):
        self.until, self.treated = until, []

    def call(self, title, step):
        if self.until and title.endswith(self.until):
            raise Stopped
        return step()

    def process(self, jobs):
        self.treated += sorted(job.number for job in jobs if isinstance(job, Job))
        super().process(jobs)


def run_until(reel, title):
    """Run a registered reel up to a step, and return its plan."""
    with suppress(Stopped):
        run_reel(reel, Watched(title))
    return ReelPlan.of(reel)


def drive(request, until=None):
    """The package, and the numbers of the shots that had to be treated."""
    with registered(request) as reel:
        return run_reel(reel, executor := Watched(until)), executor.treated


def delivered(package, folder):
    """The master's pixels of a package on a disk or in S3, which must be intact."""
    assert verify(package) == []
    copy(package / "data" / f"{package.parent.name}.mkv", folder / "delivered.mkv")
    return read(folder / "delivered.mkv")


def add_frames(folder, numbers):
    folder.mkdir(parents=True, exist_ok=True)
    for number in numbers:
        cv2.imwrite(str(folder / f"{number}.png"), np.uint8(shot(0)[number].clip(0, 1) * 255))
    return folder


def add_sound(path, seconds):
    with wave.open(str(path), "w") as sound:
        sound.setparams((1, 2, 8000, 0, "NONE", ""))
        sound.writeframes(bytes(range(200)) * 80 * seconds)
    return path


def brighten_a_patch(self, frames, device, wanted):
    """Stands in for the network where only bookkeeping is tested. Each mode has its own amount."""
    for frame in list(frames)[wanted]:
        change = Change.none(frame)
        change.rgb[4:8, 4:8], change.trace[4:8, 4:8] = BRIGHTENING[self.mode] / 1023, 255
        yield change


BRIGHTENING = {"off": 0, "repair": 10, "enhance": 20}


def two_small_shots(path, seed=0):
    frames = [0.8 * frame for n in (seed, seed + 1) for frame in shot(n, 4, 48, 64)]
    return make_scan(path, frames)


def modes_of(package, scan):
    """The mode that `brighten_a_patch` had in each of two small shots."""
    added = (read(package / "data" / f"{package.parent.name}.mkv") - read(scan))[::4, 5, 5, 0]
    return [{amount: mode for mode, amount in BRIGHTENING.items()}[each] for each in added]
