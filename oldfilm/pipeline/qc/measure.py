"""Read every stored frame back, and put what the checks need in a table."""

from collections.abc import Callable, Container, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from oldfilm.imaging import qc_measures
from oldfilm.imaging.colour import luma, move, thumbnail
from oldfilm.imaging.qc_measures import FrameStats
from oldfilm.imaging.threads import cores, in_parallel
from oldfilm.imaging.weave.tracking import weave
from oldfilm.progress import bar
from oldfilm.reel.plan import ReelPlan, Step
from oldfilm.reel.tiles import SCAN_CUBE, read_cube
from oldfilm.schemas.manifest import SCAN, Receipt, Shot
from oldfilm.store.layer import FrameLost, Layer, frame_hash

Row = dict[str, Any]

_TRANSFORM = "x_from_x", "x_from_y", "x_offset", "y_from_x", "y_from_y", "y_offset"
_TERMS = *_TRANSFORM, "margin_left", "margin_top", "margin_right", "margin_bottom"
_UNMOVED = 1, 0, 0, 0, 1, 0, 0, 0, 0, 0

_BATCH = 8, 100
"""Frames that one thread measures at a time. Each batch also reads the frames at its ends."""


def _table(plan: ReelPlan, layer: str, measure: Callable[[Shot, range], list[Row]]) -> pd.DataFrame:
    size = int(np.clip(plan.length / (8 * cores()), *_BATCH))
    batches = [
        (index, shot, range(start, min(start + size, shot.stop)))
        for index, shot in enumerate(plan.shots)
        for start in shot.frames[::size]
    ]
    rows = []
    with ThreadPoolExecutor(cores()) as pool, bar(f"check {layer}", plan.length) as progress:
        measured = pool.map(lambda batch: measure(*batch[1:]), batches)
        for (index, _, frames), found in zip(batches, measured, strict=True):
            rows += [{"frame": n, "shot": index} | r for n, r in zip(frames, found, strict=True)]
            progress.update(len(frames))
    return pd.DataFrame(rows).astype(float).astype({"frame": int, "shot": int})


_MISSING: Row = {"missing": 1}


def measure_scan(plan: ReelPlan) -> pd.DataFrame:
    reel, info, fps = plan.reel, plan.info, plan.delivered.fps
    layer, hashes = Layer(reel.store, SCAN), reel.hashes(SCAN)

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

    table = _table(plan, SCAN, lambda _, frames: [row(number) for number in frames])
    overrun = info.sound_seconds - float(plan.length / fps) if fps else 0
    return table.assign(
        least_contrast=table.get("contrast", table.missing).max(),
        sound_overrun=max(overrun, 0),
        unclear_picture=float(plan.picture_is_unclear),
    )


class _Result(NamedTuple):
    stats: FrameStats
    given: FrameStats
    clear: np.ndarray
    stored: Row


def measure_step(plan: ReelPlan, step: Step) -> pd.DataFrame:
    """Measure a layer against the layer that it was made from, moved as its frames were."""
    reel, picture, transforms = plan.reel, step.given, plan.reel.transforms(step.layer)
    source, target, traces = (
        Layer(reel.store, name) for name in (step.source, step.layer, step.kind.trace)
    )

    def measure(shot: Shot, frames: range) -> list[Row]:
        receipts = [reel.get(Receipt, step.layer, piece) for piece in step.pieces(shot)]
        # A shot that is only copied has none of the stage's own figures, and passes their checks.
        copied = () if plan.stage(step, shot) else step.kind.checks
        passing = {check.name: check.is_least * plan.recipe.limits.bound(check) for check in copied}

        @lru_cache(4)
        def given(number: int) -> FrameStats:
            return qc_measures.frame_stats(
                move(
                    source.read(number),
                    transforms.get(number),
                    picture,
                    plan.area.shown(number).slices,
                ),
                picture,
            )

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
            stored |= step.kind.measure(trace) | receipt.figures.get(number, {})
            terms = transforms.get(number, _UNMOVED if step.kind.moves_pixels else ())
            stored |= dict(zip(_TERMS, terms, strict=False))
            made = qc_measures.frame_stats(frame, step.made)
            clear = qc_measures.undamaged(trace * np.uint8(step.kind.trace_is_mask))
            return _Result(made, qc_measures.patched(given(number), made, clear), clear, stored)

        def row(number: int) -> Row:
            before = result(number - 1) if number > shot.start else None
            if (own := result(number)) is None:
                return _MISSING
            before = before or own
            made, original, both = own.stats, own.given, before.clear & own.clear
            around = [given(n) for n in (number - 1, number + 1) if n in shot.frames]
            return (
                passing
                | own.stored
                | {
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
            )

        return [row(number) for number in frames]

    table = _table(plan, step.layer, measure)
    for check in (c for c in step.kind.checks if c.scope == "shot" and c.name in table):
        table[check.name] = table.groupby("shot")[check.name].transform("mean")
    present = table[table.missing == 0]
    along = [_along_a_shot(shot) for _, shot in present.groupby("shot")]
    table = table.assign(**pd.concat(along)) if along else table
    if step.kind.moves_pixels and not present.empty:
        table = table.assign(**_weave(plan, source, target, present, transforms))
    return table


def _weave(
    plan: ReelPlan, source: Layer, target: Layer, present: pd.DataFrame, moved: Container[int]
) -> pd.DataFrame:
    """How much each frame jolts before and after, and how much more its shot does after."""

    def jolts(layer: Layer, frames: Sequence[int]) -> np.ndarray:
        picture, inside = layer.picture, plan.rectangle.slices
        greys = in_parallel(lambda n: luma(thumbnail(layer.read(n)[inside], picture, 480)), frames)
        return weave(greys)

    shots = []
    for _, rows in present.groupby("shot"):
        before = jolts(source, frames := rows.frame.tolist())
        after = jolts(target, frames) if any(frame in moved for frame in frames) else before
        added = max(np.sqrt(np.mean(after**2)) - 1.1 * np.sqrt(np.mean(before**2)), 0)
        shots.append(
            pd.DataFrame({"input_weave": before, "weave": after, "added_weave": added}, rows.index)
        )
    return pd.concat(shots)


def _along_a_shot(shot: pd.DataFrame) -> pd.DataFrame:
    """The measurements that depend on the rest of a frame's shot."""
    frozen = qc_measures.is_frozen(shot.movement.to_numpy(), shot.input_movement.to_numpy())
    # Raising the contrast of a faded shot raises its flicker in proportion, which is no fault.
    stretch = max((shot.contrast.median() + 0.01) / (shot.input_contrast.median() + 0.01), 1)
    after, before = (
        qc_measures.flicker(shot[name].to_numpy()) for name in ("level", "input_level")
    )
    added = (after / stretch - 1.25 * before).clip(0)
    return pd.DataFrame({"frozen": frozen.astype(float), "added_flicker": added}, shot.index)
