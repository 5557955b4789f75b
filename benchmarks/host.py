"""What a repair job costs for a 2K frame outside torch, which is what a GPU must wait for."""

import time
from pathlib import Path

import cv2
import torch
from torch.profiler import profile

from benchmarks import film, table
from oldfilm.api.direct import temporary_reel
from oldfilm.compute.threads import Threads
from oldfilm.media import open_scan
from oldfilm.pipeline.intake.source import stamp
from oldfilm.pipeline.pending import open_jobs
from oldfilm.pipeline.steps import ingest
from oldfilm.reel.plan import ReelPlan
from oldfilm.schemas.manifest import Manifest, Source
from oldfilm.schemas.recipe import Recipe
from oldfilm.store.layer import Layer
from oldfilm.tuning import tune_process

_FRAMES = 16


def run(folder: Path, seed: int) -> None:
    tune_process()
    cv2.setNumThreads(1)
    torch.set_num_threads(1)
    scan = film.save_dpx(folder / "scan", film.worn(seed, [_FRAMES]), film.TWO_K)
    recipe, opened = Recipe(picture="whole"), open_scan(scan)
    manifest = Manifest(scan=scan, destination=folder, recipe=recipe, info=opened.info)
    with temporary_reel(folder / "work", manifest) as reel:
        reel.put(Source(files=(), sidecars=(), stamp=stamp(opened)))
        ingest(reel, Threads())
        plan = ReelPlan.of(reel)
        [job] = open_jobs(plan, step := plan.steps[0])
        source, target = Layer(reel.store, step.source), Layer(reel.store, step.layer)
        start = time.process_time()
        for number in range(_FRAMES):
            target.write(number, source.read(number))
        alone = time.process_time() - start
        with profile() as profiled:
            start = time.process_time()
            job.run("cpu", lambda: None)
            whole = time.process_time() - start
    host = whole - sum(event.self_cpu_time_total for event in profiled.key_averages()) / 1e6
    table.heading("Core-seconds a frame", "Outside torch", "Reading, hashing and writing", "Ratio")
    table.row(*(f"{each / _FRAMES:.3f}" for each in (whole, host, alone)), f"{host / alone:.1f}x")
