"""The metrics that need an optional library and its published weights.

A loader returns a function of float32 RGB pictures `(y, x, 3)` in 0-1, which gives NaN for a
picture that it cannot judge, or raises OldfilmError to say how to get the metric. Libraries are
slow to import, so their weights are looked for first. No library is left to download by itself.
"""

import os
import warnings
from collections.abc import Callable
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np

from oldfilm.errors import OldfilmError, sentence
from oldfilm.rtn.hub import hub_file

VGG16 = "timm/vgg16.tv_in1k", "model.safetensors"
"""torchvision's ImageNet weights, on which LPIPS was calibrated."""
PRISTINE = "deepinv/demo", "niqe_weights.pt"
INCEPTION = "weights-inception-2015-12-05-6726825d.pth"

SMALLEST_SIDE = 16
NIQE_PATCH = 96
LPIPS_TILE = 1024
"""Larger frames are scored in tiles, as LPIPS takes gigabytes for each million pixels."""


def load(metric: str, fetch: bool) -> Callable[..., Any]:
    """The function for lpips, niqe or brisque; for fid, one that gives a picture's features."""
    loader, library, extra = _LOADERS[metric]
    remedy = f"run pip install 'PATH[{extra}]', where PATH is oldfilm's clone or wheel"
    if not find_spec(library):
        raise OldfilmError(f"It needs the library {library}: {remedy}.")
    try:
        with warnings.catch_warnings(action="ignore"):  # Of their own deprecated calls.
            return loader(fetch)
    except OldfilmError:
        raise
    except Exception as error:  # A library built for another torch, or a damaged file of weights.
        raise OldfilmError(
            f"The library {library} or its weights did not load ({sentence(error)}): {remedy}, "
            "in a new environment, or delete the weights and fetch them again."
        ) from error


def _fetched(name: str, cache: Path, fetch: bool, download: Callable[[], Any]) -> Any:
    if not fetch:
        raise OldfilmError(f"Its weights, {name}, are not in {cache}: run once with --fetch.")
    try:
        return download()
    except Exception as error:  # Faults of network, name and disk share no narrower class.
        raise OldfilmError(
            f"Its weights, {name}, could not be fetched: run with --fetch on a connected machine, "
            f"and copy that machine's cache to {cache}."
        ) from error


def _from_hub(model: str, file: str, fetch: bool) -> str:
    cache = Path(import_module("huggingface_hub.constants").HF_HUB_CACHE)
    kept = hub_file(model, file, fetch=False)
    return kept or _fetched(f"{model}/{file}", cache, fetch, lambda: hub_file(model, file))


def _batch(picture: np.ndarray) -> Any:
    return import_module("torch").from_numpy(picture).permute(2, 0, 1)[None]


def _lpips(fetch: bool) -> Callable[[np.ndarray, np.ndarray], float]:
    """Zhang et al. (2018), version 0.1 on VGG16. Their library ships the calibration."""
    with import_module("safetensors").safe_open(_from_hub(*VGG16, fetch), "pt") as file:
        # `pnet_rand` only stops a download: every tensor of the trunk is replaced here.
        model = import_module("lpips").LPIPS(net="vgg", pnet_rand=True, verbose=False)
        names = {name: f"features.{name.partition('.')[2]}" for name in model.net.state_dict()}
        model.net.load_state_dict({name: file.get_tensor(key) for name, key in names.items()})
    model.requires_grad_(False)

    def tiles(picture: np.ndarray) -> list[np.ndarray]:
        rows, columns = (-(-side // LPIPS_TILE) for side in picture.shape[:2])
        strips = np.array_split(picture, rows)
        return [tile for strip in strips for tile in np.array_split(strip, columns, 1)]

    def score(picture: np.ndarray, reference: np.ndarray) -> float:
        if min(picture.shape[:2]) < SMALLEST_SIDE:
            return np.nan
        pairs = zip(tiles(picture), tiles(reference), strict=True)
        total = sum(a.size * model(_batch(a), _batch(b), normalize=True).item() for a, b in pairs)
        return total / picture.size

    return score


def _niqe(fetch: bool) -> Callable[[np.ndarray], float]:
    """Mittal et al. (2013), on 8-bit luma, against their model of pristine pictures."""
    weights, torch = _from_hub(*PRISTINE, fetch), import_module("torch")
    model = import_module("deepinv").metric.NIQE(weights, round_tensor=True, dtype=torch.float64)

    def score(picture: np.ndarray) -> float:
        if np.prod([side // NIQE_PATCH for side in picture.shape[:2]]) < 2:
            return np.nan
        try:
            return model(255 * _batch(picture).double()).item()
        except torch.linalg.LinAlgError:  # Fewer than two patches show anything.
            return np.nan

    return score


def _brisque(fetch: bool) -> Callable[[np.ndarray], float]:
    """Mittal et al. (2012). The library ships the regressor, so there is nothing to fetch."""
    model = import_module("brisque").BRISQUE()
    scale = model.scale_features
    # Some of its features are arrays of one number, which NumPy 2.4 does not take for numbers.
    model.scale_features = lambda features: scale(np.hstack(features))

    def score(picture: np.ndarray) -> float:
        if min(picture.shape[:2]) < SMALLEST_SIDE or not np.ptp(picture, axis=(0, 1)).any():
            return np.nan
        with np.errstate(all="ignore"):
            return float(model.score(picture.astype(float)))

    return score


def _inception(fetch: bool) -> Callable[[np.ndarray], np.ndarray]:
    """The 2048 features of the Inception network of 2015, which define FID."""
    hub = import_module("torch.hub")
    weights = Path(hub.get_dir(), "checkpoints", INCEPTION)
    module = "torch_fidelity.feature_extractor_inceptionv3"

    def download() -> None:
        weights.parent.mkdir(parents=True, exist_ok=True)
        hub.download_url_to_file(import_module(module).URL_INCEPTION_V3, weights, progress=False)

    if not weights.is_file():
        _fetched(INCEPTION, weights.parent, fetch, download)
    extractor = import_module(module).FeatureExtractorInceptionV3
    # The library would unpickle whatever the file holds.
    with patch.dict(os.environ, TORCH_FORCE_WEIGHTS_ONLY_LOAD="1"):
        model = extractor("inception", ["2048"], str(weights))
    return lambda picture: model((255 * _batch(picture)).round().byte())[0][0].numpy()


_LOADERS: dict[str, tuple[Callable[[bool], Callable[..., Any]], str, str]] = {
    "lpips": (_lpips, "lpips", "torchvision"),
    "niqe": (_niqe, "deepinv", "torchvision"),
    "brisque": (_brisque, "brisque", "brisque"),
    "fid": (_inception, "torch_fidelity", "torchvision"),
}
"""Each metric's loader, its library, and the extra that installs it."""
