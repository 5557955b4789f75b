import numpy as np
import pytest

from oldfilm.errors import OldfilmError
from oldfilm.imaging.spectra import render, resample

NM = np.linspace(380, 780, 240)


@pytest.mark.parametrize("seed", range(8))
def test_a_slope_survives_any_grid_in_either_order(seed):
    rng = np.random.default_rng(seed)
    bands = np.linspace(350, 900, rng.integers(30, 400))[:: rng.choice([-1, 1])]
    targets = np.linspace(400, 700, rng.integers(10, 300))
    np.testing.assert_allclose(resample(bands / 1000, bands, targets), targets / 1000, atol=2e-3)


def test_binning_is_the_mean_of_the_bands():
    cube = np.random.default_rng(0).random((2, 3, 240))
    binned = resample(cube, NM, NM.reshape(-1, 4).mean(1))
    np.testing.assert_allclose(binned, cube.reshape(2, 3, -1, 4).mean(-1), atol=1e-6)


def test_samples_that_are_not_finite_are_left_out():
    cube = np.full((3, 240), 0.5)
    cube[0, 9], cube[1] = np.inf, np.nan
    binned = resample(cube, NM, NM.reshape(-1, 4).mean(1))
    np.testing.assert_allclose(binned[[0, 2]], 0.5, atol=1e-6)
    assert np.isnan(binned[1]).all()
    np.testing.assert_allclose(render(cube, NM), [[0.7354] * 3, [0] * 3, [0.7354] * 3], atol=1e-3)


@pytest.mark.parametrize("bands", [NM[30:], NM[:-5], np.delete(NM, np.s_[60:140])])
def test_wavelengths_that_are_not_covered_are_refused(bands):
    with pytest.raises(OldfilmError, match="do not cover"):
        resample(np.ones(len(bands)), bands, NM)


@pytest.mark.parametrize(("lamp", "xy"), [("d65", (0.3127, 0.3290)), ("xenon", (0.3153, 0.3329))])
def test_grey_has_the_lamps_published_chromaticity(lamp, xy):
    light = ((render(np.full(240, 0.18), NM, lamp) + 0.055) / 1.055) ** 2.4
    xyz = [[0.4124, 0.3576, 0.1805], [0.2126, 0.7152, 0.0722], [0.0193, 0.1192, 0.9505]] @ light
    assert xyz[1] == pytest.approx(0.18, abs=1e-4)
    assert xyz[:2] / xyz.sum() == pytest.approx(xy, abs=3e-4)


def test_long_waves_are_red_and_infrared_cannot_be_shown():
    red, green, blue = render((NM > 600) * 1.0, NM)
    assert red > 0.9 > 0.1 > max(green, blue)
    with pytest.raises(OldfilmError, match="cannot be shown"):
        render(np.ones(240), NM + 500)
