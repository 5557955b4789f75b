"""Generated reels, and the flow's steps called one after another with no server."""

import wave
from dataclasses import replace
from fractions import Fraction

import cv2
import numpy as np

from oldfilm import media
from oldfilm.api.restore import process_here
from oldfilm.imaging.colour import add_change, to_rgb
from oldfilm.imaging.picture import Picture
from oldfilm.media.envi.cube import create_cube, write_rows
from oldfilm.pipeline.ingest import ingest
from oldfilm.pipeline.intake.register import already_archived, registered
from oldfilm.pipeline.intake.request import RunRequest
from oldfilm.pipeline.intake.rerun import reopen
from oldfilm.pipeline.publish.archive import archive
from oldfilm.pipeline.qc.validate import validate
from oldfilm.pipeline.shots import mark_cuts
from oldfilm.reel.plan import open_jobs, steps
from oldfilm.reel.tiles import open_tile_jobs
from oldfilm.schemas.recipe import Recipe
from oldfilm.schemas.scan import ScanInfo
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


def prepare(reel):
    ingest(reel)
    validate(reel)
    mark_cuts(reel)


def drive(order):
    """The package, and the numbers of the shots that had to be processed."""
    done = []
    with registered(order) as reel:
        if package := not order.redo and already_archived(reel):
            return package, done
        reopen(reel, order.redo)
        prepare(reel)
        process_here(open_tile_jobs(reel))
        for step in steps(reel):
            jobs = open_jobs(reel, step)
            done += sorted(job.number for job in jobs)
            process_here(jobs)
            validate(reel, step)
        return archive(reel), done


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
