import tracemalloc
from dataclasses import replace

import cv2
import numpy as np
import pytest
import torch
from safetensors.torch import load_file, save_file

import oldfilm
from oldfilm.rtn import SHIPPED_WEIGHTS, weights
from oldfilm.rtn.config import ABLATIONS
from oldfilm.rtn.layers import imagenet_scaled
from oldfilm.training import loop, tasks
from oldfilm.training.contaminants import Contaminants
from oldfilm.training.defects import make_templates
from oldfilm.training.discriminator import Discriminator
from oldfilm.training.examples import Examples
from oldfilm.training.footage import Footage
from oldfilm.training.muon import Muon
from oldfilm.training.perceptual import Perceptual
from oldfilm.training.replay import replayed
from reels import make_scan, psnr, read, shot

SMALL = {"batch": 1, "frames": 3, "side": 32, "checks": 2, "workers": 0}


@pytest.fixture(autouse=True)
def few_templates(monkeypatch):
    monkeypatch.setattr(tasks, "_TEMPLATES", 40)


@pytest.fixture(scope="module")
def vgg(tmp_path_factory):
    """VGG19's layers, narrow and random."""
    folder, state, number, inputs = tmp_path_factory.mktemp("vgg"), {}, 0, 3
    for depth in (2, 2, 4, 4, 4):
        for _ in range(depth):
            state[f"features.{number}.weight"] = torch.randn(6, inputs, 3, 3) / 5
            state[f"features.{number}.bias"] = torch.zeros(6)
            number, inputs = number + 2, 6
        number += 1
    save_file(state, folder / "model.safetensors")
    (folder / "config.json").write_text("{}")
    return str(folder)


@pytest.fixture(scope="module")
def footage(tmp_path_factory):
    folder = tmp_path_factory.mktemp("footage")
    for seed in range(2):
        make_scan(folder / f"clip{seed}.mkv", shot(seed))
        cv2.imwrite(str(folder / f"still{seed}.png"), np.uint8(255 * shot(seed + 2)[0].clip(0, 1)))
    return folder


@pytest.fixture(scope="module")
def templates():
    return make_templates(np.random.default_rng(0), 100)


@pytest.mark.parametrize("seed", range(10))
def test_dirt_lies_only_under_its_opacity(seed, templates):
    frame = np.full((90, 120, 3), 0.5, np.float32)
    dirt = Contaminants(np.random.default_rng(seed), templates, 90, 120)
    soiled, opacity = map(np.array, zip(*(dirt.soil(frame) for _ in range(20)), strict=True))
    assert opacity.any() and (soiled[opacity == 0] == 0.5).all()
    assert soiled.min() >= 0 and soiled.max() <= 1


def test_a_replay_draws_whole_examples_from_the_latest():
    made = ([torch.arange(n, n + 2), -torch.arange(n, n + 2)] for n in range(0, 100, 2))
    drawn = list(replayed(made, 10, torch.device("cpu")))
    assert all(torch.equal(first, -second) and len(first) == 2 for first, second in drawn)
    assert drawn[0][0].max() < 42 and drawn[-1][0].min() >= 90


@pytest.mark.parametrize("mode", ["repair", "enhance"])
def test_a_small_network_is_trained_and_scored_for_one_mode(footage, tmp_path, mode):
    plan = oldfilm.Plan(footage, tmp_path, size="small", mode=mode, steps=2, replay=8, **SMALL)
    assert [*weights.read_record(oldfilm.train(plan))["training"]["held_out_psnr"]] == [mode]


def test_a_pinhole_is_drawn_without_a_pass_over_the_frame():
    frame, opacity = np.full((900, 1200, 3), 0.5, np.float32), np.zeros((900, 1200), np.float32)
    dirt = Contaminants(np.random.default_rng(0), [], 900, 1200)
    tracemalloc.start()
    for _ in range(20):
        dirt._punch(frame, opacity)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert opacity.any() and peak < opacity.size


