import cv2
import numpy as np
import pytest
from scipy.linalg import sqrtm
from skimage.color import lab2rgb

from oldfilm.imaging import metrics
from oldfilm.imaging.warping_error import visible, warping_error


def test_delta_e_and_psnr():
    reference = np.zeros((2, 2, 3))
    np.testing.assert_allclose(metrics.delta_e(reference + np.array([3, 4, 0]) / 255, reference), 5)
    assert metrics.psnr(reference + 0.1, reference) == pytest.approx(20)
    assert metrics.psnr(reference, reference) == np.inf


@pytest.mark.parametrize(
    ("first", "second", "difference"),
    [  # Sharma, Wu and Dalal (2005), table 1.
        ((50, 2.5, 0), (73, 25, -18), 27.1492),
        ((50, 2.5, 0), (50, 0, -2.5), 4.3065),
        ((60.2574, -34.0099, 36.2677), (60.4626, -34.1751, 39.4387), 1.2644),
        ((22.7233, 20.0904, -46.694), (23.0331, 14.973, -42.5619), 2.0373),
    ],
)
def test_ciede2000_against_published_values(first, second, difference):
    pictures = (lab2rgb(np.array([[lab]], float)) for lab in (first, second))
    assert metrics.ciede2000(*pictures).item() == pytest.approx(difference, abs=1e-3)


def test_the_colour_map_runs_from_blue_to_red():
    assert metrics.colour_map(np.array([[0, 30, 99]]))[0].argmax(1).tolist() == [2, 1, 0]


def test_histograms():
    picture = np.array([[[0, 0.2, 1], [0, 0.4, 2]]])
    shares = metrics.histograms(picture)
    assert shares[[0, 1, 1, 2], [0, 51, 102, 255]].tolist() == [1, 0.5, 0.5, 1]
    green_panel = metrics.histogram_chart({"faded": picture})[180:360]
    assert green_panel[100, 10 + 2 * 51 - 2 : 10 + 2 * 51 + 3].min() < 200
    assert green_panel[100, 300].min() == 255


def test_ssim_is_the_mean_of_wangs_formula_over_windows():
    rng = np.random.default_rng(0)
    first = rng.random((13, 14, 3))
    second = 0.6 * first + 0.3 * rng.random(first.shape)
    bell = np.exp(-np.square(np.arange(-5, 6)) / (2 * 1.5**2))
    weights, scores = np.outer(bell, bell).ravel(), []
    for y, x, channel in np.ndindex(3, 4, 3):
        windows = [image[y : y + 11, x : x + 11, channel].ravel() for image in (first, second)]
        a, b = np.average(windows, 1, weights)
        spread = np.cov(windows, aweights=weights, ddof=0)
        brightness = (2 * a * b + 0.01**2) / (a * a + b * b + 0.01**2)
        scores.append(brightness * (2 * spread[0, 1] + 0.03**2) / (spread.trace() + 0.03**2))
    assert metrics.ssim(first, second) == pytest.approx(np.mean(scores))
    assert np.isnan(metrics.ssim(first[:10], second[:10]))


@pytest.mark.filterwarnings("ignore:Matrix is")
@pytest.mark.parametrize("samples", [4, 50])
def test_the_frechet_distance_against_a_matrix_root(samples):
    rng = np.random.default_rng(0)
    first, second = rng.normal(size=(samples, 6)), rng.random((samples + 3, 6)) @ rng.random((6, 6))
    a, b = np.cov(first.T), np.cov(second.T)
    shift = np.sum(np.square(first.mean(0) - second.mean(0)))
    expected = shift + np.trace(a + b - 2 * sqrtm(a @ b).real)
    assert metrics.frechet_distance(first, second) == pytest.approx(expected)
    assert metrics.frechet_distance(first, first) == pytest.approx(0, abs=1e-9)


def test_what_is_covered_or_leaves_the_picture_is_not_visible():
    onward, backward = np.zeros((2, 4, 30, 2), np.float32)
    onward[:, 5:10, 0], backward[:, 8:13, 0] = 3, -3  # A post moves over columns 10 to 12.
    onward[:, 25:, 0], backward[:, 27:, 0] = 0.5, -0.5
    edges, covered, gone = [4, 9, 24], [10, 11, 12], [29]
    for row in visible(onward, backward):
        assert np.flatnonzero(~row).tolist() == sorted(edges + covered + gone)


def test_warping_error_sees_flicker_and_not_motion():
    noise = np.random.default_rng(0).random((80, 110, 3), np.float32)
    wall = cv2.normalize(cv2.GaussianBlur(noise, (0, 0), 2), None, 0.1, 0.8, cv2.NORM_MINMAX)
    first, second = wall[:-2, :-4].copy(), wall[2:, 4:].copy()
    assert warping_error(first, second, first, second) < np.mean(np.square(first - second)) / 500
    assert warping_error(first, second + 0.1, first, second) == pytest.approx(0.01, rel=0.02)
    assert warping_error(first, second, first, first) == pytest.approx(
        np.mean(np.square(first - second)), rel=0.01
    )
