"""Score a result against a reference."""

from itertools import zip_longest

import cv2
import numpy as np

from oldfilm.errors import OldfilmError
from oldfilm.imaging import metrics
from oldfilm.imaging.colour import to_rgb
from oldfilm.pipeline.drafts import drafting
from oldfilm.pipeline.opening import open_any
from oldfilm.pipeline.places import Place, local
from oldfilm.pipeline.progress import bar
from oldfilm.schemas.recipe import CubeSettings


def evaluate(result: Place, reference: Place, out: Place | None = None) -> dict[str, float | None]:
    """The paper's dE, CIEDE2000 and PSNR over all frames. PSNR is None where nothing differs.

    Cubes are compared as sRGB under D65. The new folder `out` gets the colour map of dE and the
    histograms, for the frame that differs most.
    """
    scans = [open_any(local(place), CubeSettings(), alone=True) for place in (result, reference)]
    pictures = [scan.info.picture for scan in scans]
    if pictures[0].shape[:2] != pictures[1].shape[:2]:
        raise OldfilmError(f"{result} and {reference} differ in size: give two of the same.")
    rows, worst = [], (-1.0, np.empty(0), np.empty(0))
    pairs = zip_longest(*(scan.frames() for scan in scans))
    for pair in bar("evaluate", scans[0].expected_frames, pairs):
        if any(frame is None for frame in pair):
            raise OldfilmError(f"{result} and {reference} differ in length: give two of the same.")
        a, b = (to_rgb(*each).clip(0, 1) for each in zip(pair, pictures, strict=True))
        distance = float(metrics.delta_e(a, b).mean())
        rows.append((distance, metrics.ciede2000(a, b).mean(), 10 ** (-metrics.psnr(a, b) / 10)))
        worst = max(worst, (distance, a, b), key=lambda entry: entry[0])
    if out:
        _, a, b = worst
        with drafting(local(out), *(scan.path for scan in scans)) as folder:
            folder.mkdir()
            for name, picture in {
                "difference.png": metrics.colour_map(metrics.delta_e(a, b)),
                "histograms.png": metrics.histogram_chart({"result": a, "reference": b}),
            }.items():
                (folder / name).write_bytes(cv2.imencode(".png", picture[..., ::-1])[1].data)
    distance, ciede2000, squared = np.mean(rows, 0, float).tolist()
    psnr = round(-10 * float(np.log10(squared)), 3) if squared else None
    return {
        "frames": len(rows),
        "dE": round(distance, 3),
        "ciede2000": round(ciede2000, 3),
        "psnr": psnr,
    }
