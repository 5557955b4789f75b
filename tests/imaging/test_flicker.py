import numpy as np
import pytest

from oldfilm.imaging import flicker

TIME = np.arange(80)
EXPOSURES = {
    "steady": TIME * 0.0,
    "fade out": np.log(np.interp(TIME, [40, 79], [1, 0.05])),
    "fade in": np.log(np.interp(TIME, [0, 30], [0.05, 1])),
    "lamp switched on": 0.7 * (TIME >= 33),
}


def corrected(exposure):
    steps = np.zeros((len(exposure), 4, flicker.TERMS))
    steps[1:, :, 0] = np.diff(exposure)[:, None]
    return exposure + flicker.corrections(steps)[:, 1, 0]


@pytest.mark.parametrize("name", EXPOSURES)
def test_exposure_without_flicker_is_not_touched(name):
    assert (corrected(EXPOSURES[name]) == EXPOSURES[name]).all()


@pytest.mark.parametrize("name", EXPOSURES)
@pytest.mark.parametrize("seed", range(5))
def test_flicker_goes_and_the_true_exposure_stays(name, seed):
    truth = EXPOSURES[name]
    flickering = truth + np.random.default_rng(seed).normal(0, 0.06, len(truth))
    after, before = (np.exp(x) - np.exp(truth) for x in (corrected(flickering), flickering))
    assert np.linalg.norm(after) < 0.75 * np.linalg.norm(before)


def test_a_gain_keeps_the_tint_and_spares_pure_white():
    frame = np.float32([[[0.2, 0.3, 0.4], [0.8, 0.9, 1], [1, 1, 1]]])
    gains = flicker.apply_gain(frame, np.log(0.8) * np.eye(flicker.TERMS)[[0, 0, 0]]) / frame
    np.testing.assert_allclose(gains[0], [[0.8] * 3, [0.8] * 3, [1] * 3], rtol=1e-5)
