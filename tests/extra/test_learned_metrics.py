"""The libraries behind LPIPS, NIQE, BRISQUE and FID. Stand-in weights test only the wiring."""

from importlib.resources import files

import cv2
import numpy as np
import pytest
import torch
from safetensors.torch import load_file
from skimage import data
from torch.nn import functional as F

import oldfilm
from oldfilm.api.evaluation import learned_metrics
from oldfilm.api.evaluation.learned_metrics import INCEPTION, VGG16, load
from oldfilm.errors import OldfilmError
from reels import make_scan, read, shot

PHOTOGRAPH = np.float32(data.astronaut() / 255)
BLURRED = cv2.GaussianBlur(PHOTOGRAPH, (0, 0), 2)


@pytest.fixture
def hub(torchvision):
    return pytest.importorskip("huggingface_hub")


@pytest.fixture
def empty_hub(hub, monkeypatch, tmp_path):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "hub"))
    return hub


def test_missing_weights_are_named_and_fetched_only_when_asked(empty_hub, tmp_path, monkeypatch):
    asked = []

    def download(name, *_, **__):
        asked.append(name)
        raise ConnectionError

    monkeypatch.setattr(empty_hub, "hf_hub_download", download)
    monkeypatch.setattr(torch.hub, "download_url_to_file", download)
    reel = make_scan(tmp_path / "reel.mkv", shot(0, 2))
    for fetch, reason in (False, "run once with --fetch"), (True, "could not be fetched"):
        scores = oldfilm.evaluate(reel, reel, fetch=fetch)
        for name in "lpips", "niqe", "fid":
            assert scores[name] is None and reason in scores["unavailable"][name]
        assert len(asked) == 3 * fetch
    assert asked[-1].endswith(INCEPTION)


@pytest.mark.usefixtures("torchvision")
def test_damaged_weights_give_no_number(checkpoints):
    (checkpoints / INCEPTION).write_bytes(b"cut short")
    with pytest.raises(OldfilmError, match="did not load"):
        load("fid", False)


def test_lpips_is_equation_1_of_its_paper(hub, monkeypatch):
    if not (path := hub.try_to_load_from_cache(*VGG16)):
        pytest.skip(f"needs `hf download {' '.join(VGG16)}`")
    trunk, calibration = load_file(path), files("lpips") / "weights" / "v0.1" / "vgg.pth"
    calibration = torch.load(calibration, "cpu", weights_only=True)
    pair = np.stack([PHOTOGRAPH, BLURRED])[:, 80:128, 180:244]
    scaled = (pair - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    features, expected = torch.tensor(scaled).float().permute(0, 3, 1, 2), 0
    for block, layers in enumerate([(0, 2), (5, 7), (10, 12, 14), (17, 19, 21), (24, 26, 28)]):
        for layer in layers:
            kernel, bias = (trunk[f"features.{layer}.{part}"] for part in ("weight", "bias"))
            features = F.conv2d(features, kernel, bias, padding=1).relu()
        squares = F.normalize(features).diff(dim=0).square()
        expected += (calibration[f"lin{block}.model.1.weight"] * squares).sum(1).mean().item()
        features = F.max_pool2d(features, 2)
    lpips = load("lpips", False)
    assert lpips(*pair) == pytest.approx(expected, rel=1e-4) and lpips(pair[0], pair[0]) == 0
    assert np.isnan(lpips(*pair[:, :15])) and lpips(*pair[:, :16, :16]) > 0
    halves = lpips(*pair[:, :, :32]), lpips(*pair[:, :, 32:])
    monkeypatch.setattr(learned_metrics, "LPIPS_TILE", 50)
    assert lpips(*pair) == pytest.approx(np.mean(halves))


def test_niqe_is_zero_for_the_picture_that_its_model_was_fitted_to(
    empty_hub, tmp_path, monkeypatch
):
    from deepinv.loss.metric import NIQE

    picture, weights = PHOTOGRAPH[:288, :288], tmp_path / "fitted.pt"
    codes = 255 * torch.from_numpy(picture).permute(2, 0, 1)
    mean, _ = NIQE(None, round_tensor=True).create_weights([codes], 0)
    torch.save({"mu": mean, "cov": torch.eye(36)}, weights)  # Nine patches give no covariance.
    monkeypatch.setattr(empty_hub, "hf_hub_download", lambda *name: str(weights))
    niqe = load("niqe", True)
    assert niqe(picture) < 0.02 * niqe(BLURRED[:288, :288])
    assert np.isnan([niqe(picture[:191, :191]), niqe(0 * picture), niqe(0 * picture + 0.4)]).all()


@pytest.mark.usefixtures("torchvision")
def test_fid_is_the_distance_between_the_librarys_features(checkpoints, tmp_path, monkeypatch):
    from torch_fidelity.feature_extractor_inceptionv3 import FeatureExtractorInceptionV3

    with monkeypatch.context() as patch:
        patch.setattr(FeatureExtractorInceptionV3, "load_state_dict", lambda *_: None)
        patch.setattr(torch, "load", lambda *_, **__: None)
        inception = FeatureExtractorInceptionV3("random", ["2048"], "nothing")
    torch.manual_seed(0)
    for parameter in inception.parameters():
        if parameter.ndim == 4:
            torch.nn.init.kaiming_normal_(parameter)
    torch.save(inception.state_dict(), checkpoints / INCEPTION)
    reels = [make_scan(tmp_path / f"{n}.mkv", shot(n, 1) + shot(n + 2, 1)) for n in range(2)]
    codes = (torch.from_numpy(read(reel) / 1023 * 255).round().byte() for reel in reels)
    a, b = (inception(frames.permute(0, 3, 1, 2))[0].double() for frames in codes)
    # Two samples have a covariance of rank one, whose root is known.
    u, v = a[0] - a[1], b[0] - b[1]
    expected = (a - b).mean(0).square().sum() + (u @ u + v @ v) / 2 - (u @ v).abs()
    monkeypatch.setattr(learned_metrics, "find_spec", lambda name: name == "torch_fidelity")
    assert oldfilm.evaluate(*reels)["fid"] == pytest.approx(expected.item(), rel=1e-3)
    assert expected > 0.1


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_brisque_ranks_a_photograph_above_its_blurred_and_noisy_copies():
    pytest.importorskip("brisque")
    brisque = load("brisque", False)
    noise = np.random.default_rng(0).normal(0, 0.08, PHOTOGRAPH.shape)
    noisy = np.float32(PHOTOGRAPH + noise).clip(0, 1)
    assert 0 < brisque(PHOTOGRAPH) < 20 and 40 < brisque(noisy) < brisque(BLURRED) < 100
    assert np.isnan([brisque(0 * PHOTOGRAPH + 0.4), brisque(PHOTOGRAPH[:15])]).all()
