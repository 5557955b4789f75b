"""Read stored frames back, and measure each for the checks."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from oldfilm.imaging import qc_measures
from oldfilm.imaging.colour import luma, move, thumbnail
from oldfilm.imaging.lazy import spare_threads
from oldfilm.imaging.qc_measures import FrameStats
from oldfilm.imaging.threads import in_parallel
from oldfilm.imaging.weave.tracking import weave
from oldfilm.reel.area import Area
from oldfilm.reel.plan import Step
from oldfilm.reel.tiles import SCAN_CUBE, read_cube
from oldfilm.schemas.manifest import SCAN, Receipt, Shot
from oldfilm.schemas.scan import ScanInfo
from oldfilm.stages.protocol import TERM_COLUMNS
from oldfilm.store.layer import FrameLost, Layer, frame_hash
from oldfilm.store.reel import Reel

type Row = dict[str, Any]

REACH = 2
"""The frames on each side that a row can depend on."""

_UNMOVED = 1, 0, 0, 0, 1, 0, 0, 0, 0, 0
_MISSING: Row = {"missing": 1}
_WEAVE_SIDE = 480
_SHORTEST_RUN = 8
"""Of frames for one thread, which also reads those at its ends."""


def scan_rows(reel: Reel, info: ScanInfo, hashes: dict[int, str]) -> Iterator[Row]:
    """A row for each of the scan's frames whose hash is given."""
    layer = Layer(reel.store, SCAN)

    def row(number: int) -> Row:
        try:
            frame = layer.read(number)
            for _ in read_cube(reel, SCAN_CUBE, info, number) if info.cubes else ():
                pass
        except FrameLost:
            return _MISSING
        stats = qc_measures.frame_stats(frame, info.picture)
        return {
            "missing": 0,
            "altered": frame_hash(frame) != hashes[number],
            "non_finite": not np.isfinite(stats.level),
            "level": stats.level,
            "contrast": stats.contrast,
        }

    return in_parallel(row, hashes, 1 + spare_threads(info.picture.width * info.picture.height))


def step_rows(
    reel: Reel, step: Step, area: Area, shots: Sequence[Shot], piece: Shot
) -> Iterator[Row]:
    """A row for each frame of a piece, which lies in these shots."""
    layers = [Layer(reel.store, name) for name in (step.source, step.layer, step.kind.trace)]

    def rows(run: tuple[Shot, Shot]) -> list[Row]:
        shot, frames = run[0], run[1].frames
        near = range(max(frames.start - REACH, shot.start), min(frames.stop + REACH, shot.stop))
        parts = step.pieces_near(shot, near)
        receipts = filter(None, (reel.get(Receipt, step.layer, part) for part in parts))
        measures = _ShotMeasures(step, area, shot, list(receipts), *layers)
        found = [measures.row(number) for number in frames]
        if step.kind.moves_pixels and not any(row["missing"] for row in found):
            jolts = measures.weave(near)
            found = [row | jolts[number] for number, row in zip(frames, found, strict=True)]
        del measures.given, measures.result  # These caches make a cycle, which would keep the rest.
        return found

    threads = 1 + spare_threads(step.made.width * step.made.height)
    longest = max(-(-len(piece.frames) // threads), _SHORTEST_RUN)
    within = (Shot(start=max(s.start, piece.start), stop=min(s.stop, piece.stop)) for s in shots)
    runs = (
        (shot, run) for shot, part in zip(shots, within, strict=True) for run in part.split(longest)
    )
    return chain.from_iterable(in_parallel(rows, runs, threads))


class _Result(NamedTuple):
    stats: FrameStats
    given: FrameStats
    clear: np.ndarray
    stored: Row


class _ShotMeasures:
    """Measures a layer against the layer that it was made from, moved as its frames were."""

    def __init__(
        self,
        step: Step,
        area: Area,
        shot: Shot,
        receipts: list[Receipt],
        source: Layer,
        target: Layer,
        traces: Layer,
    ) -> None:
        self.step, self.area, self.shot, self.receipts = step, area, shot, receipts
        self.source, self.target, self.traces = source, target, traces
        self.transforms = {n: terms for r in receipts for n, terms in r.transforms.items()}
        self.given, self.result = lru_cache(4)(self._given), lru_cache(2)(self._result)
        self.greys: dict[tuple[str, int], np.ndarray] = {}

    def _read(self, layer: Layer, number: int) -> np.ndarray:
        frame = layer.read(number)
        if self.step.kind.moves_pixels:
            small = thumbnail(frame[self.area.rectangle.slices], self.step.given, _WEAVE_SIDE)
            self.greys[layer.name, number] = luma(small)
        return frame

    def _given(self, number: int) -> FrameStats:
        frame, picture = self._read(self.source, number), self.step.given
        moved = move(frame, self.transforms.get(number), picture, self.area.shown(number).slices)
        return qc_measures.frame_stats(moved, picture)

    def _result(self, number: int) -> _Result | None:
        kind = self.step.kind
        receipt = next((r for r in self.receipts if number in r.shot.frames), None)
        if receipt is None:
            return None
        try:
            frame, trace = self._read(self.target, number), self.traces.read(number)
        except FrameLost:
            return None
        place = number - receipt.shot.start
        written = receipt.hashes[place], receipt.trace_hashes[place]
        stored: Row = {
            "missing": 0,
            "altered": (frame_hash(frame), frame_hash(trace)) != written,
            "non_finite": number in receipt.non_finite,
        }
        stored |= kind.measure(trace) | receipt.figures.get(number, {})
        terms = self.transforms.get(number, _UNMOVED if kind.moves_pixels else ())
        stored |= dict(zip(TERM_COLUMNS, terms, strict=False))
        made = qc_measures.frame_stats(frame, self.step.made)
        clear = qc_measures.undamaged(trace * np.uint8(kind.trace_is_mask))
        return _Result(made, qc_measures.patched(self.given(number), made, clear), clear, stored)

    def row(self, number: int) -> Row:
        before = self.result(number - 1) if number > self.shot.start else None
        if (own := self.result(number)) is None:
            return _MISSING
        before = before or own
        made, original, both = own.stats, own.given, before.clear & own.clear
        around = [self.given(n) for n in (number - 1, number + 1) if n in self.shot.frames]
        return own.stored | {
            "black": qc_measures.is_black(made, original, around),
            "movement": qc_measures.movement([before.stats, made], both),
            "input_movement": qc_measures.movement([before.given, original], both),
            "out_of_step": qc_measures.is_out_of_step(made, original, around, own.clear),
            "shift": qc_measures.shift(made, original),
            "change": qc_measures.change(made, original, own.clear),
            "difference": float(np.abs(made.rgb - original.rgb).mean()),
            "lightness": abs(made.level - original.level),
            "level": made.level,
            "input_level": original.level,
            "contrast": made.contrast,
            "input_contrast": original.contrast,
        }

    def weave(self, near: range) -> dict[int, Row]:
        """How much each frame jolts before and after. A neighbour that is lost is left out."""
        for number in near:
            if (self.target.name, number) not in self.greys:
                self.result(number)
        present = [n for n in near if (self.target.name, n) in self.greys]

        def jolts(layer: Layer) -> np.ndarray:
            return weave(self.greys[layer.name, number] for number in present)

        before = jolts(self.source)
        after = jolts(self.target) if self.transforms.keys() & present else before
        pairs = zip(present, before, after, strict=True)
        return {number: {"input_weave": a, "weave": b} for number, a, b in pairs}
