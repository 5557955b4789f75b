"""A layer's table of measurements, gathered from its pieces."""

import numpy as np
import pandas as pd

from oldfilm.imaging import qc_measures
from oldfilm.pipeline.qc.pieces import measured_rows
from oldfilm.reel.plan import ReelPlan, Step

_WEAVES = "weave", "input_weave"


def _table(plan: ReelPlan, step: Step | None) -> pd.DataFrame:
    lengths = [len(shot.frames) for shot in plan.shots]
    places = {"frame": range(plan.length), "shot": np.repeat(range(len(lengths)), lengths)}
    return pd.DataFrame(places).join(pd.DataFrame(measured_rows(plan, step), dtype=float))


def measure_scan(plan: ReelPlan) -> pd.DataFrame:
    table, fps = _table(plan, None), plan.delivered.fps
    overrun = plan.info.sound_seconds - float(plan.length / fps) if fps else 0
    return table.assign(
        least_contrast=table.get("contrast", table.missing).max(),
        sound_overrun=max(overrun, 0),
        unclear_picture=float(plan.picture_is_unclear),
    )


def measure_step(plan: ReelPlan, step: Step) -> pd.DataFrame:
    table = _table(plan, step)
    # A shot that is only copied has none of the stage's own figures, and passes their checks.
    copied = [number for number, shot in enumerate(plan.shots) if not plan.stage(step, shot)]
    passing = table.shot.isin(copied) & (table.missing == 0)
    for check in step.kind.checks if passing.any() else ():
        figures = table.get(check.name, pd.Series(np.nan, table.index))
        bound = check.is_least * plan.recipe.limits.bound(check)
        table[check.name] = figures.mask(passing & figures.isna(), bound)
    for check in (c for c in step.kind.checks if c.scope == "shot" and c.name in table):
        table[check.name] = table.groupby("shot")[check.name].transform("mean")
    along = [_along_a_shot(shot) for _, shot in table[table.missing == 0].groupby("shot")]
    return table.assign(**pd.concat(along)) if along else table


def _along_a_shot(shot: pd.DataFrame) -> pd.DataFrame:
    """The measurements that depend on the rest of a frame's shot."""
    frozen = qc_measures.is_frozen(shot.movement.to_numpy(), shot.input_movement.to_numpy())
    # Raising the contrast of a faded shot raises its flicker in proportion, which is no fault.
    stretch = max((shot.contrast.median() + 0.01) / (shot.input_contrast.median() + 0.01), 1)
    after, before = (
        qc_measures.flicker(shot[name].to_numpy()) for name in ("level", "input_level")
    )
    added = (after / stretch - 1.25 * before).clip(0)
    columns = {"frozen": frozen.astype(float), "added_flicker": added}
    if "weave" in shot:
        after, before = ((shot[name].fillna(0) ** 2).mean() ** 0.5 for name in _WEAVES)
        columns["added_weave"] = np.full(len(shot), max(after - 1.1 * before, 0))
    return pd.DataFrame(columns, shot.index)
