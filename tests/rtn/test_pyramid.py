"""Small frames stand in for 2K and 4K, under a lower limit on what the RTN sees."""

import cv2
import numpy as np
import pytest
import torch

from oldfilm.rtn import pyramid, weights
from oldfilm.rtn.pyramid import Scale
from oldfilm.rtn.refiner import Refiner
from oldfilm.stages.restore import Restore
from reels import psnr, shot, speckled


@pytest.fixture
def small_limit(monkeypatch):
    monkeypatch.setattr(pyramid, "_MOST_PIXELS", 13_000)


def enlarged(frames, factor):
    return [
        cv2.resize(f, None, fx=factor, fy=factor, interpolation=cv2.INTER_CUBIC) for f in frames
    ]


def changes(frames, mode="repair"):
    return np.array([change.rgb for change in Restore(mode)(frames, "cpu")])


def test_each_format_is_halved_to_at_most_half_of_2k():
    sizes = (576, 720), (1080, 1920), (1556, 2048), (3112, 4096)
    assert [Scale(*size).factor for size in sizes] == [1, 2, 2, 4]


@pytest.mark.parametrize("factor", [1.9, 3.7])
def test_large_dirt_goes_and_nothing_else_is_touched(small_limit, factor):
    clean, dirty = (enlarged(f, factor) for f in (shot(0, 5), speckled(shot(0, 5))))
    change = changes(dirty)
    assert psnr(dirty + change, clean) > psnr(dirty, clean) + 8
    assert change.any(-1).mean() < 0.04


def test_dust_too_fine_for_the_small_copy_goes(small_limit):
    clean, rng = enlarged(shot(1, 5), 4), np.random.default_rng(0)
    dirty = [frame.copy() for frame in clean]
    for frame in dirty:
        for y, x in rng.integers((370, 500), size=(30, 2)):
            frame[y : y + 2, x : x + 2] = 1
    assert psnr(dirty + changes(dirty), clean) > psnr(dirty, clean) + 4


def test_strips_have_no_seams_and_shrink_when_memory_runs_out(small_limit, monkeypatch, request):
    monkeypatch.setattr(weights, "fastest_type", lambda device: torch.float32)
    weights.ready.cache_clear()
    request.addfinalizer(weights.ready.cache_clear)
    frames = enlarged(speckled(shot(2, 3)), 3)
    whole, forward, refused = changes(frames, "enhance"), Refiner.forward, []

    def cramped(self, maps, *rest):
        if maps.shape[2] > 60:
            refused.append(maps.shape[2])
            raise torch.OutOfMemoryError
        return forward(self, maps, *rest)

    monkeypatch.setattr(Refiner, "forward", cramped)
    np.testing.assert_allclose(changes(frames, "enhance"), whole, atol=2e-4)
    assert 0 < len(refused) < 5
