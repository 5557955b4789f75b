"""What the review page draws from the tables of measurements, with no pixel read."""

import base64
from collections.abc import Callable, Collection
from functools import cache

import numpy as np
import pandas as pd

from oldfilm.imaging import qc_measures
from oldfilm.reel.plan import ReelPlan
from oldfilm.reel.queue import read_table
from oldfilm.report.content import CheckResult, Curve, Plot
from oldfilm.schemas.manifest import SCAN, Shot, Verdict
from oldfilm.schemas.recipe import Limits
from oldfilm.schemas.suites import FRAME_COUNT
from oldfilm.stages import CHECKS, Restore

_MOST_POINTS = 150_000
_FRAMES_WANTED, _MOST_TO_A_SHOT, _PEAKS = 24, 6, 3


class Tables:
    """The measurements of the layers that were judged, each with a row for every frame."""

    def __init__(self, plan: ReelPlan, verdicts: list[Verdict]) -> None:
        self.verdicts, self.shots, self.frames = verdicts, plan.shots, pd.RangeIndex(plan.length)
        self.steps = plan.steps[: max(len(verdicts) - 1, 0)]
        self.made = [step.layer for step in self.steps]
        self._tables = {v.layer: read_table(plan.reel.table(v.layer)) for v in verdicts}
        self.column, self._plotted = cache(self._column), cache(self._curves)

    def _column(self, layer: str, name: str) -> pd.Series:
        """One measurement of every frame, which is NaN where nothing was measured."""
        table = self._tables[layer].reindex(index=self.frames, columns=[name])
        return table[name].astype(float).replace([np.inf, -np.inf], np.nan)

    def of_shot(self, layer: str, shot: Shot) -> Callable[[str], np.ndarray]:
        return lambda name: self.column(layer, name).to_numpy()[shot.start : shot.stop]

    def change(self) -> pd.Series:
        """Each frame's mean change, as a share of white, summed over the stages."""
        each = (self.column(layer, "difference").fillna(0) for layer in self.made)
        return sum(each, pd.Series(0.0, self.frames))

    def ranked(self, linked: Collection[int | None] = ()) -> pd.DataFrame:
        """The frames to show: those that failed, then the most repaired, then the most changed.

        Each shot has one. The reel's first are there whatever their shots, as are the peaks of
        its plots and the `linked` frames. The columns are `shot`, `failed`, `area` and `change`.
        """
        lengths = [len(shot.frames) for shot in self.shots]
        middles = np.repeat([(shot.start + shot.stop) // 2 for shot in self.shots], lengths)
        failed, worst = set[int](), set[int]()
        for verdict in self.verdicts:
            for finding in (finding for finding in verdict.findings if finding.frames):
                values = self.column(verdict.layer, finding.check).to_numpy()[list(finding.frames)]
                failed.update(finding.frames)
                worst.add(finding.frames[values.argmax()])
        table = pd.DataFrame(
            {
                "shot": np.repeat(range(len(lengths)), lengths),
                "failed": self.frames.isin(failed),
                "worst": self.frames.isin(worst),
                "area": self.column(Restore.layer, "defect_area").fillna(0)
                if Restore.layer in self.made
                else 0.0,
                "change": self.change(),
                "central": -np.abs(self.frames - middles),
            }
        ).sort_values(["failed", "worst", "area", "change", "central"], ascending=False)
        place = table.groupby("shot").cumcount()
        allowed = min(_FRAMES_WANTED // len(lengths), _MOST_TO_A_SHOT)
        further = (place < allowed) & (table.failed | (table.change > 0))
        changed = table[table.failed | (table.area > 0) | (table.change > 0)]
        curves = (pd.Series(c) for plot in self._plotted().values() for c in plot.values())
        peaks = [frame for each in curves for frame in each[each > 0].nlargest(_PEAKS).index]
        chosen = table.index.isin([*changed.index[:_FRAMES_WANTED], *peaks, *linked])
        return table[(place == 0) | further | chosen]

    def outcomes(self, verdict: Verdict, limits: Limits) -> list[CheckResult]:
        """Each check with its limit, and the measured value that came nearest to failing."""

        def result(
            name: str, reason: str, limit: str, worst: str, frame: int | None
        ) -> CheckResult:
            passed = verdict.checks[name]
            waived = not passed and all(finding.check != name for finding in verdict.findings)
            return CheckResult(name, passed, reason, limit, worst, frame, waived)

        results, length, rows = [], len(self.frames), len(self._tables[verdict.layer])
        if FRAME_COUNT in verdict.checks:
            reason = f"not all {length} frames are there"
            results.append(result(FRAME_COUNT, reason, f"exactly {length:,}", f"{rows:,}", None))
        for check in (check for check in CHECKS[verdict.layer] if check.name in verdict.checks):
            bound, values = limits.bound(check), self.column(verdict.layer, check.name)
            limit, worst = f"at {'least' if check.is_least else 'most'} {bound:g}", "not measured"
            frame = None
            if values.notna().any():
                at = int(values.idxmin() if check.is_least else values.idxmax())
                worst, frame = (
                    f"{values[at]:.3g}",
                    at if values[at] and check.scope != "reel" else None,
                )
                if bound == 0 and not check.is_least:
                    limit, worst = "0 frames", f"{int((values > 0).sum()):,}"
            results.append(result(check.name, check.reason, limit, worst, frame))
        return results

    def plots(self) -> list[Plot]:
        stride = stride_for(len(self.frames))
        return [
            Plot(title=title, stride=stride, curves=[curve(*c, stride) for c in curves.items()])
            for title, curves in self._plotted().items()
        ]

    def _curves(self) -> dict[str, dict[str, np.ndarray]]:
        wanted: dict[str, dict[str, np.ndarray]] = {}
        if self.verdicts and len(self.shots) < len(self.frames):
            # Later stages change contrast, and with it the size of the same flicker.
            after = [Restore.layer] if Restore.layer in self.made else self.made[:1]
            flicker = {layer: self._flicker(layer) for layer in (SCAN, *after)}
            wanted["Flicker, as a share of white"] = flicker
        for step in self.steps:
            for name, title in step.kind.plots.items():
                layer = step.source if name.startswith("input_") else step.layer
                wanted[title] = wanted.get(title, {}) | {
                    layer: self.column(step.layer, name).to_numpy()
                }
        if self.made and len(self.frames) > 1:
            wanted["Mean change, as a share of white"] = {"all stages": self.change().to_numpy()}
        return wanted

    def _flicker(self, layer: str) -> np.ndarray:
        levels = self.column(layer, "level").to_numpy()
        flicker = np.zeros(len(levels))
        for shot in self.shots:
            known = shot.start + np.flatnonzero(np.isfinite(levels[shot.start : shot.stop]))
            flicker[known] = qc_measures.flicker(levels[known])
        return flicker


def stride_for(frames: int) -> int:
    """How many frames of a reel share one point of a curve."""
    return -(-frames // _MOST_POINTS)


def curve(name: str, values: np.ndarray, stride: int) -> Curve:
    peaks = np.maximum.reduceat(np.nan_to_num(values), np.arange(0, len(values), stride))
    peak = float(peaks.max())
    shares = np.ceil(65535 * (peaks / (peak or 1))).astype("<u2")
    return Curve(name=name, peak=peak, values=base64.b64encode(shares.data).decode())
