"""Which layers a reel's recipe asks for, and which of their shots are still to do."""

from functools import cache
from typing import Any

from oldfilm.pipeline.jobs import Job, RenderJob, Step
from oldfilm.pipeline.shots import rectangle_of, shots_of
from oldfilm.progress import log
from oldfilm.reel.tiles import UNFADED_CUBE, cube_hashes
from oldfilm.schemas.manifest import SCAN, Manifest, Receipt, Verdict, digest
from oldfilm.stages import STAGES, configure
from oldfilm.stages.unfade import Unfade
from oldfilm.store.layer import Layer
from oldfilm.store.reel import Reel


def steps(reel: Reel) -> list[Step]:
    manifest, chain, source = reel.need(Manifest), [], SCAN
    starts = [shot.start for shot in shots_of(reel)]
    for kind in [Unfade] if manifest.info.cubes else STAGES:
        if any(configure(kind, manifest.recipe.at(start)) for start in starts):
            chain.append(Step(kind, source))
            source = kind.layer
    return chain


def layers(reel: Reel) -> list[str]:
    """From the scan to the layer that is delivered."""
    return [SCAN, *(step.layer for step in steps(reel))]


def warn_if_idle(reel: Reel, step: Step) -> None:
    """Clean film needs no repairs, but a codebook is given because film has faded."""
    if step.kind is Unfade and reel.pixels(step.layer) == reel.pixels(step.source):
        log.warning(
            "warning: unfading changed nothing in %s. If it has faded, check that the codebook is "
            "of this film, and that its pairs were given as GOOD FADED.",
            reel.name,
        )


def jobs(reel: Reel, step: Step) -> list[Job]:
    manifest, inputs, planned = reel.need(Manifest), reel.hashes(step.source), []
    info, kind = manifest.info, RenderJob if manifest.info.cubes else Job
    rectangle, reach = rectangle_of(reel), step.kind.context or 0
    overscan = [] if rectangle.fills(info.picture) else [rectangle]
    identity: Any = cache(lambda stage: stage and stage.identity())
    for number, shot in enumerate(shots_of(reel)):
        stage = configure(step.kind, manifest.recipe.at(shot.start))
        for piece in step.pieces(shot):
            seen = range(max(piece.start - reach, shot.start), min(piece.stop + reach, shot.stop))
            hashes = [inputs.get(frame) for frame in seen]
            if info.cubes:
                hashes += cube_hashes(reel, UNFADED_CUBE, info, shot.start)
            fingerprint = digest(piece.start, piece.stop, hashes, identity(stage), *overscan)
            planned.append(
                kind(reel, step, number, piece, seen, info.picture, rectangle, stage, fingerprint)
            )
    return planned


def open_jobs(reel: Reel, step: Step) -> list[Job]:
    """Clear the way for the missing, failed and outdated shots, and list them, longest first.

    Their receipts go before any pixel is written, and so do those of shots that were cut otherwise.
    """
    planned, info = jobs(reel, step), reel.need(Manifest).info
    done = {job.shot for job in planned if job.is_done()}
    reel.drop(Verdict, step.layer)
    for shot in set(reel.receipted(step.layer)) - done:
        reel.drop(Receipt, step.layer, shot)
    picture = step.picture(info.picture)
    channel = "channel" if picture == info.picture else "colour"  # A dimension has one length.
    layer = Layer.for_pictures(reel.store, step.layer, reel.length, picture, channel)
    layer.set_rectangle(rectangle_of(reel))
    Layer.for_traces(reel.store, step.kind.trace, reel.length, info.picture)
    pending = [job for job in planned if job.shot not in done]
    if info.cubes:  # A cube with a failed tile keeps that failure as its reason.
        pending = [j for j in pending if all(cube_hashes(reel, UNFADED_CUBE, info, j.shot.start))]
    return sorted(pending, key=lambda job: -job.size)
