"""What Prefect, Dask and the store add to a shot, and what a night with nothing new takes."""

import shutil
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path
from sys import executable

import numpy as np

import oldfilm
from benchmarks.probe import family_seconds
from oldfilm import Recipe, media
from oldfilm.compute.threads import Threads
from oldfilm.imaging.picture import Picture
from oldfilm.pipeline.intake.inbox import Inbox
from oldfilm.pipeline.intake.register import registered
from oldfilm.schemas.scan import ScanInfo


def make_scan(path: Path, frames: int) -> Path:
    info = ScanInfo(kind="video", picture=Picture(64, 48, "grey", 8, "gray"), fps=Fraction(18))
    picture = np.random.default_rng(0).integers(256, size=(48, 64, 1), dtype=np.uint8)
    path.parent.mkdir(exist_ok=True)
    media.write_master(path, [picture] * frames, info)
    return path


@contextmanager
def measured(what: str, count: int) -> Iterator[None]:
    """CPU time is that of this process and all that it started, the server included."""
    start, used = time.perf_counter(), family_seconds()
    yield
    wall, used = time.perf_counter() - start, family_seconds() - used
    each = f" ({wall / count:.3f} s and {used / count:.3f} s each)"
    print(f"{what}: {wall:.1f} s, {used:.1f} s of CPU{each}", flush=True)


def shots(folder: Path, count: int) -> None:
    """Every shot is a task, a Dask job, two chunks and a receipt. All but one are only copied."""
    from prefect import flow

    from oldfilm.flows.fan_out import Workers
    from oldfilm.pipeline.intake.request import RunRequest
    from oldfilm.pipeline.pending import open_jobs
    from oldfilm.pipeline.steps import ingest
    from oldfilm.reel.plan import ReelPlan

    repaired = [{"start": 0, "stop": 1, "mode": "repair"}]
    recipe = Recipe(mode="off", add_cuts=list(range(1, count)), shots=repaired)
    scan = make_scan(folder / "long.mkv", count)

    @flow
    def fan_out() -> None:
        with registered(
            RunRequest(scan, folder / "archive", folder / "work", recipe=recipe)
        ) as reel:
            ingest(reel, Threads())
            what = f"{count} shots, from planning to the workers' end"
            with measured(what, count), Workers() as workers:
                plan = ReelPlan.of(reel)
                workers.process(open_jobs(plan, *plan.steps))
            assert len(reel.receipted("restored")) == count

    fan_out()


def quiet_night(folder: Path, count: int) -> None:
    """One reel is archived, and copies of its scan and package are given the other names."""
    inbox = Inbox(folder / "inbox", folder / "shelves", folder / "stores", settle=0)
    scan = make_scan(folder / "inbox" / "reel0.mkv", 2)
    package = Path(
        str(oldfilm.run(scan, inbox.archive, work=inbox.work, recipe=Recipe(mode="off")))
    )
    for number in range(1, count):
        shutil.copy(scan, scan.with_stem(f"reel{number}"))
        shutil.copytree(package, folder / "shelves" / f"reel{number}" / "v1")
    for order in inbox.survey().orders:  # As the night that archived them would have left them.
        with registered(order):
            pass
    command = [executable, "-m", "oldfilm", "nightly", inbox.folder, "--archive", inbox.archive]
    with measured(f"`oldfilm nightly` over {count} archived reels", count):
        said = subprocess.run(
            [*map(str, command), "--work", str(inbox.work)], check=True, capture_output=True
        )
    assert f"{count} archived before" in said.stdout.decode()


def run(folder: Path, seed: int) -> None:
    shots(folder, 1000)
    quiet_night(folder, 1000)
