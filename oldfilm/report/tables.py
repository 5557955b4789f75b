"""What the review page draws from the tables of measurements, with no pixel read."""

import base64
from functools import cache
from io import BytesIO

import numpy as np
import pandas as pd

from oldfilm.imaging import qc_measures
from oldfilm.report.content import Curve, Outcome, Plot
from oldfilm.schemas.manifest import SCAN, Shot, Verdict
from oldfilm.schemas.recipe import Limits
from oldfilm.schemas.suites import WHOLE_REEL, suite
from oldfilm.stages.restore import Restore
from oldfilm.store.reel import Reel

_MOST_POINTS = 150_000
_FRAMES_WANTED, _MOST_TO_A_SHOT = 24, 6


class Tables:
    """The measurements of the layers that were judged, each with a row for every frame."""

    def __init__(self, reel: Reel, verdicts: list[Verdict], shots: list[Shot]) -> None:
        self.verdicts, self.shots = verdicts, shots
        self.frames = pd.RangeIndex(shots[-1].stop)
        self.made = [verdict.layer for verdict in verdicts if verdict.layer != SCAN]
        self._tables = {verdict.layer: _read(reel, verdict.layer) for verdict in verdicts}

    def column(self, layer: str, name: str) -> pd.Series:
        """NaN where nothing was measured."""
        table = self._tables[layer].reindex(index=self.frames, columns=[name])
        return table[name].astype(float).replace([np.inf, -np.inf], np.nan)

    def change(self) -> pd.Series:
        """Each frame's mean change, as a share of white, summed over the stages."""
        each = (self.column(layer, "difference").fillna(0) for layer in self.made)
        return sum(each, pd.Series(0.0, self.frames))

    def ranked(self) -> pd.DataFrame:
        """The frames to show, one or more of each shot: those that failed, then the most changed.

        It is indexed by frame, and has the columns `shot`, `failed` and `change`.
        """
        lengths = [len(shot.frames) for shot in self.shots]
        middles = np.repeat([(shot.start + shot.stop) // 2 for shot in self.shots], lengths)
        failed, worst, measured = set[int](), set[int](), cache(self.column)
        for verdict in self.verdicts:
            for finding in (finding for finding in verdict.findings if finding.frames):
                values = measured(verdict.layer, finding.check).to_numpy()[list(finding.frames)]
                failed.update(finding.frames)
                worst.add(finding.frames[values.argmax()])
        table = pd.DataFrame(
            {
                "shot": np.repeat(range(len(lengths)), lengths),
                "failed": self.frames.isin(failed),
                "worst": self.frames.isin(worst),
                "change": self.change(),
                "central": -np.abs(self.frames - middles),
            }
        ).sort_values(["failed", "worst", "change", "central"], ascending=False)
        place = table.groupby("shot").cumcount()
        allowed = min(_FRAMES_WANTED // len(lengths), _MOST_TO_A_SHOT)
        further = (place < allowed) & (table.failed | (table.change > 0))
        return table[(place == 0) | further]

    def outcomes(self, verdict: Verdict, limits: Limits) -> list[Outcome]:
        """Each check with its limit, and the measured value that came nearest to failing."""
        first: dict = {}
        for expectation in suite(verdict.layer, len(self.frames), limits).expectations:
            first.setdefault((expectation.meta or {})["check"], expectation)
        outcomes = []
        for check, expectation in first.items():
            if check not in verdict.checks:
                continue
            frame = None
            if hasattr(expectation, "column"):
                least, most = expectation.min_value, expectation.max_value
                limit = f"at most {most:g}" if least is None else f"at least {least:g}"
                values, worst = self.column(verdict.layer, expectation.column), "not measured"
                if values.notna().any():
                    at = int(values.idxmax() if least is None else values.idxmin())
                    worst = f"{values[at]:.3g}"
                    frame = at if values[at] and check not in WHOLE_REEL else None
                    if most == 0:
                        limit, worst = "0 frames", f"{int((values > 0).sum()):,}"
            else:
                limit = f"exactly {len(self.frames):,}"
                worst = f"{len(self._tables[verdict.layer]):,}"
            reason = expectation.meta["reason"]
            passed = verdict.checks[check]
            waived = not passed and all(finding.check != check for finding in verdict.findings)
            outcomes.append(Outcome(check, passed, reason, limit, worst, frame, waived))
        return outcomes

    def plots(self) -> list[Plot]:
        wanted = {}
        if self.verdicts and len(self.shots) < len(self.frames):
            # Later stages change contrast, and with it the size of the same flicker.
            flicker = {layer: self._flicker(layer) for layer in (SCAN, *self.made[:1])}
            wanted["Flicker, as a share of white"] = flicker
        if Restore.layer in self.made:
            area = self.column(Restore.layer, "defect_area").to_numpy()
            wanted["Changed area, as a share of the frame"] = {"repaired": area}
        if self.made and len(self.frames) > 1:
            wanted["Mean change, as a share of white"] = {"all stages": self.change().to_numpy()}
        stride = -(-len(self.frames) // _MOST_POINTS)
        return [
            Plot(title=title, stride=stride, curves=[_curve(*c, stride) for c in curves.items()])
            for title, curves in wanted.items()
        ]

    def _flicker(self, layer: str) -> np.ndarray:
        levels = self.column(layer, "level").to_numpy()
        flicker = np.zeros(len(levels))
        for shot in self.shots:
            known = shot.start + np.flatnonzero(np.isfinite(levels[shot.start : shot.stop]))
            flicker[known] = qc_measures.flicker(levels[known])
        return flicker


def _read(reel: Reel, layer: str) -> pd.DataFrame:
    try:
        return pd.read_csv(BytesIO(reel.table(layer).read_bytes()), index_col="frame")
    except (OSError, ValueError):
        return pd.DataFrame()


def _curve(name: str, values: np.ndarray, stride: int) -> Curve:
    peaks = np.maximum.reduceat(np.nan_to_num(values), np.arange(0, len(values), stride))
    peak = float(peaks.max())
    shares = np.ceil(65535 * (peaks / (peak or 1))).astype("<u2")
    return Curve(name=name, peak=peak, values=base64.b64encode(shares.data).decode())
