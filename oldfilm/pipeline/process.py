"""The one runner: a stage over a shot, from one layer of the store to the next."""

from collections.abc import Callable, Iterator

import numpy as np

from oldfilm.imaging.colour import add_change, to_rgb
from oldfilm.imaging.lazy import LazyFrames
from oldfilm.pipeline.plan import Job
from oldfilm.schemas.manifest import Failure, Receipt
from oldfilm.stages.protocol import Change
from oldfilm.store.layer import Layer


def process(job: Job, device: str, tick: Callable[[], object] = lambda: None) -> None:
    """Write a shot's frames and their traces, then its receipt. `tick` is called for each frame."""
    reel, step, picture = job.reel, job.step, job.picture
    source, target, traces = (
        Layer(reel.store, name) for name in (step.source, step.layer, step.kind.trace)
    )
    frames = LazyFrames(lambda number: to_rgb(source.read(number), picture), job.shot.frames)
    changes = job.stage(frames, device) if job.stage else _no_changes(job)
    hashes, trace_hashes, non_finite = [], [], []
    for number, (change, trace) in zip(job.shot.frames, changes, strict=True):
        if not np.isfinite(change).all():
            non_finite.append(number)
            change = np.zeros_like(change)
        frame = add_change(source.read(number), change, picture)
        reel.check_lease()
        hashes.append(target.write(number, frame))
        trace_hashes.append(traces.write(number, trace))
        tick()
    target.sync(job.shot.frames)
    traces.sync(job.shot.frames)
    receipt = Receipt(
        shot=job.shot,
        fingerprint=job.fingerprint,
        treatment=job.stage.identity() if job.stage else {},
        hashes=tuple(hashes),
        trace_hashes=tuple(trace_hashes),
        non_finite=tuple(non_finite),
    )
    reel.drop(Failure, step.layer, job.shot)
    reel.put(receipt, step.layer, job.shot)


def _no_changes(job: Job) -> Iterator[Change]:
    size = job.picture.height, job.picture.width
    nothing = Change(np.zeros((*size, 3), np.float32), np.zeros(size, np.uint8))
    return (nothing for _ in job.shot.frames)
