import json
from typing import NamedTuple

import cv2
import numpy as np
import pytest

from oldfilm.imaging.colour import shrink, thumbnail
from oldfilm.imaging.lazy import LazyFrames
from oldfilm.imaging.overscan import SIDE, find_picture
from oldfilm.media import open_scan
from oldfilm.media.frames.sequence import read_all
from tests.reels import shot

WIDTH, HEIGHT = 480, 360


class Stock(NamedTuple):
    """A strip in millimetres: x from the film's edge, and y from the picture's centre."""

    window: tuple[float, float]
    picture: tuple[float, float, float]  # Left, right and height.
    frame_pitch: float
    holes: tuple[float, ...] = ()
    hole: tuple[float, float, float] = (1.83, 1.27, 0.25)  # Width, height and corner radius.
    pulldown: int = 1
    phase: float = 0.5
    track: tuple[float, float] | None = None


KS = 2.8, 1.98, 0.5
STOCKS = {
    "35 mm sound": Stock((0, 35), (7.8, 29.8, 16), 19, (2, 30.18), KS, 4, track=(5.2, 7.2)),
    "35 mm silent": Stock((1, 34), (5.05, 29.95, 18.4), 19, (2, 30.18), KS, 4),
    "35 mm matted": Stock((3, 32), (7.8, 29.8, 11.9), 19, (2, 30.18), KS, 4, track=(5.2, 7.2)),
    "16 mm": Stock((0, 16), (2.85, 13.1, 7.45), 7.62, (0.9, 13.25)),
    "16 mm sound": Stock((1.5, 15.8), (2.85, 13.1, 7.45), 7.62, (0.9,), track=(13.6, 15.4)),
    "16 mm tight": Stock((2, 13.2), (2.85, 13.1, 7.45), 7.62, (0.9,)),
    "super 16": Stock((0.4, 15.9), (2.85, 15.35, 7.4), 7.62, (0.9,)),
    "8 mm": Stock((0.5, 8), (2.85, 7.73, 3.68), 3.81, (0.9,)),
    "super 8": Stock((0.2, 7.6), (1.5, 7.25, 4.1), 4.234, (0.51,), (0.914, 1.143, 0.13), phase=0),
    "frame lines alone": Stock((2.5, 15), (2.85, 14.6, 7.3), 7.62),
    "track alone": Stock((5, 29.7), (7.8, 29.8, 19), 19, track=(5.2, 7.2)),
}


def scenes(count=3, moving=True):
    rng, frames = np.random.default_rng(0), []
    for _ in range(count if moving else 1):
        layers = (rng.normal(0, 1, (3 * n, 4 * n)).astype("f4") / n**0.5 for n in (2, 6, 14))
        scene = sum(cv2.resize(a, (WIDTH, HEIGHT), interpolation=cv2.INTER_CUBIC) for a in layers)
        frames.append(0.47 + 0.3 * np.tanh(scene))
    return np.array(frames * (1 if moving else count))


def scanned(stock, pictures, positions=None, clear=False):
    """Simulated scans of a print at each position, and the picture's sides at position zero."""
    rng, frames = np.random.default_rng(1), []
    (first, last), (left, right, high) = stock.window, stock.picture
    scale = WIDTH / (last - first)
    half = high * scale / 2
    sides = (left - first) * scale, HEIGHT / 2 - half, (right - first) * scale, HEIGHT / 2 + half
    sides = np.clip(sides, 0, (WIDTH, HEIGHT) * 2)
    centre = (sides[0] + sides[2]) / 2
    rows, columns = np.mgrid[:HEIGHT, :WIDTH].astype("f4") + 0.5

    def cover(distance):
        return np.clip(0.5 - distance * scale / 1.5, 0, 1)

    def box(x, y, wide, tall, radius):
        x, y = abs(x) - wide / 2 + radius, abs(y) - tall / 2 + radius
        return cover(np.hypot(x.clip(0), y.clip(0)) + np.maximum(x, y).clip(None, 0) - radius)

    positions = np.zeros((len(pictures), 3)) if positions is None else positions
    for picture, (dx, dy, angle) in zip(pictures, np.float32(positions), strict=True):
        u, v = columns - np.float32(centre) - dx, rows - HEIGHT / 2 - dy
        x = (u * np.cos(angle) + v * np.sin(angle) + np.float32(centre)) / scale + first
        y = (v * np.cos(angle) - u * np.sin(angle)) / scale
        frame = np.full((HEIGHT, WIDTH), 0.06, "f4")
        if clear:
            frame += 0.8 * cover(x - stock.holes[0] - stock.hole[0] - 0.05)
        within = (y + stock.frame_pitch / 2) % stock.frame_pitch - stock.frame_pitch / 2
        at = (x - left) / (right - left) * WIDTH, (within / high + 0.5) * HEIGHT
        shown = cv2.remap(picture, *np.float32(at), cv2.INTER_LINEAR, None, cv2.BORDER_REFLECT)
        frame += (shown - frame) * box(x - (left + right) / 2, within, right - left, high, 0.2)
        if stock.track:
            wave = np.interp(y, np.linspace(-20, 20, 300), rng.uniform(0.1, 1, 300))
            frame += 0.8 * cover(abs(x - np.mean(stock.track)) - wave * np.ptp(stock.track) / 2)
        pitch = stock.frame_pitch / stock.pulldown
        along = (y / pitch - stock.phase + 0.5) % 1 * pitch - pitch / 2
        for start in stock.holes:
            letter = np.zeros((HEIGHT, WIDTH), "u1")
            corner = int((start - first) * scale), int(rng.integers(HEIGHT))
            cv2.putText(letter, rng.choice(list("KODAK")), corner, 0, scale / 30, 1, 2)
            frame += (0.6 - frame) * letter
            frame += (1 - frame) * box(x - start - stock.hole[0] / 2, along, *stock.hole)
        frames.append(frame)
    return np.array(frames), sides


