"""The job that applies a restorer's corrections. It computes only the frames that have any."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache
from typing import NamedTuple

import numpy as np

from oldfilm.imaging.picture import Picture
from oldfilm.pipeline.jobs import Job
from oldfilm.reel.corrections import Corrector
from oldfilm.reel.plan import ReelPlan
from oldfilm.schemas.manifest import SCAN, Receipt, Shot
from oldfilm.stages import Correct, Restore
from oldfilm.store.layer import Layer


class Input(NamedTuple):
    """A layer that corrections read, and the ranges of its receipts that one job needs."""

    picture: Picture
    pieces: list[Shot]


def inputs_of(plan: ReelPlan, shot: Shot, seen: range) -> dict[str, Input]:
    """Every layer before the corrections, for a job that reads the frames `seen` of a shot."""
    scan = Input(plan.info.picture, [Shot(start=0, stop=plan.length)])
    return {SCAN: scan} | {
        step.layer: Input(step.made, step.pieces_near(shot, seen)) for step in plan.steps[:-1]
    }


@dataclass(frozen=True)
class CorrectionJob(Job):
    inputs: dict[str, Input] = field(kw_only=True)

    def run(self, device: str, tick: Callable[[], object]) -> None:
        reel, frames = self.reel, self.shot.frames
        layer = cache(lambda name: Layer(reel.store, name))
        source, target, traces = map(layer, (self.step.source, self.layer, Correct.trace))
        correct = self._corrector(lambda name, number: layer(name).read(number))
        hashes, trace_hashes, used = self._given_hashes(), [], dict[object, None]()
        for number in frames:
            reel.check_lease()
            if correct and (regions := correct.regions_at(number)):
                frame, trace = correct(number)
                hashes[number] = target.write(number, frame)
                used |= dict.fromkeys(regions)
            else:
                target.adopt(number, source)
                trace = np.zeros(self.picture.shape[:2], np.uint8)
            trace_hashes.append(traces.write(number, trace))
            tick()
        receipt = Receipt(
            shot=self.shot,
            fingerprint=self.fingerprint,
            treatment=self.stage.identity() if self.stage and used else {},
            hashes=tuple(hashes[number] for number in frames),
            trace_hashes=tuple(trace_hashes),
            notes=tuple(dict.fromkeys(map(str, used))),
        )
        self._commit(receipt, target, traces)

    def _given_hashes(self) -> dict[int, str]:
        return {
            number: value
            for receipt in self._receipts(self.step.source)
            for number, value in enumerate(receipt.hashes, receipt.shot.start)
        }

    def _receipts(self, layer: str) -> list[Receipt]:
        """Those of a layer that hold the frames which this job reads."""
        return [self.reel.need(Receipt, layer, piece) for piece in self.inputs[layer].pieces]

    def _corrector(self, read: Callable[[str, int], np.ndarray]) -> Corrector | None:
        if not isinstance(self.stage, Correct):
            return None
        layers = {name: each.picture for name, each in self.inputs.items()}
        receipts = {name: self._receipts(name) for name in layers if name != SCAN}
        moves = {n: t for some in receipts.values() for r in some for n, t in r.transforms.items()}
        figures = {n: f for r in receipts.get(Restore.layer, ()) for n, f in r.figures.items()}
        return Corrector(self.stage, self.context, read, layers, self.area, moves, figures)
