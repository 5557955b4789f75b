"""Read every stored frame back, and put what the checks need in a table."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import pandas as pd

from oldfilm.imaging import qc_measures
from oldfilm.imaging.qc_measures import FrameStats
from oldfilm.imaging.threads import cores
from oldfilm.pipeline.jobs import Step
from oldfilm.pipeline.shots import shots_of
from oldfilm.progress import bar
from oldfilm.reel.tiles import SCAN_CUBE, read_cube
from oldfilm.schemas.manifest import SCAN, Manifest, Receipt, Shot
from oldfilm.store.layer import FrameLost, Layer, frame_hash
from oldfilm.store.reel import Reel

Row = dict[str, float]

_BATCH = 8, 100
"""Frames that one thread measures at a time. Each batch also reads the frames at its ends."""


def _table(reel: Reel, layer: str, measure: Callable[[Shot, range], list[Row]]) -> pd.DataFrame:
    size = int(np.clip(reel.length / (8 * cores()), *_BATCH))
    batches = [
        (index, shot, range(start, min(start + size, shot.stop)))
        for index, shot in enumerate(shots_of(reel))
        for start in shot.frames[::size]
    ]
    rows = []
    with ThreadPoolExecutor(cores()) as pool, bar(f"check {layer}", reel.length) as progress:
        measured = pool.map(lambda batch: measure(*batch[1:]), batches)
        for (index, _, frames), found in zip(batches, measured, strict=True):
            rows += [{"frame": n, "shot": index} | r for n, r in zip(frames, found, strict=True)]
            progress.update(len(frames))
    return pd.DataFrame(rows).astype(float).astype({"frame": int, "shot": int})


_MISSING: Row = {"missing": 1}


def measure_scan(reel: Reel) -> pd.DataFrame:
    layer, hashes, info = Layer(reel.store, SCAN), reel.hashes(SCAN), reel.need(Manifest).info

    def row(number: int) -> Row:
        try:
            frame = layer.read(number)
            for _ in read_cube(reel, SCAN_CUBE, number) if info.cubes else ():
                pass
        except FrameLost:
            return _MISSING
        sketch = qc_measures.frame_stats(frame, info.picture)
        return {
            "missing": 0,
            "altered": frame_hash(frame) != hashes[number],
            "non_finite": not np.isfinite(sketch.level),
            "level": sketch.level,
            "contrast": sketch.contrast,
        }

    table = _table(reel, SCAN, lambda _, frames: [row(number) for number in frames])
    fps = reel.need(Manifest).delivered.fps
    overrun = info.sound_seconds - float(reel.length / fps) if fps else 0
    return table.assign(
        least_contrast=table.get("contrast", table.missing).max(), sound_overrun=max(overrun, 0)
    )


class _Result(NamedTuple):
    sketch: FrameStats
    given: FrameStats
    clear: np.ndarray
    stored: Row


def measure_step(reel: Reel, step: Step) -> pd.DataFrame:
    """A layer against the layer that it was made from."""
    picture = reel.need(Manifest).info.picture
    source, target, traces = (
        Layer(reel.store, name) for name in (step.source, step.layer, step.kind.trace)
    )

    def measure(shot: Shot, frames: range) -> list[Row]:
        receipts = [reel.get(Receipt, step.layer, piece) for piece in step.pieces(shot)]

        @lru_cache(4)
        def given(number: int) -> FrameStats:
            return qc_measures.frame_stats(source.read(number), picture)

        @lru_cache(2)
        def result(number: int) -> _Result | None:
            receipt = next((r for r in receipts if r and number in r.shot.frames), None)
            if receipt is None:
                return None
            try:
                frame, trace = target.read(number), traces.read(number)
            except FrameLost:
                return None
            place = number - receipt.shot.start
            written = receipt.hashes[place], receipt.trace_hashes[place]
            stored: Row = {
                "missing": 0,
                "altered": (frame_hash(frame), frame_hash(trace)) != written,
                "non_finite": number in receipt.non_finite,
            }
            replaced, summary = step.kind.read_trace(trace)
            made, clear = (
                qc_measures.frame_stats(frame, step.picture(picture)),
                qc_measures.undamaged(replaced),
            )
            return _Result(
                made, qc_measures.patched(given(number), made, clear), clear, stored | summary
            )

        def row(number: int) -> Row:
            before = result(number - 1) if number > shot.start else None
            if (own := result(number)) is None:
                return _MISSING
            made, original = own.sketch, own.given
            around = [given(n) for n in (number - 1, number + 1) if n in shot.frames]
            return own.stored | {
                "black": qc_measures.is_black(made, original, around),
                "frozen": before is not None
                and qc_measures.is_frozen(
                    [before.sketch, made], [before.given, original], before.clear & own.clear
                ),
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

        return [row(number) for number in frames]

    table = _table(reel, step.layer, measure)
    if "misfit" in table:  # A codebook is judged by a whole shot, not by an odd frame.
        table["misfit"] = table.groupby("shot").misfit.transform("mean")
    present = table[table.missing == 0]
    added = [_added_flicker(shot) for _, shot in present.groupby("shot")]
    return table.assign(added_flicker=pd.concat(added) if added else np.nan)


def _added_flicker(shot: pd.DataFrame) -> pd.Series:
    # Raising the contrast of a faded shot raises its flicker in proportion, which is no fault.
    stretch = max((shot.contrast.median() + 0.01) / (shot.input_contrast.median() + 0.01), 1)
    after, before = (
        qc_measures.flicker(shot[name].to_numpy()) for name in ("level", "input_level")
    )
    return pd.Series((after / stretch - 1.25 * before).clip(0), shot.index)
