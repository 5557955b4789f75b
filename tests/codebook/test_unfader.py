import subprocess
import sys
import tracemalloc
from itertools import pairwise

import cv2
import numpy as np
import pytest

from codebook.films import NM, cube, cube_book, error, fits, photo, photo_book, rgb_book, scene
from oldfilm.codebook import Capture, Unfader, build, codewords, far_share, to_trace
from oldfilm.errors import OldfilmError
from oldfilm.imaging.colour import shrink
from oldfilm.imaging.spectra import render
from oldfilm.training.fading import Fading, fade

METHODS = "fit", "nearest", "cluster"


def cosines(spectra, codewords):
    a, b = (x / np.linalg.norm(x.astype(float), axis=1)[:, None] for x in (spectra, codewords))
    return a @ b.T


@pytest.mark.parametrize("strength", [0.3, 1.0])
def test_fit_restores_a_cube_of_an_unseen_scene(strength):
    faded, truth = cube(scene(2), strength, 3), render(cube(scene(2)), NM)
    restored, distance = Unfader(cube_book(), "fit", NM).unfade(faded)
    assert restored.dtype == distance.dtype == np.float32
    assert error(render(restored, NM), truth) < min(3, error(render(faded, NM), truth) / 4)
    assert fits(distance)


def test_fit_leaves_an_unfaded_cube_alone():
    good = cube(scene(2))
    assert (Unfader(cube_book(), "fit", NM).unfade(good)[0] == good).all(-1).mean() > 0.99


def test_fit_keeps_grain():
    grain = np.random.default_rng(0).normal(0, 0.01, (144, 192, 3)).astype(np.float32)
    plain = np.full_like(grain, 0.5)
    unfader = Unfader(cube_book(), "fit", NM)
    grainy, smooth = (render(unfader.unfade(cube(x, 1))[0], NM) for x in (plain + grain, plain))
    truth = render(cube(plain + grain), NM) - render(cube(plain), NM)
    assert np.corrcoef((grainy - smooth).ravel(), truth.ravel())[0, 1] > 0.95
    assert (grainy - smooth).std() == pytest.approx(truth.std(), rel=0.15)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("seed", range(2))
def test_tiles_leave_no_seam(method, seed):
    rng, unfader = np.random.default_rng(seed), Unfader(cube_book(), method, NM)
    faded = cube(scene(2), 1)[:40, :60]
    whole, halo = unfader.unfade(faded), unfader.halo
    for top, bottom in pairwise([0, *np.sort(rng.choice(39, 3, replace=False) + 1), 40]):
        start = max(top - halo, 0)
        for part, full in zip(unfader.unfade(faded[start : bottom + halo]), whole, strict=True):
            np.testing.assert_allclose(
                part[top - start : bottom - start], full[top:bottom], 0, 1e-5
            )


def test_interleave_and_wavelength_grid_do_not_matter():
    faded, unfader = cube(scene(2), 1), Unfader(cube_book(), "fit", NM)
    expected = unfader.unfade(faded)[0]
    for axes in (0, 2, 1), (2, 0, 1):
        laid = np.ascontiguousarray(faded.transpose(axes)).transpose(np.argsort(axes))
        np.testing.assert_allclose(unfader.unfade(laid)[0], expected, atol=1e-3)
    nm = np.linspace(800, 380, 150)
    restored = Unfader(cube_book(), "fit", nm).unfade(cube(scene(2), 1, nm=nm))[0]
    assert error(render(restored, NM), render(expected, NM)) < 2


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("value", [np.nan, np.inf, 0, 1, 65535])
def test_bad_pixels_of_a_cube_do_not_spread(method, value):
    faded, unfader = cube(scene(2), 1)[:20, :30], Unfader(cube_book(), method, NM)
    expected = unfader.unfade(faded)[0]
    faded[10, 10] = value
    restored, distance = unfader.unfade(faded)
    np.testing.assert_array_equal(restored[10, 10], faded[10, 10])
    assert distance[10, 10] > 1
    restored[10, 10] = expected[10, 10]
    np.testing.assert_allclose(restored, expected, atol=0.01)


