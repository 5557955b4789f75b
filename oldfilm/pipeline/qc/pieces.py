"""Measuring a layer by piece, and keeping each piece's rows while its frames stay as they are."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

from oldfilm.pipeline.passes import Pass, pieces_of
from oldfilm.pipeline.qc import frames
from oldfilm.reel.plan import ReelPlan, Step
from oldfilm.reel.tiles import SCAN_CUBE, cube_hashes
from oldfilm.schemas.manifest import SCAN, Measured, Shot, digest
from oldfilm.store.files import remove
from oldfilm.store.layer import chunk_stamps
from oldfilm.store.reel import Reel

_VERSION = 1
"""Raise it when the same frames would give other rows."""
_RECORDS = "measured"


@dataclass(frozen=True)
class MeasureJob(Pass):
    layer: str
    fingerprint: str
    measure: Callable[[], Iterator[frames.Row]]

    def is_done(self) -> bool:
        found = self.reel.get(Measured, f"{_RECORDS}/{self.layer}", self.piece)
        return found is not None and found.fingerprint == self.fingerprint

    def run(self, device: str, tick: Callable[[], object]) -> None:
        rows = []
        for row in self.measure():
            rows.append(row)
            tick()
        record = Measured(fingerprint=self.fingerprint, rows=rows)
        self.reel.put(record, f"{_RECORDS}/{self.layer}", self.piece)


def measure_jobs(plan: ReelPlan, step: Step | None) -> list[MeasureJob]:
    """The jobs that measure the layer that `step` made, or the scan.

    A fingerprint covers the chunks' sizes and dates, so frames that were deleted or written over
    are read again.
    """
    layer, picture = (step.layer, step.made) if step else (SCAN, plan.info.picture)
    planned = _of_step(plan, step) if step else _of_scan(plan)
    return [
        MeasureJob(plan.reel, f"check {layer}", piece, picture, layer, digest(_VERSION, facts), how)
        for piece, facts, how in planned
    ]


def measured_rows(plan: ReelPlan, step: Step | None) -> list[frames.Row]:
    """A row for each frame of that layer. Every one of its `measure_jobs` must be done."""
    folder = f"{_RECORDS}/{step.layer if step else SCAN}"
    records = (plan.reel.need(Measured, folder, piece) for piece in _pieces(plan, step))
    return [row for record in records for row in record.rows]


def _pieces(plan: ReelPlan, step: Step | None) -> list[Shot]:
    if step:
        return pieces_of(plan.shots, step.made)
    # The scan is measured before its cuts are known.
    return pieces_of([Shot(start=0, stop=plan.length)], plan.info.picture)


def _of_scan(plan: ReelPlan) -> Iterator[tuple[Shot, list, Callable]]:
    reel, info = plan.reel, plan.info
    hashes, stamps = reel.hashes(SCAN), [chunk_stamps(reel.store, n) for n in (SCAN, SCAN_CUBE)]
    for piece in _pieces(plan, None):
        own = {number: hashes[number] for number in piece.frames}
        facts: list = [own, [each.get(number) for each in stamps for number in own]]
        facts += [cube_hashes(reel, SCAN_CUBE, info, number) for number in own if info.cubes]
        yield piece, facts, partial(frames.scan_rows, reel, info, own)


def _of_step(plan: ReelPlan, step: Step) -> Iterator[tuple[Shot, list, Callable]]:
    reel = plan.reel
    made = {
        number: (receipt.fingerprint, *hashes)
        for receipt in reel.receipts(step.layer)
        for number, hashes in enumerate(
            zip(receipt.hashes, receipt.trace_hashes, strict=True), receipt.shot.start
        )
    }
    stamps = (chunk_stamps(reel.store, layer) for layer in (step.layer, step.kind.trace))
    known: list[dict] = [made, reel.hashes(step.source), *stamps]
    for piece in _pieces(plan, step):
        shots = tuple(dict.fromkeys(map(plan.timeline.shot_at, piece.frames)))
        first, last = shots[0].start, shots[-1].stop
        near = range(max(piece.start - frames.REACH, first), min(piece.stop + frames.REACH, last))
        facts: list = [[shot.key for shot in shots], [[k.get(n) for n in near] for k in known]]
        area = plan.area.during(near)
        yield piece, facts, partial(frames.step_rows, reel, step, area, shots, piece)


def forget_measurements(reel: Reel) -> None:
    """Have every frame read again, since a chunk can decay with no change of date."""
    reel.check_lease()
    remove(reel.folder / "receipts" / _RECORDS)
