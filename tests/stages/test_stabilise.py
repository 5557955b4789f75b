"""Stabilising, on a photograph under simulated camera moves, weave and wear."""

import tracemalloc

import cv2
import numpy as np
import pytest
from skimage import data

from oldfilm.imaging.colour import move, shrink
from oldfilm.imaging.picture import Picture
from oldfilm.imaging.resampling import resample, rigid
from oldfilm.imaging.shot_frames import ShotFrames
from oldfilm.stages import Stabilise
from transfers import pulled_down

SIZE, LENGTH = (320, 240), 30
PHOTO, FIGURE = np.float32(data.astronaut() / 255), np.float32(data.coffee()[:150, 200:300] / 255)
RGB16 = Picture(*SIZE, "rgb", 16, "gbrp16le")
TIME = np.arange(LENGTH)
CAMERAS = {
    "locked": np.zeros((LENGTH, 2)),
    "pan": np.outer(TIME, (2, -0.6)),
    "start of a tilt": np.outer(np.maximum(TIME - 12, 0) ** 2, (0, 0.1)),
}


def filmed(places, angles=None, *, figure=True, seed=0):
    """Frames whose background is at `places`, with grain, flicker and a figure that crosses it."""
    rng, frames = np.random.default_rng(seed), []
    for time, (x, y) in enumerate(places):
        view = rigid(x, y, 0 if angles is None else angles[time], SIZE)
        view[:, 2] -= view[:, :2] @ (110, 100)
        frame = cv2.warpAffine(PHOTO, view, SIZE, flags=cv2.INTER_CUBIC)
        if figure:
            frame[60:210, 20 + 5 * time : 120 + 5 * time] = FIGURE
        grain = rng.normal(0, 0.015, (*SIZE[::-1], 1))
        frames.append(np.float32(frame * rng.uniform(0.9, 1.1) + grain))
    return frames


def shown(read, length, **known):
    return ShotFrames(
        lambda n: np.uint16(read(n).clip(0, 1) * 65535), range(length), RGB16, **known
    )


def stabilised(frames, camera="smooth", **known):
    return list(Stabilise(True, camera)(shown(frames.__getitem__, len(frames), **known), "cpu"))


def shifts(changes):
    centre = np.array([*(np.array(SIZE) - 1) / 2, 1])
    return np.array(
        [(0, 0) if c.transform is None else c.transform @ centre - centre[:2] for c in changes]
    )


def jitter(errors):
    return np.sqrt(np.square(np.diff(errors, axis=0)).mean())


def weave(seed=1):
    path = np.random.default_rng(seed).normal(0, 0.7, (LENGTH, 2))
    path[20:22, 1] += 25, 6  # A splice.
    return path


@pytest.mark.parametrize("camera", CAMERAS)
def test_weave_goes_and_the_cameras_move_stays(camera):
    angles = np.random.default_rng(2).normal(0, 0.002, LENGTH)
    changes = stabilised(filmed(CAMERAS[camera] + weave(), angles))
    left = weave() + shifts(changes)
    assert jitter(left) < 0.12 and left.std(0).max() < 0.5
    assert jitter(angles + [change.transform[1, 0] for change in changes]) < 0.0006


@pytest.mark.parametrize("camera", CAMERAS)
def test_a_steady_shot_is_not_touched_and_a_splice_moves_only_its_frames(camera):
    changes = stabilised(filmed(CAMERAS[camera]))
    assert not any(c.transform is not None or c.rgb.any() or c.trace.any() for c in changes)
    jump = np.outer(TIME == 9, (0, 7))
    moved = shifts(stabilised(filmed(CAMERAS[camera] + jump)))
    assert np.flatnonzero(moved.any(1)).tolist() == [9] and np.abs(moved + jump).max() < 0.4


def test_slow_weave_goes():
    sway = np.outer(np.sin(TIME / 1.6), (1.2, 0))
    assert (sway + shifts(stabilised(filmed(sway)))).std(0).max() < 0.2


