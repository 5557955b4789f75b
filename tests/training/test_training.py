from dataclasses import replace

import cv2
import numpy as np
import pytest
import torch
from safetensors.torch import load_file

import oldfilm
from oldfilm.rtn import weights
from oldfilm.training import loop
from oldfilm.training.contaminants import Contaminants
from oldfilm.training.defects import make_templates
from oldfilm.training.examples import Examples
from oldfilm.training.footage import Footage
from reels import make_scan, psnr, read, shot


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


def test_examples_repeat_exactly_and_repair_ones_differ_only_by_dirt(footage, templates):
    learned, held_out = Footage.read(footage)
    assert len(learned.clips + learned.stills) == 3 and len(held_out.clips) == 1
    examples = Examples(learned, templates, 3, 64, seed=0)
    made = [examples[number] for number in range(40)]
    assert all(np.array_equal(a, b) for a, b in zip(made[7], examples[7], strict=True))
    assert {float(example.enhance) for example in made} == {0, 1}
    for example in made:
        if not example.enhance:
            assert np.abs(example.damaged - example.truth.astype(int))[~example.defects].mean() < 1


def test_an_interrupted_run_resumes_to_the_same_weights(footage, tmp_path, monkeypatch):
    small = {"batch": 1, "frames": 3, "side": 32, "checks": 2, "workers": 0}
    plan = oldfilm.Plan(footage, tmp_path / "whole", steps=4, **small)
    best = oldfilm.train(plan)
    assert weights.load(best).head.weight.any()

    step = loop.Optimiser.step

    def interrupted(self, rate, steps_done):
        if steps_done == 2:
            raise KeyboardInterrupt
        step(self, rate, steps_done)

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