def found(frames, scale=1):
    grainy = frames + np.random.default_rng(2).normal(0, 0.006, frames.shape)
    _, height, width = frames.shape
    rgb = np.repeat(grainy[..., None].astype("f4"), 3, -1)
    return find_picture(rgb, scale * width, scale * height)


def error(area, sides, width=WIDTH, height=HEIGHT):
    left, top, wide, high = area.rectangle
    return abs(
        (np.subtract((left, top, left + wide, top + high), sides)) / ((width, height) * 2)
    ).max()


def weave(count, x=6, y=12, angle=0.004):
    positions = np.random.default_rng(3).uniform(-1, 1, (count, 3)) * (x, y, angle)
    return positions - np.median(positions, 0)


def lettering(text, corner, size):
    card = np.zeros((HEIGHT, WIDTH), "u1")
    return cv2.putText(card, text, corner, cv2.FONT_HERSHEY_SIMPLEX, size, 255, 3 * size) / 270


@pytest.mark.parametrize("name", STOCKS)
@pytest.mark.parametrize("kind", ["print", "log negative, locked off"])
def test_each_gauge_is_found_and_followed(name, kind):
    stock, positions, negative = STOCKS[name], weave(3), "negative" in kind
    frames, sides = scanned(stock, scenes(moving=not negative), positions)
    area = found(0.65 - 0.5 * frames if negative else frames)
    assert area.surround == "overscan"
    assert error(area, sides) < 0.02
    if stock.holes:
        assert (abs(area.positions - positions) < (0.25, 0.25, 0.0012)).all()
        for frame, (x, y, _) in zip(frames, area.positions.round().astype(int), strict=True):
            assert np.roll(frame, (-y, -x), (0, 1))[area.rectangle.slices].max() < 0.8


@pytest.mark.parametrize("name", ["35 mm sound", "16 mm", "8 mm", "super 8"])
def test_one_frame_of_clear_film_is_enough(name):
    frames, sides = scanned(STOCKS[name], scenes(1), clear=True)
    assert error(found(frames), sides) < 0.02


@pytest.mark.parametrize("transposed", [False, True])
@pytest.mark.parametrize(("x", "y"), [(1, 1), (-1, 1), (1, -1), (-1, -1)])
def test_positions_are_in_the_scans_pixels_whichever_way_the_film_runs(transposed, x, y):
    positions = weave(3, angle=0.008)
    frames, sides = scanned(STOCKS["35 mm sound"], scenes(), positions)
    frames, positions = frames[:, ::y, ::x], positions * (2 * x, 2 * y, x * y)
    size = np.array([WIDTH, HEIGHT])
    corners = np.sort(size / 2 + (sides.reshape(2, 2) - size / 2) * (x, y), 0)
    if transposed:
        frames, positions = frames.swapaxes(1, 2), positions[:, [1, 0, 2]] * (1, 1, -1)
        corners, size = corners[:, ::-1], size[::-1]
    area = found(frames, scale=2)
    assert error(area, 2 * corners.ravel(), *2 * size) < 0.02
    assert (abs(area.positions - positions) < (0.3, 0.3, 0.0005)).all()


def test_a_slip_of_more_than_a_perforation_is_followed():
    positions = np.zeros((7, 3))
    positions[[0, 3, 5], 1] = 40, -62, 70
    frames, sides = scanned(STOCKS["35 mm sound"], scenes(7), positions)
    area = found(frames)
    assert error(area, sides) < 0.02
    assert abs(area.positions - positions).max() < 0.2


