import weakref

import numpy as np
import pytest
import torch

from oldfilm.imaging.colour import luma
from oldfilm.imaging.motion import coarse_flow, neighbours
from oldfilm.rtn import SHIPPED_WEIGHTS, weights
from oldfilm.rtn.guided_mask import GuidedMask
from oldfilm.rtn.inference import predict
from oldfilm.rtn.layers import box_mean, fold, warp
from oldfilm.rtn.swin import SwinBlock
from reels import shot, speckled


@pytest.fixture
def network():
    torch.manual_seed(0)
    return weights.load().requires_grad_(False)


def test_warp_fetches_from_where_the_flow_points():
    image = torch.rand(1, 3, 12, 16)
    flow = torch.tensor([2.0, -1.0]).view(1, 2, 1, 1).expand(1, 2, 12, 16)
    torch.testing.assert_close(warp(image, flow)[..., 1:, :-2], image[..., :-1, 2:])


def test_box_mean_and_fold_match_torch():
    image = torch.rand(2, 3, 12, 16)
    pooled = torch.nn.functional.avg_pool2d(image, (5, 9), 1, (2, 4), count_include_pad=False)
    torch.testing.assert_close(box_mean(image, 5, 9), pooled)
    assert torch.equal(fold(image, 4, torch.float32), torch.pixel_unshuffle(image, 4))


@pytest.mark.parametrize(("shift", "rows", "columns"), [(0, (4, 8), (0, 4)), (2, (2, 6), (0, 2))])
def test_attention_reaches_exactly_one_window(shift, rows, columns):
    block, tokens = SwinBlock(8, 2, 4, shift), torch.rand(1, 11, 9, 8)
    poked = tokens.clone()
    poked[0, 5, 1, 0] += 3
    expected = torch.zeros(11, 9, dtype=torch.bool)
    expected[slice(*rows), slice(*columns)] = True
    assert torch.equal((block(poked) != block(tokens))[0].any(-1), expected)


def test_the_guided_mask_blends_all_channels_alike():
    blend = GuidedMask(8)(torch.ones(1, 8, 5, 5), torch.zeros(1, 8, 5, 5))
    assert ((blend > 0) & (blend < 1)).all() and (blend == blend[:, :1]).all()


def test_streaming_gives_what_training_computes(network):
    frames = speckled(shot(0, 5, 48, 64))
    flows = [
        [coarse_flow(luma(frame), luma(frames[k])) for k in neighbours(n, 5)]
        for n, frame in enumerate(frames)
    ]
    whole, _, _ = network(
        torch.tensor(np.array(frames)).movedim(-1, 1)[:, None],
        torch.tensor(np.array(flows)).movedim(-1, 2)[:, None].contiguous(),
        torch.ones(1),
    )
    streamed = np.array([p.change for p in predict(network, frames, enhance=True)])
    np.testing.assert_allclose(streamed, whole[:, 0].movedim(1, -1), atol=1e-3)


@pytest.mark.parametrize(("altered", "watched"), [(0, 4), (6, 2)])
def test_the_recurrence_carries_distant_frames_both_ways(network, altered, watched):
    frames = shot(1, 7, 48, 64)
    before = list(predict(network, frames, enhance=True))[watched].change
    frames[altered] = frames[altered] * np.float32(0.7)
    assert (list(predict(network, frames, enhance=True))[watched].change != before).any()


def test_only_two_windows_of_features_are_held(network):
    alive, most = weakref.WeakSet(), 0
    network.encoder.register_forward_hook(lambda _, __, features: alive.add(features))
    for _ in predict(network, shot(2, 100, 32, 32), enhance=False):
        most = max(most, len(alive))
    assert 0 < most <= 36


def test_the_shipped_weights_say_how_they_were_made():
    runs = weights.read_record()["training"]["runs"]
    assert all(run["command"].startswith("oldfilm train ") and run["steps"] > 0 for run in runs)
    assert SHIPPED_WEIGHTS.stat().st_size < 10_000_000