def test_outlines_without_a_polygon_are_refused(tmp_path):
    (tmp_path / "outlines.json").write_text("[]")
    with pytest.raises(oldfilm.OldfilmError, match="holds no polygon"):
        make_templates(np.random.default_rng(0), 3, tmp_path / "outlines.json")


def test_examples_repeat_exactly_and_repair_ones_differ_only_by_dirt(footage, templates):
    learned, held_out = Footage.read(footage)
    assert len(learned.clips + learned.stills) == 3 and len(held_out.clips) == 1
    examples = Examples(learned, templates, 3, 64, seed=0)
    made = [examples[number] for number in range(40)]
    assert all(np.array_equal(a, b) for a, b in zip(made[7], examples[7], strict=True))
    assert {float(example.enhance) for example in made} == {0, 1}
    for example in made:
        if not example.enhance:
            assert (
                np.abs(example.damaged - example.truth.astype(int))[example.defects == 0].mean() < 1
            )


@pytest.mark.parametrize("preset", ["fidelity", "paper"])
def test_an_interrupted_run_resumes_to_the_same_weights(
    footage, vgg, preset, tmp_path, monkeypatch
):
    plan = oldfilm.Plan(footage, tmp_path / "whole", steps=4, preset=preset, vgg=vgg, **SMALL)
    best = oldfilm.train(plan)
    assert weights.load(best).head.weight.any()

    step = loop.Optimiser.step

    def interrupted(self, rate, raft_rate, steps_done):
        if steps_done == 2:
            raise KeyboardInterrupt
        step(self, rate, raft_rate, steps_done)

    plan = replace(plan, out=tmp_path / "parts")
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(loop, "_CHECKPOINT_SECONDS", 0)
        patch.setattr(loop.Optimiser, "step", interrupted)
        oldfilm.train(plan)
    oldfilm.train(plan)
    whole, parts = (load_file(tmp_path / n / "checkpoint.safetensors") for n in ("whole", "parts"))
    torch.testing.assert_close(parts, whole, rtol=0, atol=0)


def test_degrade_is_seeded_and_keeps_the_format(tmp_path):
    clean = make_scan(tmp_path / "clean.mkv", shot(0))
    a, b, c = (
        read(oldfilm.degrade(clean, tmp_path / f"{n}.mkv", seed=seed))
        for n, seed in enumerate((1, 1, 2))
    )
    assert (a == b).all() and (a != c).any() and a.shape == read(clean).shape
    assert 12 < psnr(a / 1023, read(clean) / 1023) < 35


def test_the_paper_preset_has_its_weights_and_schedule(footage):
    plan = oldfilm.Plan(footage, footage, preset="paper")
    assert (plan.batch, plan.side, plan.rate) == (4, 256, 2e-4)
    shares = 0.2, 0.3, 0.5, 0.75
    rates = [loop.Progress(round(share * plan.steps)).rates(plan) for share in shares]
    expected = [(2e-4, 0), (2e-4, 2.5e-5), (2e-4, 2.5e-5), (1e-4, 1.25e-5)]
    np.testing.assert_allclose(rates, expected)


def test_the_perceptual_loss_grows_with_the_difference_and_taps_the_right_layers(vgg):
    loss, clip = Perceptual(vgg), torch.rand(2, 1, 3, 32, 32)
    noise = torch.randn_like(clip)
    assert 0 == loss(clip, clip) < loss(clip + 0.02 * noise, clip) < loss(clip + 0.2 * noise, clip)
    whole = torch.nn.Sequential(*(x for b in loss.blocks for x in (*b, torch.nn.MaxPool2d(2))))
    taps = loss._features(clip[0])
    # relu2_2, relu3_2, relu4_2 and relu5_2, as torchvision numbers VGG19.
    for block, layer in (2, 8), (3, 13), (4, 22), (5, 31):
        torch.testing.assert_close(taps[block], whole[: layer + 1](imagenet_scaled(clip[0])))


