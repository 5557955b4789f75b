import numpy as np
import pytest
from skimage.color import lab2rgb

from oldfilm.imaging import metrics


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
