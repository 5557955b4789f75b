import numpy as np
import torch

from codebook.films import scene
from oldfilm.codebook import cast, cast_training
from oldfilm.training.fading import Fading, example, fade


def test_numpy_runs_the_network_that_torch_trains():
    rng, photos = np.random.default_rng(0), [np.uint8(255 * scene(1))]
    weights = cast_training.train(lambda: example(photos, rng, 32), steps=3)
    cells = rng.random((1, 5, 7, len(weights["centre"])), np.float32)
    tensors = {name: torch.from_numpy(array) for name, array in weights.items()}
    expected = cast.network(tensors, torch.from_numpy(cells), cast_training._convolve)
    for ours, theirs in zip(cast.network(weights, cells, cast._convolve), expected, strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-3)


def test_simulated_fading_is_pink_uneven_and_alike_in_every_frame():
    grey = np.full((2, 40, 60, 3), 0.4, np.float32)
    faded = fade(grey)
    assert faded.dtype == np.float32
    np.testing.assert_array_equal(faded[0], faded[1])
    assert (faded[..., 0] > faded[..., 1] + 0.05).all()
    assert np.ptp(faded[..., 0]) > 0.02
    np.testing.assert_allclose(fade(grey, Fading((0, 0, 0), (0, 0, 0))), grey, atol=1e-6)
