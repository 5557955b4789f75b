import hashlib
import tracemalloc

import cv2
import numpy as np
import pytest

from codebook.films import error, fits, photo, photo_book, rgb_book, scene
from oldfilm.codebook import Codebook, Unfader
from oldfilm.codebook import shot as unfading
from oldfilm.errors import OldfilmError
from oldfilm.imaging.lazy import LazyFrames
from oldfilm.stages.unfade import Unfade
from oldfilm.training.fading import Fading, fade


@pytest.fixture
def stage(tmp_path):
    photo_book().save(tmp_path / "book")
    return Unfade(tmp_path / "book")


@pytest.mark.parametrize("method", ["fit", "nearest", "cluster"])
def test_an_image_is_a_shot_of_one_frame(stage, method):
    frame = fade(photo("astronaut"), seed=2)
    (change,) = Unfade(stage.codebook, method)([frame], "cpu")
    expected = Unfader(Codebook.load(stage.codebook), method).unfade(frame)[0]
    np.testing.assert_array_equal(frame + change.rgb, expected)
    assert (change.rgb.dtype, change.trace.dtype) == (np.float32, np.uint8)
    assert fits(change.trace)


def test_unfaded_film_gets_no_change(stage):
    assert not any(change.rgb.any() for change in stage([photo("coffee")] * 3, "cpu"))


def test_a_passing_figure_does_not_make_the_background_flicker(stage, monkeypatch):
    monkeypatch.setattr(unfading, "_SPAN", 12)
    shot = np.repeat(photo("rocket")[None], 24, 0)
    for n, frame in enumerate(shot):
        frame[100:, 8 * n :][:, :50] = 0.8, 0.2, 0.3
    faded = fade(shot)
    restored = faded + [change.rgb for change in stage(list(faded), "cpu")]
    assert 255 * np.abs(np.diff(restored[:, :100], axis=0)).mean((1, 2, 3)).max() < 0.3
    assert error(restored, shot) < error(faded, shot) / 2


def test_a_splice_to_a_better_print_is_followed(stage):
    good = photo("astronaut")
    shot = [fade(good)] * 2 + [good] * 2 + [fade(good, Fading(lost=(0.4, 0.1, 0.2)), 1)]
    for frame, change in zip(shot, stage(shot, "cpu"), strict=True):
        assert error(frame + change.rgb, good) < 4


def restored_shot(stage, shot):
    changes = list(stage(list(shot), "cpu"))
    assert all(fits(change.trace) for change in changes)
    return np.array(shot) + [change.rgb for change in changes]


def leader_title_and_flash():
    frames = np.zeros((3, 192, 256, 3), np.uint8)
    cv2.putText(frames[1], "Years later", (30, 100), cv2.FONT_HERSHEY_TRIPLEX, 1, (255,) * 3)
    frames[2] = 255
    return frames / np.float32(255)


def test_digital_leader_titles_and_flashes_stay_and_do_not_sway_the_picture(stage, monkeypatch):
    monkeypatch.setattr(unfading, "_SPAN", 4)
    pure, picture = leader_title_and_flash().repeat(3, 0), fade(photo("rocket"))
    restored = restored_shot(stage, [*pure, picture, picture, pure[-1], picture])
    np.testing.assert_array_equal(restored[:9], pure)
    np.testing.assert_allclose(restored[9], restored_shot(stage, [picture])[0], atol=1e-4)


def test_leader_titles_and_flashes_that_faded_with_the_print_are_restored(stage):
    for good, share in zip(leader_title_and_flash(), (0.3, 0.3, 1), strict=True):
        assert error(restored_shot(stage, [fade(good)])[0], good) <= share * error(fade(good), good)


def test_a_fade_to_black_keeps_its_colour_whether_printed_or_digital(stage):
    good, gains = photo("rocket"), np.linspace(1, 0, 13, dtype=np.float32)[:, None, None, None]
    digital = restored_shot(stage, gains * fade(good))
    assert error(digital, gains * restored_shot(stage, [fade(good)])) < 0.5
    printed = fade(gains * good)
    assert error(restored_shot(stage, printed), gains * good) < error(printed, gains * good) / 4


def test_memory_does_not_follow_the_length_of_the_shot(stage):
    frame, peaks = fade(scene(3, 48, 64)), []
    list(stage([frame], "cpu"))
    for length in 20, 200:
        tracemalloc.start()
        assert (
            sum(1 for _ in stage(LazyFrames(lambda n: frame + 0, range(length)), "cpu")) == length
        )
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.1 * peaks[0]


def test_identity_follows_the_codebook_file(stage):
    first = stage.identity()
    assert first["codebook_sha256"] == hashlib.sha256(stage.codebook.read_bytes()).hexdigest()
    rgb_book().save(stage.codebook)
    assert stage.identity() != first
    stage.codebook.unlink()
    with pytest.raises(OldfilmError, match="no codebook"):
        stage.identity()