def test_a_repeat_moves_with_its_original_through_a_pan():
    frames, shows = filmed(CAMERAS["pan"] + weave()), np.repeat(TIME, [1, 2] * 15)
    noise = np.random.default_rng(3).normal(0, 0.004, (len(shows), *frames[0].shape))
    moved = shifts(stabilised(list(np.float32(np.array(frames)[shows] + noise))))
    assert (moved[1::3] == moved[2::3]).all() and jitter(weave()[shows] + moved) < 0.12


@pytest.mark.parametrize("pattern", [(1,), (2, 3)])
def test_interlaced_fields_are_not_mixed(pattern):
    changes = stabilised(pulled_down(filmed(weave()), pattern))
    assert not any(c.transform is not None or c.rgb.any() for c in changes)
    assert "interlaced" in changes[0].notes[0]


def test_locking_holds_a_drifting_shot_still_but_not_a_long_pan():
    drift = CAMERAS["pan"] / 4 + weave()
    assert (drift + shifts(stabilised(filmed(drift), "lock"))).std(0).max() < 0.2
    pan = stabilised(filmed(2 * CAMERAS["pan"], figure=False), "lock")
    assert not shifts(pan).any() and "too far" in pan[0].notes[0]


def test_the_films_own_movement_is_preferred_and_a_shaking_camera_is_kept():
    film = np.column_stack([weave(), np.zeros(LENGTH)])
    moved = shifts(stabilised(filmed(weave() + weave(5)), film=film))
    assert jitter(weave() + moved) < 1e-6


def test_an_uncovered_edge_is_filled_from_the_frames_around_and_marked():
    frames, truth = (filmed(p, figure=False) for p in (weave(), np.zeros((LENGTH, 2))))
    change = stabilised(frames)[20]
    codes = np.uint16(frames[20].clip(0, 1) * 65535)
    result = move(codes, change.terms, RGB16, np.s_[:, :]) / 65535 + change.rgb
    assert change.trace[-22:, 16:-16].all() and not change.trace[:-28, 16:-16].any()
    errors = [np.abs(each - truth[20])[-22:-3].mean() for each in (result, frames[20])]
    assert errors[0] < 0.04 < errors[1] / 2


def test_the_gates_dark_edge_stays_where_it_is_and_makes_no_line():
    frames = filmed(-weave(), figure=False)
    for frame in frames:
        frame[:4] = 0
    change, codes = stabilised(frames)[20], np.uint16(frames[20].clip(0, 1) * 65535)
    rows = (move(codes, change.terms, RGB16, np.s_[:, :]) / 65535 + change.rgb).mean((1, 2))
    assert not rows[:4].any() and rows[4:40].min() > 0.3


@pytest.mark.parametrize("shape", [(1, 1), (9, 40), (64, 64)])
@pytest.mark.parametrize("length", [1, 2, 5])
def test_a_shot_with_nothing_to_follow_is_left_alone(shape, length):
    noise = np.random.default_rng(0).random((length, *shape, 3), np.float32)
    for frames in noise, 0 * noise:
        assert not shifts(stabilised(list(frames))).any()


def test_memory_does_not_follow_the_length_of_the_shot():
    frames, peaks = [shrink(frame, 160) for frame in filmed(weave()[:8], figure=False)], []
    for length in 16, 16, 160:
        tracemalloc.start()
        assert sum(1 for _ in Stabilise(True)(shown(lambda n: frames[n % 8] + 0, length), "cpu"))
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < 1.2 * peaks[1]


@pytest.mark.parametrize("seed", range(6))
def test_resampling_puts_the_picture_where_asked_and_keeps_grain_at_any_fraction(seed):
    rng = np.random.default_rng(seed)
    transform = rigid(*rng.uniform(-9, 9, 2), rng.uniform(-0.01, 0.01) * (seed % 2), SIZE)
    ramps = np.float32(np.dstack(np.indices(SIZE[::-1])[::-1]))
    source = resample(ramps, transform)[30:-30, 30:-30]
    assert (
        np.abs(source @ transform[:, :2].T + transform[:, 2] - ramps[30:-30, 30:-30]).max() < 0.05
    )
    grain = cv2.GaussianBlur(rng.normal(size=SIZE[::-1]).astype("f4"), (0, 0), 0.5)[..., None]
    assert resample(grain, transform)[30:-30, 30:-30].std() > 0.95 * grain.std()