def test_the_discriminator_learns_to_score_clean_film_higher():
    torch.manual_seed(0)
    critic, clean = Discriminator(), torch.full((3, 1, 3, 16, 16), 0.5)
    fake, adam = clean + 0.3 * torch.randn_like(clean), torch.optim.Adam(critic.parameters(), 2e-4)
    for _ in range(3):
        adam.zero_grad()
        critic.loss(fake, clean).backward()
        adam.step()
    assert critic.generator_loss(clean) < critic.generator_loss(fake)


@pytest.mark.parametrize("without", [None, *ABLATIONS])
def test_the_paper_size_and_its_ablations_train_and_then_restore(footage, tmp_path, without):
    plan = oldfilm.Plan(footage, tmp_path / "run", steps=2, size="paper", without=without, **SMALL)
    own = oldfilm.train(plan)
    network = weights.load(own)
    names = " ".join(network.state_dict())
    assert (network.config.state, network.config.fold) == (16, 1)
    assert ("qkv" in names, "regress" in names) == (
        without != "transformer",
        without != "guided-mask",
    )
    scan = make_scan(tmp_path / "scan.mkv", shot(0, 3, 32, 48))
    ours = read(oldfilm.restore(scan, tmp_path / "own.mkv", "enhance", weights=own))
    assert (ours != read(oldfilm.restore(scan, tmp_path / "shipped.mkv", "enhance"))).any()


def test_refining_moves_the_refiner_alone(footage, tmp_path):
    plan = oldfilm.Plan(
        footage, tmp_path, start=SHIPPED_WEIGHTS, task="refine", steps=3, rate=0.1, **SMALL
    )
    before, after = load_file(SHIPPED_WEIGHTS), load_file(oldfilm.train(plan))
    assert {name.split(".")[0] for name in before if not before[name].equal(after[name])} == {
        "refiner"
    }


@pytest.mark.parametrize("task", ["blotches", "scratches"])
def test_a_detector_trains_and_loads(footage, tmp_path, task):
    trained = oldfilm.train(oldfilm.Plan(footage, tmp_path, steps=2, task=task, **SMALL))
    assert weights.load_detector(task, trained).head.weight.any()


def test_muon_steps_as_torchs_does():
    ours = torch.randn(24, 10, generator=torch.Generator().manual_seed(0))
    theirs, muon = ours.clone(), Muon([ours])
    ours.grad, theirs.grad, muon.param_groups[0]["lr"] = ours.sin(), ours.sin(), 0.1
    muon.step()
    torch.optim.Muon([theirs], 0.1, 0.03, adjust_lr_fn="match_rms_adamw").step()
    torch.testing.assert_close(ours, theirs, atol=3e-3, rtol=0)


def test_colourising_trains_from_the_restoration_weights(footage, matcher, tmp_path):
    options = {"start": SHIPPED_WEIGHTS, "task": "colourise", "pool": 1, "matcher": matcher}
    trained = oldfilm.train(oldfilm.Plan(footage, tmp_path, steps=2, **options, **SMALL))
    assert weights.load(trained, lab=True).head.weight.any()
    with pytest.raises(oldfilm.OldfilmError, match="is weights for colourising"):
        weights.load(trained)


@pytest.mark.parametrize("ground", ["white", "black", "clear"])
def test_a_users_template_is_read_whatever_its_ground(tmp_path, ground):
    mark = np.zeros((40, 60), np.uint8)
    mark[10:20, 15:40] = 200
    picture = {"white": 255 - mark, "black": mark, "clear": np.dstack([0 * mark] * 3 + [mark])}
    cv2.imwrite(str(tmp_path / "hair.PNG"), picture[ground])
    own = make_templates(np.random.default_rng(0), 2, pictures=tmp_path)[-1]
    np.testing.assert_allclose(own.opacity, mark / 200)
