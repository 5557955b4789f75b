"""Score a result, against a reference or by itself."""

from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from itertools import islice, zip_longest
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from oldfilm.api.evaluation.scorecard import Scorecard
from oldfilm.api.outputs import drafting
from oldfilm.errors import OldfilmError
from oldfilm.imaging import metrics
from oldfilm.imaging.colour import to_rgb
from oldfilm.media.envi.cube_scan import CubeScan
from oldfilm.pipeline.intake.preflight import AnyScan, open_any
from oldfilm.pipeline.shots import find_shots
from oldfilm.progress import bar
from oldfilm.rtn import SHIPPED_WEIGHTS
from oldfilm.schemas.recipe import Recipe
from oldfilm.store.paths import Place, local


def evaluate(
    result: Place,
    reference: Place | None = None,
    out: Place | None = None,
    *,
    sample: int = 8,
    fetch: bool = False,
    weights: Place | None = None,
) -> dict[str, Any]:
    """E_warp, NIQE and BRISQUE; with a reference also dE, CIEDE2000, PSNR, SSIM, LPIPS and FID.

    A metric that cannot be had is None, and `unavailable` maps it to a sentence on how to get it.
    PSNR is also None where nothing differs. E_warp follows the DIS flow of the reference if there
    is one, within shots. LPIPS, NIQE and BRISQUE see `sample` evenly spaced frames, or all if it
    is 0. Missing weights are downloaded only with `fetch`. Cubes are scored as sRGB under D65.

    The new folder `out` gets the histograms and the colour map of dE, for the frame that differs
    most. With no reference it gets the first frame's histograms. For a film it also gets the
    guided mask that the restoration `weights` make in the middle of `result`'s longest shot.
    """
    if sample < 0:
        raise OldfilmError(f"--sample is {sample}: give a number of frames, or 0 for all of them.")
    places = [result] if reference is None else [result, reference]
    scans = [open_any(local(place), Recipe(), alone=True) for place in places]
    if len({scan.info.picture.shape[:2] for scan in scans}) > 1:
        raise _unlike(scans, "size")
    with drafting(local(out), *(scan.path for scan in scans)) if out else nullcontext() as folder:
        shots = _shots(scans[-1])
        card = Scorecard(shots, reference is not None, sample, fetch)
        worst: tuple[float, Sequence[np.ndarray]] = -1.0, ()
        for pictures in bar("evaluate", scans[0].expected_frames, _side_by_side(scans)):
            distance = card.add(pictures).get("dE", 0)
            worst = max(worst, (distance, pictures), key=lambda entry: entry[0])
        if folder:
            _draw(folder, worst[1], _guided_mask(scans[0], max(shots, key=len), weights))
        return card.totals()


def _unlike(scans: list[AnyScan], how: str) -> OldfilmError:
    result, reference = (scan.path for scan in scans)
    return OldfilmError(f"{result} and {reference} differ in {how}: give two of the same.")


def _shots(scan: AnyScan) -> list[range]:
    if isinstance(scan, CubeScan):  # Each stands alone.
        return [range(number, number + 1) for number in range(len(scan.cubes))]
    if scan.info.kind == "sequence" and len(scan.files) == 1:
        return [range(1)]
    return [range(shot.start, shot.stop) for shot in find_shots(scan.path)]


def _side_by_side(scans: list[AnyScan]) -> Iterator[list[np.ndarray]]:
    pictures = [scan.info.picture for scan in scans]
    for frames in zip_longest(*(scan.frames() for scan in scans)):
        if any(frame is None for frame in frames):
            raise _unlike(scans, "length")
        yield [to_rgb(*each).clip(0, 1) for each in zip(frames, pictures, strict=True)]


def _guided_mask(scan: AnyScan, shot: range, weights: Place | None) -> dict[str, np.ndarray]:
    if len(shot) < 2:
        return {}
    from oldfilm.rtn.visualise import draw_guided_mask  # Deferred: it loads torch.

    middle = shot[len(shot) // 2]
    frames = islice(scan.frames(), max(middle - 3, shot.start), min(middle + 4, shot.stop))
    rgb = [to_rgb(frame, scan.info.picture) for frame in frames]
    return {"guided-mask.png": draw_guided_mask(rgb, local(weights or SHIPPED_WEIGHTS))}


def _draw(folder: Path, pictures: Sequence[np.ndarray], charts: dict[str, np.ndarray]) -> None:
    named = dict(zip(("result", "reference"), pictures, strict=False))
    charts["histograms.png"] = metrics.histogram_chart(named)
    if len(pictures) > 1:
        charts["difference.png"] = metrics.colour_map(metrics.delta_e(*pictures))
    folder.mkdir()
    for name, chart in charts.items():
        (folder / name).write_bytes(cv2.imencode(".png", chart[..., ::-1])[1].data)
