"""One small before-and-after picture of a reel."""

from io import BytesIO

import numpy as np
import pandas as pd

from oldfilm.imaging.display import preview
from oldfilm.reel.plan import steps
from oldfilm.report.pictures import eight_bit, jpegs
from oldfilm.schemas.manifest import SCAN, Manifest, Verdict
from oldfilm.store.layer import Layer
from oldfilm.store.reel import Reel

_SIDE, _BYTES = 480, 150_000


def thumbnails(reel: Reel, most: int) -> list[tuple[str, str]]:
    """For the most changed shots, a caption, and the scan beside the latest result as a URL."""
    judged = [step for step in steps(reel) if reel.get(Verdict, step.layer)]
    if not judged or not reel.length:
        return []
    step, picture = judged[-1], reel.need(Manifest).info.picture
    table = pd.read_csv(BytesIO(reel.table(step.layer).read_bytes())).query("missing == 0")
    if table.empty:
        return []
    worst = table.sort_values("difference", ascending=False).drop_duplicates("shot").head(most)
    layers = (
        (Layer(reel.store, SCAN), picture),
        (Layer(reel.store, step.layer), step.picture(picture)),
    )
    found = []
    for shot, frame in zip(worst.shot, worst.frame, strict=True):
        pair = np.hstack([preview(layer.read(frame), kind, _SIDE) for layer, kind in layers])
        [url] = jpegs([eight_bit(pair)], _BYTES)
        found.append((f"Shot {shot}, frame {frame}: as scanned, and {step.layer}", url))
    return found
