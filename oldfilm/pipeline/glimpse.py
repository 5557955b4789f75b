"""One small before-and-after picture of a reel."""

from io import BytesIO

import cv2
import numpy as np
import pandas as pd

from oldfilm.imaging.colour import thumbnail
from oldfilm.pipeline.plan import steps
from oldfilm.schemas.manifest import SCAN, Manifest, Verdict
from oldfilm.store.layer import Layer
from oldfilm.store.reel import Reel

_SIDE = 480


def glimpses(reel: Reel, most: int) -> list[tuple[str, bytes]]:
    """For the most changed shots, a caption and a JPEG of the scan beside the latest result."""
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
        pair = np.hstack([thumbnail(layer.read(frame), kind, _SIDE) for layer, kind in layers])
        jpeg = cv2.imencode(".jpg", np.rint(pair[..., ::-1].clip(0, 1) * 255).astype(np.uint8))[1]
        found.append((f"Shot {shot}, frame {frame}: as scanned, and {step.layer}", jpeg.tobytes()))
    return found
