"""File to file, with no server: the flow's own steps over a temporary store."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path
from queue import SimpleQueue
from typing import Literal

from oldfilm import media
from oldfilm.api.outputs import drafting
from oldfilm.compute.devices import WorkerSlot, worker_slots
from oldfilm.errors import OldfilmError
from oldfilm.pipeline.ingest import ingest
from oldfilm.pipeline.intake.preflight import check_recipe, extent, is_picture, open_for
from oldfilm.pipeline.intake.source import stamp
from oldfilm.pipeline.jobs import Work
from oldfilm.pipeline.shots import mark_cuts
from oldfilm.progress import bar
from oldfilm.reel.plan import layers, open_jobs, steps, warn_if_idle
from oldfilm.schemas.manifest import Manifest, Source
from oldfilm.schemas.recipe import Recipe, make_recipe
from oldfilm.store import paths
from oldfilm.store.layer import Layer
from oldfilm.store.lease import take_lease
from oldfilm.store.paths import Place
from oldfilm.store.reel import Reel


def restore(
    scan: Place,
    out: Place,
    mode: Literal["repair", "enhance"] = "repair",
    fps: Fraction | float | str | None = None,
    weights: Place | None = None,
) -> Path:
    """Find a scan's shots, restore them, and write `out`, which must not exist.

    With an extension `out` is one file in that format. Without one it is a folder of frames.
    `weights` are a model of your own, from `train`.
    """
    with treated(scan, out, make_recipe(mode=mode, fps=fps, weights=weights)):
        return paths.local(out)


@contextmanager
def treated(scan: Place, out: Place, recipe: Recipe) -> Iterator[Reel]:
    """Run a recipe's stages, and give the temporary reel. `out` appears when the block ends."""
    source, target = paths.local(scan), paths.local(out)
    opened = open_for(source, target)
    manifest = Manifest(scan=source, destination=target, recipe=recipe, info=opened.info)
    media.check_export(target, opened, manifest.delivered)
    check_recipe(recipe, source, opened.info)
    with (
        drafting(target, extent(opened)) as draft,
        temporary_reel(draft.parent / ".work" / opened.name, manifest) as reel,
    ):
        reel.put(Source(files=(), sidecars=(), stamp=stamp(opened)))
        ingest(reel, alone=is_picture(target))
        treat(reel)
        frames = map(Layer(reel.store, layers(reel)[-1]).read, range(reel.length))
        sound = paths.local(reel.sound) if reel.sound.exists() else None
        media.export(draft, bar("write", reel.length, frames), opened, manifest.delivered, sound)
        yield reel


@contextmanager
def temporary_reel(folder: Path, manifest: Manifest) -> Iterator[Reel]:
    """An empty reel in a temporary folder, which the caller removes."""
    with take_lease(folder) as lease:
        reel = Reel(folder, lease)
        reel.put(manifest)
        yield reel


def treat(reel: Reel) -> None:
    """Take an ingested reel through its recipe's stages."""
    mark_cuts(reel)
    for step in steps(reel):
        process_here(open_jobs(reel, step))
        if faulty := [n for receipt in reel.receipts(step.layer) for n in receipt.non_finite]:
            scan = reel.need(Manifest).scan
            raise OldfilmError(f"Frame {faulty[0]} of {scan} gave non-finite values.")
        warn_if_idle(reel, step)


def process_here(jobs: Sequence[Work]) -> None:
    """Run jobs on threads of this process."""
    if not jobs:
        return
    free: SimpleQueue[WorkerSlot] = SimpleQueue()
    for slot in worker_slots(jobs):
        free.put(slot)
    left = set(map(id, jobs))

    def run(job: Work) -> None:
        slot = free.get()
        try:
            slot.work(job, progress.update, lambda: len(left))
        finally:
            left.remove(id(job))
            free.put(slot)

    pool = ThreadPoolExecutor(free.qsize())
    with bar(jobs[0].layer, sum(job.size for job in jobs), unit=jobs[0].unit) as progress:
        try:
            list(pool.map(run, jobs))
        finally:
            # After a failure or an interrupt, the other threads stop when the lease ends.
            pool.shutdown(wait=False, cancel_futures=True)
