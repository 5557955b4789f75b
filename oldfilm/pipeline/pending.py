"""The jobs that a plan comes to, and which of them are still to do."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np

from oldfilm.pipeline.corrections import CorrectionJob, inputs_of
from oldfilm.pipeline.fading import surveyed
from oldfilm.pipeline.jobs import Job, RenderJob, TileJob
from oldfilm.reel.plan import ReelPlan, Step
from oldfilm.reel.tiles import (
    CUBE_BANDS,
    SCAN_CUBE,
    TILE_DISTANCE,
    UNFADED_CUBE,
    cube_hashes,
    tiles,
    unfaded_bands,
)
from oldfilm.schemas.manifest import Manifest, Receipt, Shot, TileReceipt, Verdict, digest
from oldfilm.stages import STAGES, Correct
from oldfilm.store.cube_layer import CHUNK_ROWS, cube_layer
from oldfilm.store.layer import Layer
from oldfilm.store.reel import Reel


def jobs(plan: ReelPlan, step: Step) -> list[Job]:
    """Every job of a step, each with a fingerprint of all that its frames depend on."""
    reel, info, reach, planned = plan.reel, plan.info, step.kind.context or 0, list[Job]()
    earlier = _earlier(plan, step)
    inputs = [reel.hashes(step.source), *earlier.values()]
    overscan = [] if plan.rectangle.fills(info.picture) else [plan.rectangle]
    identity: Any = cache(lambda stage: stage and stage.identity())
    informed = surveyed(plan)
    for number, shot in enumerate(plan.shots):
        stage = informed(plan.stage(step, shot), shot)
        for piece in step.pieces(shot):
            seen = range(max(piece.start - reach, shot.start), min(piece.stop + reach, shot.stop))
            hashes = [layer.get(frame) for layer in inputs for frame in seen]
            if info.cubes:
                hashes += cube_hashes(reel, UNFADED_CUBE, info, shot.start)
            area = plan.area.during(seen)
            where = [*overscan, area.film, area.shifts] if area.film or area.shifts else overscan
            fingerprint = digest(piece.start, piece.stop, hashes, identity(stage), *where)
            given = reel, step, number, piece, seen, area, stage, fingerprint, tuple(earlier)
            if step.kind is Correct:
                planned.append(CorrectionJob(*given, inputs=inputs_of(plan, shot, seen)))
            else:
                planned.append((RenderJob if info.cubes else Job)(*given))
    return planned


def _earlier(plan: ReelPlan, step: Step) -> dict[str, dict[int, str]]:
    """The frame hashes of each earlier layer or trace that a stage reads, and that the reel has."""
    before, reel = plan.steps[: plan.steps.index(step)], plan.reel
    layers = {name: (name, False) for name in plan.layers[: len(before) + 1]}
    layers |= {each.kind.trace: (each.layer, True) for each in before}
    return {name: reel.hashes(*layers[name]) for name in step.kind.reads if name in layers}


def open_jobs(plan: ReelPlan, step: Step) -> list[Job]:
    """Clear the way for the missing, failed and outdated shots, and list them, longest first.

    Their receipts go before any pixel is written, and so do those of shots that were cut otherwise.
    """
    reel, info, planned = plan.reel, plan.info, jobs(plan, step)
    done = {job.shot for job in planned if job.is_done()}
    reel.drop(Verdict, step.layer)
    for shot in set(reel.receipted(step.layer)) - done:
        reel.drop(Receipt, step.layer, shot)
    channel = "channel" if step.made == info.picture else "colour"  # A dimension has one length.
    layer = Layer.for_pictures(reel.store, step.layer, plan.length, step.made, channel)
    layer.set_rectangle(plan.rectangle)
    Layer.for_traces(reel.store, step.kind.trace, plan.length, info.picture)
    pending = [job for job in planned if job.shot not in done]
    if info.cubes:  # A cube with a failed tile keeps that failure as its reason.
        pending = [j for j in pending if all(cube_hashes(reel, UNFADED_CUBE, info, j.shot.start))]
    return sorted(pending, key=lambda job: -job.size)


def open_tile_jobs(plan: ReelPlan) -> list[TileJob]:
    """The cubes' tiles that are missing or outdated, their old receipts removed."""
    reel, info, pending = plan.reel, plan.info, []
    if not info.cubes or not plan.steps:
        return []
    wanted, informed = unfaded_bands(plan.recipe, info), surveyed(plan)
    bands = info.cubes.wavelengths, tuple(wanted.tolist())
    for frame, shot in enumerate(plan.shots):
        stage: Any = informed(plan.stage(plan.steps[0], shot), shot)
        inputs = cube_hashes(reel, SCAN_CUBE, info, frame)
        fingerprint = digest(inputs, stage and stage.identity(), wanted.tolist())
        for tile in tiles(info, frame):
            job = TileJob(reel, tile, info.picture, stage, *bands, fingerprint)
            if not job.is_done():
                reel.drop(TileReceipt, UNFADED_CUBE, tile)
                pending.append(job)
    shape = plan.length, *info.picture.shape[:2]
    cube_layer(reel.store, UNFADED_CUBE, shape, CUBE_BANDS[UNFADED_CUBE], wanted)
    sizes = dict(zip(("frame", "y", "x"), shape, strict=True))
    Layer.require(reel.store, TILE_DISTANCE, sizes, np.dtype("u1"), {}, CHUNK_ROWS)
    return pending


def reopen(reel: Reel, shots: Sequence[Shot]) -> None:
    """Have these shots treated again."""
    frames, info = {frame for shot in shots for frame in shot.frames}, reel.need(Manifest).info
    for kind in STAGES:
        reel.drop_receipts(kind.layer, frames)
    for tile in (tile for frame in frames if info.cubes for tile in tiles(info, frame)):
        reel.drop(TileReceipt, UNFADED_CUBE, tile)
