"""The frames that a restorer should look at first, from the tables of measurements alone."""

from collections.abc import Callable, Iterable, Sequence
from io import BytesIO
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from oldfilm.reel.plan import ReelPlan
from oldfilm.schemas.location import Location
from oldfilm.schemas.manifest import Finding, Verdict
from oldfilm.stages import Restore

type Kind = Literal["failed", "largest", "uncertain", "left"]

_MOST, _MOST_FAILED = 40, 200
"""Frames of each kind."""
_APART = 12
"""In frames. One scratch or one splice takes one place in the queue."""
_KINDS: dict[Kind, tuple[str, str]] = {
    "largest": ("defect", "{} of the frame was repaired"),
    "uncertain": ("uncertain", "uncertain repairs on {} of the frame"),
    "left": ("suspected", "likely damage left on {} of the frame"),
}
COLUMNS = {f"{name}_{part}" for name, _ in _KINDS.values() for part in ("area", "x", "y")}


class ToCheck(NamedTuple):
    frame: int
    kind: Kind
    reason: str
    place: tuple[float, float] | None = None
    """The middle of the largest such patch, as shares of the picture area, where that is known."""


def frames_to_check(plan: ReelPlan) -> list[ToCheck]:
    """What failed, then the largest repairs, the least certain, and damage that was left.

    Each kind has its worst frame first. A frame can be there for several reasons.
    """
    verdicts = filter(None, (plan.reel.get(Verdict, layer) for layer in plan.layers))
    findings = [finding for verdict in verdicts for finding in verdict.findings]
    restored = Restore.layer in plan.layers
    table = read_table(plan.reel.table(Restore.layer), COLUMNS.__contains__) if restored else None
    return queue_of(findings, table, [shot.start for shot in plan.shots])


def read_table(file: Location, wanted: Callable[[str], bool] = bool) -> pd.DataFrame:
    """The `wanted` columns of a layer's measurements, by frame. A lost table is empty."""
    try:
        text = BytesIO(file.read_bytes())
        return pd.read_csv(text, index_col="frame", usecols=lambda c: c == "frame" or wanted(c))
    except OSError, ValueError:
        return pd.DataFrame()


def queue_of(
    findings: Iterable[Finding], restored: pd.DataFrame | None, cuts: Sequence[int]
) -> list[ToCheck]:
    """The queue, from what failed and from the restored layer's measurements."""
    queue = [ToCheck(f.frames[0], "failed", f.reason) for f in findings if f.frames][:_MOST_FAILED]
    for kind, (name, reason) in _KINDS.items():
        if restored is None or f"{name}_area" not in restored:
            continue
        areas = restored[f"{name}_area"]
        for frame in _peaks(areas[areas > 0], cuts):
            place = restored.loc[frame].reindex([f"{name}_x", f"{name}_y"])
            middle = tuple(place.tolist()) if place.notna().all() else None
            queue.append(ToCheck(frame, kind, reason.format(_percent(areas[frame])), middle))
    return queue


def _peaks(values: pd.Series, cuts: Sequence[int]) -> list[int]:
    """The frames with the greatest values, no two of them near each other in one shot."""
    ranked = values.nlargest(_MOST * 2 * _APART).index
    chosen: list[tuple[int, int]] = []
    for frame, shot in zip(ranked.tolist(), np.searchsorted(cuts, ranked, "right"), strict=True):
        if all(own != shot or abs(frame - other) >= _APART for other, own in chosen):
            chosen.append((frame, shot))
        if len(chosen) == _MOST:
            break
    return [frame for frame, _ in chosen]


def _percent(share: float) -> str:
    return f"{np.format_float_positional(100 * share, 2, fractional=False, trim='-')}%"