def test_a_frame_without_film_has_no_position():
    positions = weave(5)
    frames, _ = scanned(STOCKS["16 mm"], scenes(5), positions)
    frames[1], frames[3] = 1, scenes(1)[0]
    located = found(frames).positions
    assert np.isnan(located[1::2]).all()
    assert abs(located[::2] - positions[::2] + np.median(positions[::2], 0)).max() < 0.2


def test_frame_lines_and_the_pictures_sides_are_followed_without_perforations():
    positions = weave(3, x=3, y=8)
    frames, _ = scanned(STOCKS["frame lines alone"], scenes(), positions)
    assert (abs(found(frames).positions - positions) < (0.25, 0.25, 0.001)).all()


@pytest.mark.parametrize("name", ["35 mm silent", "super 8"])
def test_perforations_beside_no_visible_picture_are_unclear(name):
    frames, _ = scanned(STOCKS[name], np.full_like(scenes(), 0.06))
    assert found(frames) == ((0, 0, WIDTH, HEIGHT), "unclear", None)


def test_borders_are_left_out_up_to_a_subtitle():
    frames = scenes()
    frames[..., :60] = frames[..., -60:] = 0
    assert found(frames, scale=2) == ((120, 0, 720, 720), "borders", None)
    frames[:, :50] = frames[:, -50:] = 0
    frames[1] += lettering("Reel two", (170, 340), 1)
    (left, top, width, height), surround, _ = found(frames)
    assert (left, top, width, surround) == (60, 50, 360, "borders")
    assert 340 < top + height < 346


def test_a_picture_that_later_fills_the_frame_has_no_borders():
    full = np.repeat(scenes(1)[0, ::4, ::4, None], 3, -1).astype("f4")
    boxed = full.copy()
    boxed[:, :15] = boxed[:, -15:] = 0
    for filled, surround in (range(0), "borders"), (range(700, 712), "none"):
        frames = LazyFrames(lambda n, filled=filled: full if n in filled else boxed, range(3000))
        assert find_picture(frames, 120, 90).surround == surround


def test_an_ordinary_reel_is_only_sampled():
    frames, read = shot(0), []
    reel = LazyFrames(lambda n: read.append(n) or frames[n % 8], range(200_000))
    assert find_picture(reel, 126, 94).surround == "none"
    assert len(read) < 20


@pytest.mark.parametrize("moving", [False, True])
def test_scenes_that_resemble_overscan_or_borders_are_left_whole(moving):
    post, window, title, night = (scenes(moving=moving) for _ in range(4))
    post[..., 60:80] = 0.05
    window[:, 130:220, 10:80] = 1
    title[:] = 0.03 + lettering("I  WILL", (30, 190), 3)
    ruled = title + cv2.rectangle(np.zeros((HEIGHT, WIDTH)), (20, 30, 440, 300), 0.8, 3)
    night *= cv2.GaussianBlur(np.pad(np.ones((160, 200)), ((100,), (140,))), (0, 0), 25)
    words = np.zeros_like(title) + lettering("MILL HILL", (-20, 220), 4)
    for frames in post, window, title, ruled, words, night:
        assert found(frames) == ((0, 0, WIDTH, HEIGHT), "none", None)


@pytest.mark.parametrize(("height", "width"), [(1, 1), (2, 300), (9, 7), (94, 126), (180, 240)])
def test_noise_blanks_and_drawn_towns_are_left_whole(height, width):
    noise = np.random.default_rng(0).random((3, height, width, 3), "f4")
    reels = [noise, noise * 0, noise * 0 + 1, noise * np.nan, np.where(noise > 0.9, np.inf, noise)]
    reels += [shot(seed, 3, height, width) for seed in range(4) if height > 90]
    for frames in reels:
        assert find_picture(frames, width, height) == ((0, 0, width, height), "none", None)


def real(path):
    files = sorted(path.iterdir()) if path.is_dir() else [path]
    frames = [cv2.imread(str(file))[..., ::-1].astype("f4") / 255 for file in files]
    size = frames[0].shape[1::-1]
    return find_picture([shrink(frame, SIDE) for frame in frames], *size), size


def test_real_scans_match_their_labels(samples):
    labels = json.loads((samples / "overscan/pictures.json").read_text())
    del labels["about"]
    # This label's bottom is at the lettering. The frame line, level with a perforation, is here.
    labels["../spectral/faded_rgb/candy_faded.png"][3] = 0.898
    for name, shares in labels.items():
        area, size = real(samples / "overscan" / name)
        assert area.surround == "overscan"
        assert error(area, np.multiply(shares, size * 2), *size) < 0.02, name


def test_real_film_has_no_overscan(samples):
    for name in "the_great_train_robbery", "within_our_gates", "london":
        scan = open_scan(samples / "old_film" / name)
        picture, chosen = scan.info.picture, scan.files[::16]
        frames = [thumbnail(frame, picture, SIDE) for frame in read_all(chosen, picture)]
        assert find_picture(frames, picture.width, picture.height).surround == "none"
