"""RAFT with random weights: what is tested is the wiring, not the flow."""

import copy
import io
from email.message import Message
from pathlib import Path
from urllib.error import URLError
from urllib.response import addinfourl

import numpy as np
import pytest
import torch

from oldfilm.errors import OldfilmError
from oldfilm.rtn import inference, raft, weights
from oldfilm.rtn.config import Config
from oldfilm.rtn.network import RTN
from oldfilm.training import loop
from oldfilm.training.plan import Plan
from reels import make_scan, shot

pytestmark = pytest.mark.usefixtures("torchvision")


@pytest.fixture(autouse=True)
def quick(monkeypatch):
    monkeypatch.setattr(raft, "_ITERATIONS", 2)
    torch.manual_seed(0)


@pytest.fixture
def network():
    network = RTN(Config(raft=True))
    torch.nn.init.normal_(network.head.weight, std=0.01)  # At zero it hides everything before it.
    return network


@pytest.fixture
def published(torchvision, checkpoints):
    """The place of the published weights."""
    return checkpoints / Path(torchvision.models.optical_flow.Raft_Large_Weights.DEFAULT.url).name


def run(network, height=32, width=40):
    frames = torch.rand(2, 1, 3, height, width, generator=torch.Generator().manual_seed(0))
    flows = torch.zeros(2, 1, 2, 2, height // 4, width // 4)
    return network(frames, flows, torch.ones(2, 1, 1, 1, 1), torch.zeros(1, 1, 1, 1))


@pytest.mark.parametrize(("height", "width"), [(8, 8), (24, 136)])
@torch.no_grad()
def test_the_network_takes_small_crops(network, height, width):
    maps, encoded = run(network, height, width)
    assert maps.shape == (2, 6, height, width) and maps.isfinite().all()
    assert encoded.flows.shape == (2, 2, 2, height // 4, width // 4) and encoded.flows.any()


@pytest.mark.parametrize(("height", "width"), [(37, 131), (132, 9)])
@torch.no_grad()
def test_raft_takes_odd_crops(network, height, width):
    flow = network.raft(*torch.rand(2, 1, 3, height, width))
    assert flow.shape == (1, 2, height // 4, width // 4) and flow.isfinite().all()


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_inference_in_either_precision(network, dtype):
    network.to(dtype, memory_format=torch.channels_last)
    frames = [np.pad(frame, ((0, 0), (0, 0), (0, 1))) for frame in shot(0, 2, 40, 48)]
    with torch.no_grad():
        predictions = inference.predict(network, inference.followed(frames, 2), 2)
        maps = torch.cat([prediction.maps for prediction in predictions])
    assert maps.shape == (2, 6, 40, 48) and maps.isfinite().all()


def test_a_gradient_reaches_raft_and_its_statistics_stay(network):
    before = copy.deepcopy(dict(network.raft.named_buffers()))
    run(network.train())[0].square().mean().backward()
    for name, part in network.raft.model.named_children():
        gradients = [parameter.grad for parameter in part.parameters()]
        assert all(gradient.isfinite().all() for gradient in gradients), name
        assert name == "corr_block" or any(gradient.any() for gradient in gradients), name
    # A copy fails if the network still holds part of the graph.
    torch.testing.assert_close(dict(copy.deepcopy(network).raft.named_buffers()), before)


@torch.no_grad()
def test_saved_weights_bring_raft_back(network, tmp_path):
    weights.save(network, tmp_path / "weights.safetensors", {})
    loaded = weights.load(tmp_path / "weights.safetensors")
    network.half().float()
    torch.testing.assert_close(loaded.state_dict(), network.state_dict(), rtol=0, atol=0)
    torch.testing.assert_close(run(loaded)[1].flows, run(network)[1].flows)


def test_fetch_takes_a_file_under_torch_home(network, published):
    state = raft.Raft().model.state_dict()
    torch.save(state, published)
    network.raft.fetch()
    torch.testing.assert_close(network.raft.model.state_dict(), state, rtol=0, atol=0)
    published.write_bytes(published.read_bytes()[:1000])
    with pytest.raises(OldfilmError, match="damaged"):
        network.raft.fetch()


@pytest.mark.parametrize("fault", [URLError("no route"), TimeoutError(), None])
def test_a_failed_download_says_what_to_copy_where(network, published, fault, monkeypatch, capsys):
    def urlopen(request):
        if fault:
            raise fault
        return addinfourl(io.BytesIO(b"a proxy's page"), Message(), request.full_url)

    monkeypatch.setattr(torch.hub, "urlopen", urlopen)
    with pytest.raises(OldfilmError, match=f"{published.name} into .* TORCH_HOME") as caught:
        network.raft.fetch()
    assert caught.value.__cause__ is fault or "invalid hash" in str(caught.value.__cause__)
    assert not published.exists() and not capsys.readouterr().out


def test_raft_learns_only_after_a_quarter_of_the_run(published, tmp_path, monkeypatch):
    first = raft.Raft().model.state_dict()
    torch.save(first, published)
    (tmp_path / "footage").mkdir()
    for seed in range(2):
        make_scan(tmp_path / "footage" / f"clip{seed}.mkv", shot(seed))
    step, moved = loop.Optimiser.step, []

    def watched(self, *arguments):
        step(self, *arguments)
        now = self.network.raft.model.state_dict()
        moved.append(any(not now[name].cpu().equal(first[name]) for name in first))

    monkeypatch.setattr(loop.Optimiser, "step", watched)
    small = {"batch": 1, "frames": 2, "side": 32, "checks": 1, "workers": 0}
    result = loop.train(Plan(tmp_path / "footage", tmp_path / "run", steps=8, flow="raft", **small))
    assert moved == [False] * 2 + [True] * 6
    assert weights.load(result).raft
