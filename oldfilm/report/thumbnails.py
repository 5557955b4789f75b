"""One small before-and-after picture of a reel."""

from io import BytesIO

import cv2
import numpy as np
import pandas as pd

from oldfilm.imaging.display import preview
from oldfilm.reel.plan import ReelPlan
from oldfilm.report.frames import Frames
from oldfilm.report.pictures import eight_bit, jpegs, pixel_aspect
from oldfilm.schemas.manifest import SCAN, Verdict
from oldfilm.store.reel import Reel

_SIDE, _BYTES = 480, 150_000


def thumbnails(reel: Reel, most: int) -> list[tuple[str, str]]:
    """Captions and picture URLs of the most changed shots, with the scan beside the result."""
    plan = ReelPlan.of(reel)
    judged = [step for step in plan.steps if reel.get(Verdict, step.layer)]
    if not judged:
        return []
    frames, last, found = Frames(plan, judged), judged[-1].layer, []
    table = pd.read_csv(BytesIO(reel.table(last).read_bytes())).query("missing == 0")
    if table.empty:
        return []
    aspect = float(np.clip(pixel_aspect(plan.info), 0.25, 4))
    worst = table.sort_values("difference", ascending=False).drop_duplicates("shot").head(most)
    for shot, number in zip(worst.shot, worst.frame, strict=True):
        read = {layer: frames.read(layer, number) for layer in (SCAN, last)}
        pair = [preview(f, frames.pictures[n], _SIDE) for n, f in read.items() if f is not None]
        if len(pair) == 2:
            both = cv2.resize(np.hstack(pair), None, fx=max(aspect, 1), fy=max(1 / aspect, 1))
            [url] = jpegs([eight_bit(both)], _BYTES)
            found.append((f"Shot {shot}, frame {number}: as scanned, and {last}", url))
    return found
