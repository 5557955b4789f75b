from functools import partial

import numpy as np
import pytest

from oldfilm.imaging.cadence import find_cadence, mixed
from reels import psnr, shot
from transfers import blended, mixed_at, pulled_down, repeated

FILM = shot(0, 24)
NOW_AND_THEN = np.sort(np.r_[0:24, 1.4:23:3, 2.6:23:6])

TRANSFERS = [
    ("3:2 pulldown", pulled_down),
    ("3:2 pulldown", partial(pulled_down, pattern=(3, 2), skip=1, first=1)),
    ("pulldown", partial(pulled_down, pattern=(3,))),
    ("pulldown", partial(pulled_down, pattern=(2, 2, 2, 3), first=1)),
    ("repeated frames", repeated),
    ("blended frames", blended),
    ("blended frames", partial(blended, ratio=0.8, phase=0.1)),
    ("blended frames", partial(mixed_at, places=NOW_AND_THEN)),
]


@pytest.mark.parametrize(("kind", "transfer"), TRANSFERS)
def test_the_film_frames_are_recovered_and_give_the_video_back(kind, transfer):
    video = transfer(FILM)
    cadence = find_cadence(video)
    film = list(cadence.film_frames(video))
    assert cadence.kind == kind and len(film) == len(FILM)
    assert psnr(film[1:-1], FILM[1:-1]) > 41
    assert psnr([mixed(film.__getitem__, mix) for mix in cadence.video], video) > 41


def test_each_field_of_truly_interlaced_video_is_a_picture():
    film = [np.roll(FILM[0], 5 * n, 1) for n in range(12)]
    cadence = find_cadence(pulled_down(film, pattern=(1,)))
    assert cadence.kind == "interlaced fields" and len(cadence.film) == 12


@pytest.mark.parametrize("change", ["pan", "fade", "dissolve", "stripes"])
def test_whole_frames_are_taken_as_they_are(change):
    share = np.linspace(0, 1, 24, dtype=np.float32)[:, None, None, None]
    frames = {
        "pan": FILM,
        "fade": FILM[0] * share,
        "dissolve": FILM[0] + share * (shot(1, 1)[0] - FILM[0]),
        "stripes": FILM * np.resize(np.float32([1, 0.8]), (94, 1, 1)),
    }[change]
    cadence = find_cadence(list(frames))
    assert len(cadence.film) == 24 and not cadence.notes
