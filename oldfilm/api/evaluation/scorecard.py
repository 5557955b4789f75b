"""The papers' metrics, gathered a frame at a time."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from oldfilm.api.evaluation import learned_metrics
from oldfilm.api.evaluation.learned_metrics import NIQE_PATCH, SMALLEST_SIDE
from oldfilm.errors import OldfilmError
from oldfilm.imaging import metrics
from oldfilm.imaging.warping_error import warping_error

_COMPARING = {"dE": 3, "ciede2000": 3, "psnr": 3, "ssim": 4, "lpips": 4, "fid": 3}
_BLIND = {"E_warp": 6, "niqe": 3, "brisque": 3}
"""The metrics that need a reference and those that do not, each with the decimals that it keeps."""

_NEEDS = {
    "ssim": f"frames at least {metrics.SSIM_WINDOW} pixels each way",
    "lpips": f"frames at least {SMALLEST_SIDE} pixels each way",
    "fid": "two frames or more",
    "E_warp": "two frames of one shot of film, with motion that can be followed",
    "niqe": f"frames that are not blank, and hold two squares of {NIQE_PATCH} pixels",
    "brisque": f"frames that are not blank, at least {SMALLEST_SIDE} pixels each way",
}


class Scorecard:
    """Takes a reel's frames in order. It keeps sums, the last frame, and FID's features."""

    def __init__(self, shots: Sequence[range], compared: bool, sample: int, fetch: bool) -> None:
        length = shots[-1].stop
        count = min(sample or length, length)
        self.sampled = {(2 * n + 1) * length // (2 * count) for n in range(count)}
        self.starts = {shot.start for shot in shots}
        self.decimals = _COMPARING | _BLIND if compared else _BLIND
        self.frames = 0
        self.previous: Sequence[np.ndarray] = ()
        self.sums: dict[str, np.ndarray] = defaultdict(lambda: np.zeros(2))
        self.features: list[list[np.ndarray]] = []
        self.models: dict[str, Callable[..., Any]] = {}
        self.missing: dict[str, str] = {}
        for name in ("lpips", "niqe", "brisque", "fid"):
            if name in self.decimals and (name != "fid" or length > 1):
                try:
                    self.models[name] = learned_metrics.load(name, fetch)
                except OldfilmError as error:
                    self.missing[name] = str(error)

    def add(self, pictures: Sequence[np.ndarray]) -> dict[str, float]:
        """Score a frame of the result, then its reference if any: float32 RGB in 0-1."""
        result, guide = pictures[0], pictures[-1]
        scores = {}
        if len(pictures) > 1:
            scores["dE"] = float(metrics.delta_e(result, guide).mean())
            scores["ciede2000"] = float(metrics.ciede2000(result, guide).mean())
            scores["squared"] = 10 ** (-metrics.psnr(result, guide) / 10)
            scores["ssim"] = metrics.ssim(result, guide)
        if self.frames not in self.starts:
            scores["E_warp"] = warping_error(self.previous[0], result, self.previous[-1], guide)
        for name, model in self.models.items():
            if name == "fid":
                self.features.append([model(picture) for picture in pictures])
            elif self.frames in self.sampled:
                scores[name] = model(*pictures) if name in _COMPARING else model(result)
        for name, score in scores.items():
            if np.isfinite(score):
                self.sums[name] += score, 1
        self.frames, self.previous = self.frames + 1, pictures
        return scores

    def totals(self) -> dict[str, Any]:
        """What `evaluate` returns."""
        means = {name: float(total / count) for name, (total, count) in self.sums.items()}
        if squared := means.get("squared"):
            means["psnr"] = -10 * float(np.log10(squared))
        if self.features:
            means["fid"] = metrics.frechet_distance(*np.stack(self.features, 1))
        scores = {
            name: round(means[name], places) if name in means else None
            for name, places in self.decimals.items()
        }
        unavailable = {
            name: self.missing.get(name, f"It needs {need}.")
            for name, need in _NEEDS.items()
            if name in scores and scores[name] is None
        }
        counts = {"frames": self.frames, "sampled": len(self.sampled)}
        return counts | scores | {"unavailable": unavailable}
