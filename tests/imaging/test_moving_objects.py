import cv2
import numpy as np
import pytest

from oldfilm.imaging.moving_objects import REACH, find_blobs, in_flight

STRUCK = [(100, 110), (101, 86), (102, 70), (96, 64), (82, 70), (58, 88), (24, 116)]


def spared(places, suspicion=0.99):
    """Whether each frame's white spot is spared, when the network suspects them all alike."""
    wall = np.full((160, 200, 3), 0.4, np.float32)
    frames = [cv2.circle(wall.copy(), place, 4, (0.95,) * 3, -1) for place in places]
    odds = [np.float32(suspicion) * (frame[..., 0] > 0.5) for frame in frames]
    blobs = [
        find_blobs(frame, np.stack([(wall - frame)[..., 0]] * 2), probability)
        for frame, probability in zip(frames, odds, strict=True)
    ]
    masks = (
        in_flight({n - own: b for n, b in enumerate(blobs) if abs(n - own) <= REACH}, p, 0.93)
        for own, p in enumerate(odds)
    )
    return [m is not None and m[y, x] > 0.9 for m, (x, y) in zip(masks, places, strict=True)]


def test_a_struck_ball_is_spared_though_it_looks_like_dirt_in_every_frame():
    assert all(spared(STRUCK))


def test_three_marks_in_a_line_are_spared_only_if_they_are_hardly_suspected():
    assert all(spared(STRUCK[-3:], 0.2)) and not any(spared(STRUCK[-3:]))


def test_a_mark_that_stays_where_it_is_is_not_in_flight():
    assert not any(spared([(100, 80)] * 5))


@pytest.mark.parametrize("seed", range(3))
def test_scattered_marks_are_not_in_flight(seed):
    places = np.random.default_rng(seed).integers(10, (190, 150), (40, 2)).tolist()
    assert np.mean(spared(places)) < 0.15
