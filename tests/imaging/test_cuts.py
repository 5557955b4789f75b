import tracemalloc
from itertools import accumulate, chain, pairwise

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from oldfilm.imaging.cuts import find_shots

WIDTH, HEIGHT = 160, 120


def scenery(rng, width=WIDTH, height=HEIGHT):
    """Overlapping discs of many sizes, which have a photograph's statistics."""
    canvas = np.full((height, width), 0.5, np.float32)
    for radius in np.sort(3 / rng.uniform(0.07, 1, width * height // 80))[::-1]:
        centre = int(rng.integers(width)), int(rng.integers(height))
        cv2.circle(canvas, centre, int(radius), rng.uniform(0.1, 0.9), -1)
    return cv2.GaussianBlur(canvas, (0, 0), 0.8)


def shot(rng, length=8, pan=1):
    canvas = scenery(rng, WIDTH + pan * length)
    return [canvas[:, n * pan : n * pan + WIDTH].copy() for n in range(length)]


def title(*lines):
    card = np.full((HEIGHT, WIDTH), 12, np.uint8)
    cv2.rectangle(card, (8, 8), (WIDTH - 8, HEIGHT - 8), 230, 2)
    for n, line in enumerate(lines):
        cv2.putText(card, line, (24, 52 + 20 * n), cv2.FONT_HERSHEY_SIMPLEX, 0.5, 230)
    return [card.astype(np.float32) / 255] * 8


def plain(level, length):
    return [np.full((HEIGHT, WIDTH), level, np.float32)] * length


def worn(frames, rng):
    """With dirt, a scratch, uneven flicker, grain, gate weave and clipping."""
    for clean in frames:
        frame = clean.copy()
        for x, y in rng.integers((WIDTH, HEIGHT), size=(15, 2)).tolist():
            cv2.circle(frame, (x, y), int(rng.integers(1, 3)), float(rng.integers(2)), -1)
        frame[:, rng.integers(WIDTH)] = rng.integers(2)
        uneven = cv2.resize(rng.uniform(0.9, 1.1, (2, 2)), (WIDTH, HEIGHT))
        frame = frame * uneven * rng.uniform(0.7, 1.3) + rng.normal(0, 0.02, frame.shape)
        yield np.roll(frame, rng.integers(-1, 2, 2), (0, 1)).clip(0, 1).astype(np.float32)


def cuts(frames):
    return [found.start for found in find_shots(frames)[1:]]


def joins(shots):
    return list(accumulate(map(len, shots)))[:-1]


@pytest.fixture
def rng():
    return np.random.default_rng(0)


FLASHES = {
    "white": np.ones_like,
    "black": np.zeros_like,
    "overexposed": lambda frame: np.minimum(3 * frame + 0.2, 1),
}
SCANS = {
    "plain": lambda frame: frame,
    "dark": lambda frame: 0.1 * frame**2,
    "log": lambda frame: 0.4 + 0.08 * frame,
    "boxed": lambda frame: np.pad(frame, ((12, 12), (30, 30))),
    "tall": lambda frame: cv2.resize(frame, (75, 901)),
    "tiny": lambda frame: cv2.resize(frame, (32, 24), interpolation=cv2.INTER_AREA),
}


def test_no_frames_give_no_shots():
    assert find_shots([]) == []


@pytest.mark.parametrize("level", [0, 0.5, 1, np.nan])
@pytest.mark.parametrize("length", [1, 2, 9])
def test_blank_film_is_one_shot(level, length):
    assert find_shots(plain(level, length)) == [range(length)]


def test_grain_alone_is_one_shot(rng):
    assert cuts(rng.random((30, HEIGHT, WIDTH), np.float32)) == []


@pytest.mark.parametrize("scan", SCANS)
def test_cuts_are_exact_in_worn_film(rng, scan):
    shots = [shot(rng, length) for length in (9, 6, 12)]
    assert cuts(map(SCANS[scan], worn(chain(*shots), rng))) == [9, 15]


@pytest.mark.parametrize("lengths", [(8, 1, 8), (8, 2, 8), (8, 3, 8), (1, 8, 1), (1, 1)])
def test_very_short_shots_are_shots(rng, lengths):
    shots = [shot(rng, length) for length in lengths]
    assert cuts(worn(chain(*shots), rng)) == joins(shots)


def test_shots_that_share_half_their_picture_are_told_apart(rng):
    first, second = scenery(rng), scenery(rng)
    second[: HEIGHT // 2] = first[: HEIGHT // 2]
    assert cuts(worn([first] * 8 + [second] * 8, rng)) == [8]


def test_intertitles_are_shots(rng):
    shots = [
        shot(rng),
        title("That night,", "at the mill."),
        title("Who goes", "there?"),
        shot(rng),
    ]
    assert cuts(worn(chain(*shots), rng)) == joins(shots)


@pytest.mark.parametrize("flash", FLASHES)
@pytest.mark.parametrize("length", [1, 2, 3])
def test_flashes_are_not_cuts_even_at_the_ends_of_the_reel(rng, flash, length):
    frames = shot(rng, 24)
    for start in (0, 10, 24 - length):
        frames[start : start + length] = map(FLASHES[flash], frames[start : start + length])
    assert cuts(frames) == []
    assert cuts(worn(frames, rng)) == []


@pytest.mark.parametrize("level", [0, 1])
@pytest.mark.parametrize("length", [1, 2, 3])
def test_a_flash_at_a_cut_gives_one_cut(rng, level, length):
    (cut,) = cuts(worn(shot(rng) + plain(level, length) + shot(rng), rng))
    assert 8 <= cut <= 8 + length


@pytest.mark.parametrize("place", [6, 9])
def test_a_flash_near_a_cut_does_not_move_it(rng, place):
    frames = shot(rng) + shot(rng)
    frames[place] = np.ones_like(frames[place])
    assert cuts(worn(frames, rng)) == [8]


def test_a_fast_pan_ends_at_its_cut(rng):
    assert cuts(worn(shot(rng, 12, pan=30) + shot(rng), rng)) == [12]


def test_a_turning_zoom_is_not_a_cut(rng):
    still = scenery(rng)
    turns = (cv2.getRotationMatrix2D((80, 60), 2 * n, 1.05**n) for n in range(12))
    assert cuts(worn((cv2.warpAffine(still, turn, (WIDTH, HEIGHT)) for turn in turns), rng)) == []


def test_a_large_fast_object_is_not_a_cut(rng):
    frames = np.pad(shot(rng, 20), ((0, 0), (0, 0), (200, 200)))
    lorry = scenery(rng, 80)
    for n, frame in enumerate(frames):
        frame[:, 22 * n : 22 * n + 80] = lorry
    assert cuts(worn(frames[..., 200:-200], rng)) == []


@pytest.mark.parametrize("cadence", [(2, 2, 2, 2), (1, 1, 1, 2), (3, 3, 3, 3)])
def test_repeated_frames_are_not_cuts(rng, cadence):
    frames = list(worn(shot(rng, pan=8) + shot(rng, pan=8), rng))
    assert cuts(np.repeat(frames, cadence * 4, axis=0)) == [2 * sum(cadence)]


@pytest.mark.parametrize("length", [4, 12, 36])
def test_a_dissolve_is_cut_once(rng, length):
    count = length + 20
    shares = np.interp(range(count), (9, 10 + length), (0, 1)).astype("f4")[:, None, None]
    frames = (1 - shares) * shot(rng, count) + shares * shot(rng, count, pan=0)
    (cut,) = cuts(worn(frames, rng))
    assert abs(cut - count / 2) <= length / 2


def test_a_focus_pull_is_no_dissolve(rng):
    sigmas = 0.1 + 4 * np.sin(np.linspace(0, np.pi, 24)) ** 2
    frames = map(cv2.GaussianBlur, shot(rng, 24, pan=3), [(0, 0)] * 24, sigmas, strict=True)
    assert cuts(worn(frames, rng)) == []


@pytest.mark.parametrize("length", [4, 9])
@pytest.mark.parametrize("upright", [False, True])
def test_a_whip_pan_is_no_cut_but_the_cut_after_it_is(rng, length, upright):
    canvas, frames = scenery(rng, 5 * WIDTH), []
    places = 2 * WIDTH * (1 - np.cos(np.pi * np.clip(np.arange(-5, length + 7) / length, 0, 1)))
    for left, following in pairwise(places.astype(int).tolist()):
        frame = cv2.blur(canvas, ((following - left) // 2 + 1, 1))[:, left : left + WIDTH]
        frames.append(cv2.resize(frame.T, (WIDTH, HEIGHT)) if upright else frame)
    assert cuts(worn(frames + shot(rng), rng)) == [len(frames)]


@pytest.mark.parametrize("share", [0.2, 0.4])
def test_a_jolt_is_not_a_cut(rng, share):
    canvas, left = scenery(rng, 2 * WIDTH), int(share * WIDTH)
    assert cuts([canvas[:, :WIDTH]] * 6 + [canvas[:, left : left + WIDTH]] * 6) == []


def faded(frames):
    """In from four frames of black and out to four more, over eight frames each."""
    last = len(frames) - 1
    return [frame * np.clip((min(n, last - n) - 3) / 8, 0, 1) for n, frame in enumerate(frames)]


def test_fades_are_cut_once_in_the_black_between_them(rng):
    frames = faded(shot(rng, 30)) + faded(shot(rng, 30))
    assert cuts(frames) == [30]
    found = cuts(worn(frames, rng))
    assert 1 <= len(found) <= 2
    assert all(25 <= cut <= 35 for cut in found)


@pytest.mark.parametrize("length", [12, 60])
def test_a_cut_to_dirty_leader_is_exact(rng, length):
    assert cuts(worn(shot(rng) + plain(0.05, length) + shot(rng), rng)) == [8, 8 + length]


@settings(max_examples=25, deadline=None, derandomize=True, database=None)
@given(st.integers(0, 2**32), st.lists(st.integers(5, 10), min_size=1, max_size=4))
def test_any_joined_shots_are_found(seed, lengths):
    rng = np.random.default_rng(seed)
    shots = [shot(rng, length, pan=int(rng.integers(8))) for length in lengths]
    for frames in shots:
        frames.insert(rng.integers(1, len(frames)), *plain(rng.integers(2), 1))
    assert cuts(worn(chain(*shots), rng)) == joins(shots)


@settings(max_examples=40, deadline=None, derandomize=True, database=None)
@given(st.lists(st.integers(0, 4), max_size=14), st.integers(1, 40), st.integers(1, 40))
def test_shots_cover_every_frame_once(order, height, width):
    stock = np.random.default_rng(0).random((5, height, width), np.float32)
    stock[0], stock[1] = 0, 1
    shots = find_shots(stock[order])
    assert all(shots)
    assert list(chain(*shots)) == list(range(len(order)))


def test_pixels_are_not_kept(rng):
    still = scenery(rng)

    def peak(length):
        tracemalloc.start()
        try:
            find_shots(still.copy() for _ in range(length))
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert peak(260) - peak(60) < 200 * 1000


def read(path):
    if path.is_dir():
        yield from (cv2.imread(str(file)) for file in sorted(path.glob("*.png")))
        return
    video = cv2.VideoCapture(str(path))
    while (frame := video.read()[1]) is not None:
        yield frame


# Model-labelled: a vision model read these cuts from contact sheets, and no person has checked.
REAL_CUTS = {
    "a_bomb_blast_effects.mp4": [44, 134, 299],
    "a_trip_down_market_street_before_the_fire": [],
    "his_girl_friday.mp4": [],
    "rtn_002.mkv": [],
    "rtn_003.mkv": [],
    "the_great_train_robbery": [],
    "within_our_gates": [],
}


@pytest.mark.parametrize("name", REAL_CUTS)
def test_real_film(samples, name):
    frames = (
        cv2.cvtColor(frame, cv2.COLOR_BGR2GRAY) for frame in read(samples / "old_film" / name)
    )
    shots = find_shots(frame.astype(np.float32) / 255 for frame in frames)
    assert shots
    assert [found.start for found in shots[1:]] == REAL_CUTS[name]