def test_a_dead_band_spoils_no_other():
    faded, unfader = cube(scene(2), 1)[:20], Unfader(cube_book(), "fit", NM)
    expected = unfader.unfade(faded)[0]
    faded[..., 44] = np.nan
    restored = unfader.unfade(faded)[0]
    assert np.abs(np.delete(restored - expected, 44, -1)).mean() < 0.01


@pytest.mark.parametrize("method", METHODS)
def test_bad_rgb_pixels_do_not_spread(method):
    faded, unfader = fade(scene(1), seed=4), Unfader(rgb_book(), method)
    expected = unfader.unfade(faded)[0]
    faded[10, 10], faded[50, 50], faded[90, 90], faded[30, 30] = np.nan, 0, 1, np.inf
    close = np.abs(unfader.unfade(faded)[0] - expected).max(-1) < 0.01
    assert np.sum(~close) == 4


def test_nearest_on_rgb_is_brute_force():
    words, pixels = rgb_book().codewords, fade(scene(2)).reshape(-1, 3)[::100]
    exact = cosines(pixels, words.spectra()[1])
    found = exact[np.arange(len(pixels)), words.nearest(pixels)]
    np.testing.assert_allclose(found, exact.max(1), rtol=0, atol=1e-8)


def test_black_is_searched_for_only_once(monkeypatch):
    frame, search, asked = fade(scene(2)), codewords._search, []
    frame[:100] = 0
    unfader = Unfader(rgb_book(), "nearest")

    def counted(tree, directions, queries):
        asked.append(np.sum(~queries.any(1)))
        return search(tree, directions, queries)

    monkeypatch.setattr(codewords, "_search", counted)
    restored = unfader.unfade(frame)[0]
    assert asked and sum(asked) <= 1 and (restored[:100] == restored[0, 0]).all()


@pytest.mark.parametrize("method", METHODS)
def test_a_tile_is_copied_unless_it_may_be_overwritten(method):
    tile, unfader = np.tile(cube(scene(2), 1)[:16], (1, 80, 1)), Unfader(cube_book(), method, NM)
    given = tile.copy()
    expected = unfader.unfade(tile)[0]
    np.testing.assert_array_equal(tile, given)
    tracemalloc.start()
    restored = unfader.unfade(tile, copy=False)[0]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    np.testing.assert_array_equal(restored, expected)
    assert peak < 0.9 * tile.nbytes


@pytest.mark.parametrize(("method", "words"), [("nearest", "codewords"), ("cluster", "clusters")])
def test_search_on_cubes_is_as_good_as_brute_force(method, words):
    faded, truth = (cube(scene(2), strength)[::6, ::6] for strength in (1, 0))
    good, known = getattr(cube_book(), words).spectra()
    exact = good[cosines(faded.reshape(-1, len(NM)), known).argmax(1)].reshape(faded.shape)
    restored = Unfader(cube_book(), method, NM).unfade(faded)[0]
    assert np.isclose(restored, exact, atol=1e-5).all(-1).mean() > 0.75
    ours, best = (error(render(x, NM), render(truth, NM)) for x in (restored, exact))
    assert ours < 1.03 * best


def test_a_cluster_holds_the_mean_of_its_members_good_spectra():
    words = cube_book().codewords
    clusters = words.clustered(20, seed=0)
    members = cosines(words.faded, clusters.faded).argmax(1)
    means = [words.good[members == k].mean(0) for k in range(20)]
    np.testing.assert_allclose(clusters.good, means, atol=0.01)


