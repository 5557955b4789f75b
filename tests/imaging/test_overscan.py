import cv2
import numpy as np
import pytest

from oldfilm.imaging.colour import thumbnail
from oldfilm.imaging.overscan import SAMPLES, SIDE, Rectangle, find_picture
from oldfilm.media import open_scan
from oldfilm.media.frames.sequence import read_all

WIDTH, HEIGHT = 480, 360
WHOLE = Rectangle(0, 0, WIDTH, HEIGHT)
GAUGES = {
    "35 mm with sound": (
        Rectangle(112, 30, 306, 300),
        [(x, y, 36, 26) for x in (18, 428) for y in (30, 112, 194, 276)],
        (66, 40),
    ),
    "16 mm": (Rectangle(80, 40, 380, 280), [(20, y, 56, 44) for y in (12, 304)], None),
    "super 8": (Rectangle(62, 14, 404, 332), [(8, 140, 54, 80)], None),
    "track alone": (Rectangle(0, 0, 420, 360), [], (428, 44)),
    "frame lines alone": (Rectangle(0, 36, 480, 288), [], None),
}


def scenes(count=5, moving=True):
    rng = np.random.default_rng(0)
    coarse = rng.uniform(0.15, 0.8, (count if moving else 1, 12, 16)).astype("f4")
    frames = [cv2.resize(frame, (WIDTH, HEIGHT), interpolation=cv2.INTER_CUBIC) for frame in coarse]
    return np.array(frames * (1 if moving else count))


def scanned(pictures, gauge, *, density=False):
    """The pictures on a strip of film that weaves, with their neighbours above and below."""
    (left, top, width, height), holes, track = GAUGES[gauge]
    rng, frames = np.random.default_rng(1), []
    for source in pictures:
        frame = np.full((HEIGHT, WIDTH), 0.05, "f4")
        pitch = np.pad(cv2.resize(source, (width, height)), ((0, 10), (0, 0)), constant_values=0.05)
        frame[:, left : left + width] = pitch[(np.arange(HEIGHT) - top) % len(pitch)]
        for x, y, wide, high in holes:
            frame[y : y + high, x : x + wide] = 1
        if track:
            wave = np.convolve(rng.uniform(0, 1, HEIGHT + 2), [0.25, 0.5, 0.25], "valid")[:, None]
            area = abs(np.linspace(-1, 1, track[1])) < wave
            frame[:, track[0] : sum(track)] = 0.05 + 0.8 * (wave if density else area)
        shift = np.float32([[1, 0, rng.uniform(-0.7, 0.7)], [0, 1, rng.uniform(-0.7, 0.7)]])
        frames.append(
            cv2.warpAffine(frame, shift, (WIDTH, HEIGHT), borderMode=cv2.BORDER_REPLICATE)
        )
    return np.array(frames)


def lettering(text, corner, size):
    card = np.zeros((HEIGHT, WIDTH), "u1")
    return cv2.putText(card, text, corner, cv2.FONT_HERSHEY_SIMPLEX, size, 255, 3 * size) / 270


def found(frames):
    grainy = frames + np.random.default_rng(2).normal(0, 0.006, frames.shape)
    return find_picture(np.repeat(grainy[..., None].astype("f4"), 3, -1), WIDTH, HEIGHT).rectangle


def error(rectangle, gauge):
    return np.abs(np.subtract(rectangle, GAUGES[gauge][0])).max()


@pytest.mark.parametrize("gauge", GAUGES)
@pytest.mark.parametrize(
    "kind", ["print", "log negative", "still, with leader and variable density"]
)
def test_the_picture_is_found_and_clear_of_holes(gauge, kind):
    pictures = scenes(moving="still" not in kind)
    if "leader" in kind:
        pictures[0] = 0.05
    frames = scanned(pictures, gauge, density="density" in kind)
    rectangle = found(0.65 - 0.5 * frames if "negative" in kind else frames)
    assert error(rectangle, gauge) <= 5
    assert frames[:, *rectangle.slices].max() < 0.97


@pytest.mark.parametrize("moving", [False, True])
def test_scenes_that_resemble_overscan_are_left_whole(moving):
    boxed, post, title, night = (scenes(moving=moving) for _ in range(4))
    boxed[:, :50] = boxed[:, -50:] = boxed[..., :40] = boxed[..., -40:] = 0
    post[..., 60:80] = 0.05
    title[:] = 0.03
    night *= 0.2
    night[..., :120] = 0.02
    title += lettering("I  WILL", (30, 190), 3)
    subtitled = boxed + lettering("Where is reel two?", (90, 345), 1)
    for frames in boxed, subtitled, post, title, night, np.zeros_like(night), post[:1]:
        assert found(frames) == WHOLE


def test_real_film_is_left_whole(samples):
    for name in "the_great_train_robbery", "within_our_gates":
        scan = open_scan(samples / "old_film" / name)
        picture, chosen = scan.info.picture, scan.files[:: len(scan.files) // SAMPLES]
        frames = [thumbnail(frame, picture, SIDE) for frame in read_all(chosen, picture)]
        size = picture.width, picture.height
        assert find_picture(frames, *size).rectangle == (0, 0, *size)
