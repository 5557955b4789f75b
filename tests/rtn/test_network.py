import json
import weakref

import numpy as np
import pytest
import torch
from safetensors.torch import load_file, save_file

from oldfilm.imaging.colour import luma
from oldfilm.rtn import COLOUR_WEIGHTS, DETECTOR_WEIGHTS, SHIPPED_WEIGHTS, weights
from oldfilm.rtn.config import Config
from oldfilm.rtn.guided_mask import GuidedMask
from oldfilm.rtn.inference import followed, predict
from oldfilm.rtn.layers import box_mean, conv, on_blocks, warp
from oldfilm.rtn.swin import SwinBlock
from oldfilm.training.examples import neighbour_flows
from reels import shot, speckled


@pytest.fixture
def network():
    torch.manual_seed(0)
    return weights.load().requires_grad_(False)


def test_warp_fetches_from_where_the_flow_points():
    image = torch.rand(1, 3, 12, 16)
    flow = torch.tensor([2.0, -1.0]).view(1, 2, 1, 1).expand(1, 2, 12, 16)
    torch.testing.assert_close(warp(image, flow)[..., 1:, :-2], image[..., :-1, 2:])


def test_box_mean_and_on_blocks_match_torch():
    image = torch.rand(2, 3, 12, 16)
    pooled = torch.nn.functional.avg_pool2d(image, (5, 9), 1, (2, 4), count_include_pad=False)
    torch.testing.assert_close(box_mean(image, 5, 9), pooled)
    layer, coarse = conv(3 * 16 + 2, 5), torch.rand(2, 2, 3, 4)
    plain = layer(torch.cat([torch.pixel_unshuffle(image, 4), coarse], 1))
    torch.testing.assert_close(on_blocks(layer, 4, [image], [coarse]), plain)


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


def maps(network, frames):
    given = (np.dstack([frame, np.ones_like(frame[..., 0])]) for frame in frames)
    return (
        prediction.maps
        for prediction in predict(network, followed(given, len(frames)), len(frames))
    )


@pytest.mark.parametrize("alone", [False, True])
def test_streaming_gives_what_training_computes(network, alone):
    frames = speckled(shot(0, 5, 48, 64))
    whole, _ = network(
        torch.tensor(np.array(frames)).movedim(-1, 1)[:, None],
        torch.tensor(neighbour_flows([*map(luma, frames)])).movedim(-1, 2)[:, None].contiguous(),
        torch.ones(5, 1, 1, 1, 1),
        torch.full((1, 1, 1, 1), float(alone)),
    )
    shots = [[frame] for frame in frames] if alone else [frames]
    streamed = torch.cat([each for frames in shots for each in maps(network, frames)])
    torch.testing.assert_close(streamed, whole, atol=5e-3, rtol=0)


@pytest.mark.parametrize("one_way", [False, True])
@pytest.mark.parametrize(("altered", "watched"), [(0, 4), (6, 2)])
def test_the_recurrence_carries_distant_frames_both_ways(network, altered, watched, one_way):
    network.config = Config(without=["bi-direction"] * one_way)
    frames = shot(1, 7, 48, 64)
    before = list(maps(network, frames))[watched]
    frames[altered] = frames[altered] * np.float32(0.7)
    assert list(maps(network, frames))[watched].equal(before) == (one_way and altered > watched)


def test_only_two_windows_of_features_are_held(network):
    alive, most = weakref.WeakSet(), 0
    network.encoder.register_forward_hook(lambda _, __, features: alive.add(features))
    for _ in maps(network, shot(2, 100, 32, 32)):
        most = max(most, len(alive))
    assert 0 < most <= 36


def test_float16_as_on_older_gpus_does_not_overflow(network):
    frames = speckled(shot(0, 3, 32, 32))
    single = torch.cat(list(maps(network, frames)))
    assert (torch.cat(list(maps(network.half(), frames))) - single).abs().mean() < 0.01


def test_weights_without_a_refiner_still_load(network, tmp_path):
    state = load_file(SHIPPED_WEIGHTS)
    state = {name: t for name, t in state.items() if not name.startswith(("refiner", "alone"))}
    sizes = dict(list(weights.read_record()["config"].items())[:7])
    save_file(state, tmp_path / "first.safetensors", {"config": json.dumps(sizes)})
    loaded = weights.load(tmp_path / "first.safetensors")
    assert loaded.head.weight.equal(network.head.weight) and not loaded.refiner.head.weight.any()


@pytest.mark.parametrize(
    "path",
    [SHIPPED_WEIGHTS, COLOUR_WEIGHTS, *DETECTOR_WEIGHTS.values()],
    ids=lambda path: path.stem,
)
def test_the_shipped_weights_say_how_they_were_made(path):
    runs = weights.read_record(path)["training"]["runs"]
    assert all(run["command"].startswith("oldfilm train ") and run["steps"] > 0 for run in runs)
    assert path.stat().st_size < 10_000_000