def test_fit_restores_rgb_of_the_same_scene_and_of_another():
    unfader = Unfader(photo_book())
    for name, most in ("astronaut", 4), ("rocket", 8), ("coffee", 9):
        restored, distance = unfader.unfade(fade(photo(name), seed=3))
        assert error(restored, photo(name)) < most
        assert fits(distance)


@pytest.mark.parametrize("name", ["astronaut", "coffee", "rocket", "chelsea"])
def test_fit_leaves_unfaded_rgb_alone(name):
    restored, distance = Unfader(photo_book()).unfade(photo(name))
    np.testing.assert_array_equal(restored, photo(name))
    assert fits(distance)


def test_a_log_scan_is_restored_as_well_as_a_displayed_one():
    def scanned(rgb):
        return np.rint(685 + 300 * np.log10(0.0108 + 0.9892 * rgb**2.2)) / np.float32(1023)

    def shown(codes):
        return ((10 ** ((codes * 1023 - 685) / 300) - 0.0108) / 0.9892).clip(0) ** (1 / 2.2)

    pair = (Capture("x", scanned(f(photo("astronaut"))), None, "log") for f in (np.copy, fade))
    unfader = Unfader(build([tuple(pair)]))
    for name, most in ("astronaut", 4), ("rocket", 8), ("coffee", 9):
        restored, distance = unfader.unfade(scanned(fade(photo(name), seed=3)))
        assert error(shown(restored), photo(name)) < most
        assert fits(distance)
    for frame in scanned(photo("coffee")), np.ones((48, 64, 3), np.float32):
        restored, distance = unfader.unfade(frame)
        np.testing.assert_array_equal(restored, frame)
        assert fits(distance)


@pytest.mark.parametrize("lost", [(0.1, 0.7, 0.1), (0.1, 0.6, 0.6)])
@pytest.mark.parametrize("name", ["rocket", "chelsea"])
def test_the_loss_of_another_dye_does_not_fit(name, lost):
    assert not fits(Unfader(photo_book()).unfade(fade(photo(name), Fading(lost)))[1])


def test_another_stock_another_fading_or_an_alien_picture_does_not_fit():
    other_stock = cube(scene(2), 1, peaks=(670, 530, 435))
    assert not fits(Unfader(cube_book(), "fit", NM).unfade(other_stock)[1])
    green = fade(photo("rocket"), Fading(lost=(0.1, 0.7, 0.1), unevenness=0.2))
    noise = np.random.default_rng(0).random((90, 120, 3), np.float32).round()
    for frame in green, noise:
        distance = Unfader(photo_book()).unfade(frame)[1]
        assert not fits(distance)
        assert far_share(to_trace(distance)) == pytest.approx(far_share(distance), abs=0.03)


@pytest.mark.parametrize(
    ("book", "method", "wavelengths", "message"),
    [
        (cube_book, "fit", None, "RGB and the codebook is for cubes"),
        (rgb_book, "fit", NM, "cubes and the codebook is for RGB"),
        (cube_book, "fit", NM + 40, "do not cover 6 of"),
        (cube_book, "best", NM, "no method"),
    ],
)
def test_the_wrong_codebook_is_refused_at_once(book, method, wavelengths, message):
    with pytest.raises(OldfilmError, match=message):
        Unfader(book(), method, wavelengths)


def test_applying_a_codebook_imports_nothing_slow():
    code = "import sys, oldfilm.codebook; print({'torch', 'scipy'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


@pytest.mark.parametrize("name", ["cid22/164595.jpg", "kodak/4.jpg"])
def test_a_good_scene_that_a_codebook_takes_for_faded_is_left_and_does_not_fit(samples, name):
    good, other = (
        shrink(cv2.imread(samples / "train/stills" / each, cv2.IMREAD_COLOR_RGB), 256)
        / np.float32(255)
        for each in ("kodak/13.jpg", name)
    )
    book = build([(Capture("good", good), Capture("faded", fade(good)))])
    result, distance = Unfader(book).unfade(other)
    assert (result == other).all() and not fits(distance)
