"""Core-seconds for the steps around a treatment, on 3 / 30 shots of 10 frames at 640x360."""

import sys
import time
import timeit
from pathlib import Path

import pandas as pd

from benchmarks import film, table
from benchmarks.interfaces import INTERFACES, emptied
from benchmarks.timing import call, command, ffmpeg, program
from oldfilm import build_codebook, media
from oldfilm.media.video.master import ffv1_options
from oldfilm.training.fading import fade

_DISCARD = "-f", "null", "-"


def packaging_seconds(scan: Path, given: Path, folder: Path) -> float:
    """What `ffmpeg` takes for a like master, then its framemd5 and viewing copy, with checksums."""
    options = ffv1_options(folder, media.open_scan(scan).info.picture)
    flags = [word for name, value in options.items() for word in (f"-{name}", value)]
    master, viewing = folder / "master.mkv", folder / "viewing.mp4"
    h264 = "-pix_fmt", "yuv420p", "-preset", "veryfast", "-crf", 20
    costs = [
        ffmpeg("-i", given, "-c:v", "ffv1", *flags, master),
        ffmpeg("-i", master, "-f", "framemd5", folder / "framemd5", *h264, viewing),
        *(program(hasher, master, viewing) for hasher in ("md5sum", "sha256sum")),
    ]
    return sum(cost.seconds for cost in costs)


def _pandas_seconds(package: Path) -> float:
    def check() -> None:
        for file in (package / "data" / "measurements").iterdir():
            pd.read_csv(file).apply(lambda column: column.between(0, 1).all())

    return timeit.timeit(check, timer=time.process_time, number=1)


def run(folder: Path, seed: int) -> None:
    """The treatment is the quickest one, unfading, since only what is around it counts here."""
    [first] = film.clean(seed, [1])
    pair = [film.save_picture(folder / f"{n}.png", f) for n, f in enumerate([first, fade(first)])]
    recipe = {"mode": "off", "codebook": build_codebook(folder / "book", [pair])}
    recipe["limits"] = {"misfit": 1}
    scans = [
        film.save_video(folder / f"{count}.mkv", map(fade, film.clean(seed, [10] * count)))
        for count in (3, 30)
    ]
    runs = [
        [call(way, scan, emptied(folder / f"{way}{scan.stem}"), **recipe) for scan in scans]
        for way in ("directly", "flow")
    ]
    packages = [folder / f"flow{scan.stem}" / "a" / scan.stem / "v1" for scan in scans]
    large, master = scans[1], packages[1] / "data" / scans[1].name
    table.features(*INTERFACES)
    for step, verb, function, given, baseline in (
        ("shots", "shots", "find_shots", scans, ffmpeg("-i", large, "-vf", "scdet", *_DISCARD)),
        (
            *("verify", "verify", "verify", packages),
            program(sys.executable, "-m", "bagit", "--quiet", "--validate", packages[1]),
        ),
    ):
        own = [command(verb, each) for each in given], [call(function, each) for each in given]
        table.feature(step, baseline.seconds, *own, [cost.of(step) for cost in runs[1]])
    sheet = "-vf", "framestep=10,tile=6x5", "-frames:v", 1, folder / "sheet.jpg"
    baselines = {
        "measure": ffmpeg("-i", master, "-i", large, "-lavfi", "ssim", *_DISCARD).seconds,
        "validate": _pandas_seconds(packages[1]),
        "report": ffmpeg("-i", master, *sheet).seconds,
        "package": packaging_seconds(large, large, folder),
    }
    for step, seconds in baselines.items():
        table.feature(step, seconds, None, *([cost.of(step) for cost in pair] for pair in runs))
