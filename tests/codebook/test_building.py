import tracemalloc
from dataclasses import replace

import cv2
import numpy as np
import pytest

from codebook.films import (
    NM,
    cube,
    cube_book,
    cube_pair,
    error,
    fits,
    photo,
    rgb_book,
    rgb_pair,
    scene,
)
from oldfilm.codebook import (
    Capture,
    Unfader,
    build,
    compact,
    extend,
    lost_colour_training,
    match_frames,
    states,
)
from oldfilm.codebook.averaging import averaged, averaged_strips
from oldfilm.codebook.pair import study
from oldfilm.codebook.registration import landmarks, lay_over, register
from oldfilm.errors import OldfilmError
from oldfilm.imaging.colour import shrink
from oldfilm.imaging.lazy import LazyFrames
from oldfilm.imaging.spectra import render
from oldfilm.training.fading import Fading, fade


@pytest.mark.parametrize("seed", range(4))
def test_registration_recovers_another_size_crop_and_angle(seed):
    rng = np.random.default_rng(seed)
    good = scene(seed, 240, 320)
    truth = cv2.getRotationMatrix2D((0, 0), rng.uniform(-3, 3), rng.uniform(0.7, 1.3))
    truth[:, 2] = rng.uniform(5, 25, 2)
    faded = fade(cv2.warpAffine(good, truth, (220, 170), flags=cv2.WARP_INVERSE_MAP | 1))
    found = register(landmarks(good), landmarks(faded))
    corners = np.array([[0, 220, 0], [0, 0, 170], [1, 1, 1]])
    assert np.abs((found.matrix - truth) @ corners).max() < 0.6
    assert found.error < 1


@pytest.mark.parametrize("shape", [(50, 70), (49, 31), (17, 70), (1, 1)])
def test_strips_average_as_the_whole_does(shape):
    field = np.random.default_rng(0).random((50, 70, 6), np.float32)
    field[20, 30] = np.nan
    found = averaged_strips(np.split(field, [7, 8, 30]), 50, shape)
    np.testing.assert_allclose(found, averaged(field, shape), atol=1e-5)


def test_large_frames_register_in_their_own_pixels_without_being_held_whole():
    good = cv2.resize(scene(1, 240, 320), (3200, 2400))
    faded = cv2.resize(fade(scene(1, 240, 320)), (2880, 2160))[90:, 180:]
    tracemalloc.start()
    pair, usable = study(Capture("good", good), Capture("faded", faded), None, None)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    corners = np.array([[0, 2700, 0], [0, 0, 2070], [1, 1, 1]])
    truth = (corners[:2] + np.array([[180.5], [90.5]])) / 0.9 - 0.5
    assert np.abs(pair.source.matrix @ corners - truth).max() < 1
    assert usable.shape == faded.shape[:2] and peak < good.nbytes


def test_what_moved_and_what_the_user_masked_are_left_out():
    faded = scene(1)
    faded[20:60, 30:80] = scene(2)[20:60, 30:80]
    mask = np.zeros(faded.shape[:2], bool)
    mask[100:, 150:] = True
    book = build([(Capture("good", scene(1)), Capture("faded", fade(faded)), mask)])
    usable = book.pairs[0].usable
    assert usable[20:60, 30:80].mean() < 0.15
    assert not usable[mask].any()
    assert usable[70:95, 2:-2].mean() > 0.95
    assert book.picture().shape == (144, 384, 3)
    assert book.picture()[120, 192 + 170].argmax() == 2


@pytest.mark.parametrize("pair", [rgb_pair, cube_pair])
def test_a_swapped_pair_is_refused(pair):
    with pytest.raises(OldfilmError, match=r"faded\d?, given as the good frame, is more faded"):
        build([pair()[::-1]])


