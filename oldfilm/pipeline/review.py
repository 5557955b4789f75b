"""Gather what the review page shows."""

from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd

from oldfilm.imaging.colour import shrink, thumbnail
from oldfilm.pipeline.plan import layers, steps
from oldfilm.pipeline.process import Step
from oldfilm.pipeline.shots import shots_of
from oldfilm.report.page import PICTURE_SIDE, Comparison, Review, render
from oldfilm.schemas.manifest import Manifest, Verdict
from oldfilm.store.layer import FrameLost, Layer
from oldfilm.store.reel import Reel

_MOST_COMPARISONS = 60


def write_report(reel: Reel, target: Path) -> None:
    """The page for a reel that has been validated as far as it got."""
    verdicts: list[Verdict] = []
    for layer in layers(reel):
        if all(v.passed for v in verdicts) and (verdict := reel.get(Verdict, layer)):
            verdicts.append(verdict)
    comparisons = [
        comparison
        for step, verdict in zip(steps(reel), verdicts[1:], strict=False)
        for comparison in _compare(reel, step, verdict)
    ]
    review = Review(reel.name, reel.need(Manifest), shots_of(reel), verdicts, comparisons)
    target.write_text(render(review), encoding="utf-8")


def _compare(reel: Reel, step: Step, verdict: Verdict) -> list[Comparison]:
    """The frames that failed a check, then the most changed frame of each shot."""
    table = pd.read_csv(reel.table(step.layer)).query("missing == 0").set_index("frame")
    if table.empty:
        return []
    worst = table.sort_values("difference", ascending=False).drop_duplicates("shot")
    failed = [f.frames[0] for f in verdict.findings if f.frames and f.frames[0] in table.index]
    picture, comparisons = reel.need(Manifest).info.picture, []
    for number in list(dict.fromkeys([*failed, *worst.index]))[:_MOST_COMPARISONS]:
        with suppress(FrameLost):
            before, after = (
                thumbnail(Layer(reel.store, name).read(number), kind, PICTURE_SIDE)
                for name, kind in ((step.source, picture), (step.layer, step.picture(picture)))
            )
            trace = shrink(Layer(reel.store, step.kind.trace).read(number), PICTURE_SIDE)
            shot = int(table.shot[number])
            marks = trace / np.float32(255)
            comparisons.append(
                Comparison(step.layer, step.kind.trace, shot, number, before, after, marks)
            )
    return comparisons