def test_a_faded_frame_whose_contrast_was_raised_is_not_taken_for_a_swap():
    flat, faded = 0.2 + 0.7 * scene(1), fade(scene(1))
    raised = (faded - faded.min()) / np.ptp(faded)
    assert study(Capture("good", flat), Capture("faded", raised), None, None)[0].usable.any()


def test_real_pairs_are_taken_one_way_round_only(samples):
    folder = samples / "spectral"
    files = [(folder / "faded_rgb/candy_reference_dvd.png", folder / "faded_rgb/candy_faded.png")]
    slides = sorted(folder.glob("faded_slides/*_faded.jpg"))
    files += [(file.with_name(file.name.replace("faded", "daniell")), file) for file in slides]
    for pair in files:
        pictures = (
            shrink(cv2.imread(f, cv2.IMREAD_COLOR_RGB), 400) / np.float32(255) for f in pair
        )
        good, faded = (Capture("frame", picture) for picture in pictures)
        study(good, faded, None, None)
        with pytest.raises(OldfilmError, match="swap the two"):
            study(faded, good, None, None)
    assert len(files) == 7


def test_a_multi_codebook_keeps_one_column_in_five_and_equals_an_extended_one():
    both = build(rgb_pair(seed) for seed in (1, 2))
    assert len(both.codewords) == pytest.approx(2 * len(rgb_book().codewords) / 5, rel=0.05)
    extended = extend(rgb_book(), [rgb_pair(2)])
    assert [source.faded for source in extended.sources] == ["faded1", "faded2"]
    frame = fade(scene(2), seed=9)
    restored = Unfader(extended).unfade(frame)[0]
    assert error(restored, Unfader(both).unfade(frame)[0]) < 0.5
    assert error(restored, scene(2)) < 4


def test_compacting_keeps_the_mean_and_most_of_the_quality():
    book, small = cube_book(), compact(cube_book(), 500)
    assert len(small.codewords) <= 500
    assert small.codewords.counts.sum() == len(book.codewords)
    mean = np.average(small.codewords.good, 0, small.codewords.counts)
    np.testing.assert_allclose(mean, book.codewords.good.mean(0, dtype=float), atol=1e-4)
    faded, truth = cube(scene(1), 1, 7), render(cube(scene(1)), NM)
    full, compacted = (
        error(render(Unfader(b, "nearest", NM).unfade(faded)[0], NM), truth) for b in (book, small)
    )
    assert compacted < 2 * full


def test_a_good_cube_teaches_faded_rgb():
    truth = render(cube(scene(1)), NM)
    book = build([(cube_pair()[0], Capture("faded", render(cube(scene(1), 1, 5), NM)))])
    assert book.wavelengths is None
    assert error(Unfader(book).unfade(render(cube(scene(1), 0.8, 6), NM))[0], truth) < 4


@pytest.mark.parametrize(
    ("pairs", "message"),
    [
        (lambda: [], "needs frames"),
        (lambda: [(rgb_pair(1)[0], rgb_pair(2)[1])], "faded2 does not register with good1"),
        (lambda: [(Capture("grey", 0 * scene(1)), rgb_pair()[1])], "does not register"),
        (lambda: [(*rgb_pair(), np.zeros((3, 3)))], "draw the mask on the faded frame"),
        (lambda: [(*rgb_pair(), np.ones((144, 192)))], "Too little"),
        (lambda: [(rgb_pair()[0], cube_pair()[1])], "good1 is not a cube"),
        (lambda: [rgb_pair(), cube_pair()], "faded is not srgb RGB"),
        (lambda: [rgb_pair(), (rgb_pair()[0], Capture("x", scene(1), None, "log"))], "x is not"),
        (lambda: [(Capture("short", scene(1), NM),) * 2], "not 48 bands"),
    ],
)
def test_bad_pairs_are_refused(pairs, message):
    with pytest.raises(OldfilmError, match=message):
        build(pairs())


def test_frames_are_matched_despite_missing_footage_and_another_crop():
    scenes = [scene(seed, 144, 260) for seed in range(3)]

    def frame(n):
        picture = scenes[n // 12][:, 4 * (n % 12) :][:, :192].copy()
        picture[50:100, 10 * (n % 12) :][:, :50] = scenes[n // 12 - 1][:50, :50]
        return picture

    good = LazyFrames(frame, [*range(8), *range(15, 36)])
    faded = LazyFrames(lambda n: fade(frame(n))[8:-4, 14:], [*range(2, 22), *range(27, 36)])
    pairs = match_frames(good, faded, 4)
    assert len(pairs) == 4
    assert all(good.numbers[g] == faded.numbers[f] for g, f in pairs)
    with pytest.raises(OldfilmError, match="No frame"):
        match_frames([scene(7), scene(8)], faded)


def test_modes_are_the_least_squares_ones_without_holding_every_product():
    rng, count = np.random.default_rng(0), 50_000
    terms, state = (rng.standard_normal((count, n), np.float32) for n in (42, 3))
    modes = rng.standard_normal((3, 42, 3), np.float32)
    changes = states.change(terms, modes, state)
    tracemalloc.start()
    found = states._modes(terms, changes, state, np.ones(count), np.zeros((3, 42)))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    np.testing.assert_allclose(found, modes, atol=1e-4)
    assert peak < 2 * terms.nbytes


def test_an_evenly_faded_pair_gives_one_state():
    faded = fade(scene(1), Fading(unevenness=0))
    book = build([(Capture("good", scene(1)), Capture("faded", faded))])
    assert book.fit["modes"].shape[0] == 1
    assert error(Unfader(book).unfade(faded)[0], scene(1)) < 2.5


def test_a_real_print_is_restored_where_the_codebook_did_not_look(samples):
    good, faded = (
        cv2.imread(samples / f"spectral/faded_rgb/candy_{name}.png", cv2.IMREAD_COLOR_RGB)
        / np.float32(255)
        for name in ("reference_dvd", "faded")
    )
    unseen = np.indices(faded.shape[:2])[1] >= 358
    book = build([(Capture("dvd", good), Capture("print", faded), unseen)])
    matrix = np.array(book.sources[0].matrix)
    np.testing.assert_allclose(matrix @ [350, 300, 1], [252.35, 201.24], atol=1.5)
    truth = lay_over(good, matrix, faded.shape, faded.shape)
    restored, distance = Unfader(book).unfade(faded)
    for untitled in np.s_[120:250, 358:600], np.s_[455:490, 358:600]:
        assert error(restored[untitled], truth[untitled]) < 25
    red, green, blue = np.median(restored[122:150, 312:340], (0, 1))
    assert red > green > blue + 0.15, "the hair is blonde"
    assert fits(distance)
    other = cv2.imread(samples / "spectral/faded_rgb/ben_faded.png", cv2.IMREAD_COLOR_RGB)
    assert not fits(Unfader(book).unfade(other / np.float32(255))[1])


def test_surroundings_tell_apart_two_things_whose_dyes_have_gone(monkeypatch):
    monkeypatch.setattr(lost_colour_training, "_STEPS", 200)
    good = photo("astronaut")
    faded = fade(good, Fading((0.98, 0.1, 0.97), unevenness=0))
    faded += np.random.default_rng(0).normal(0, 0.01, good.shape).astype(np.float32)
    unseen = np.indices(good.shape[:2])[0] // 24 % 3 == 1
    book = build([(Capture("good", good), Capture("faded", faded), unseen)])
    plain = replace(book, fit={k: v for k, v in book.fit.items() if not k.startswith("lost_")})
    survey = Unfader(book).survey([faded])
    change, _, share = Unfader(book).change(faded, survey)
    pixelwise, _, none = Unfader(plain).change(faded, survey)
    errors = [error((faded + each)[unseen], good[unseen]) for each in (change, pixelwise)]
    assert errors[0] < 0.9 * errors[1] and share > 0.1 and none == 0
