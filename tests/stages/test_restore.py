import tracemalloc

import cv2
import numpy as np
import pytest

import oldfilm
from oldfilm import media
from oldfilm.imaging.colour import to_rgb
from oldfilm.imaging.lazy import LazyFrames
from oldfilm.stages.restore import Restore
from oldfilm.training.defects import blot, clouds
from reels import psnr, shot, speckled
from transfers import TRANSFERS


def restored(frames, mode="repair", **settings):
    changes = Restore(mode, **settings)(frames, "cpu")
    return [frame + change.rgb for frame, change in zip(frames, changes, strict=True)]


@pytest.mark.parametrize("seed", range(3))
def test_repair_removes_dirt_and_touches_only_what_it_marks(seed):
    clean = shot(seed)
    dirty = speckled(clean, seed)
    changes = list(Restore()(dirty, "cpu"))
    result = [frame + change.rgb for frame, change in zip(dirty, changes, strict=True)]
    assert psnr(result, clean) > psnr(dirty, clean) + 8
    assert not any(change.rgb[change.trace == 0].any() for change in changes)
    assert np.mean([change.trace > 0 for change in changes]) < 0.03


def test_repair_removes_a_running_scratch():
    clean = shot(1)
    rng, scratched = np.random.default_rng(0), [frame.copy() for frame in clean]
    for frame in scratched:
        depth = np.interp(range(94), [0, 30, 60, 93], rng.uniform(0.4, 0.8, 4))
        frame[:, 60] += depth[:, None] * (1 - frame[:, 60])
    assert psnr(restored(scratched), clean) > psnr(scratched, clean) + 6


def test_clean_moving_film_is_left_alone():
    frames = shot(2, 12)
    assert np.mean(np.array(restored(frames)) != np.array(frames)) < 0.001


@pytest.mark.parametrize("mode", ["repair", "enhance"])
def test_grey_film_stays_grey(mode):
    frames = [frame[..., [1, 1, 1]] for frame in speckled(shot(0))]
    assert np.ptp(restored(frames, mode), axis=-1).max() == 0


def test_enhance_denoises_and_sharpens():
    rng, clean = np.random.default_rng(0), shot(3)
    noise = rng.normal(0, 0.04, (8, 94, 126, 1)).astype(np.float32)
    worn = [cv2.GaussianBlur(f, (0, 0), 1) + n for f, n in zip(clean, noise, strict=True)]
    assert psnr(restored(worn, "enhance"), clean) > psnr(worn, clean) + 4


@pytest.mark.parametrize("seed", range(3))
def test_flicker_goes_and_a_fade_stays(seed):
    rng = np.random.default_rng(seed)
    fade = np.linspace(0.9, 0.05, 30, dtype=np.float32)
    clean = [frame * level for frame, level in zip(shot(seed, 30), fade, strict=True)]
    flickering = [frame * np.float32(rng.normal(1, 0.07)) for frame in clean]
    result = restored(flickering)
    assert psnr(result, clean) > psnr(flickering, clean) + 3
    assert result[-1].mean() < 0.1 * result[0].mean()


def test_a_fade_without_flicker_is_not_regraded():
    fade = np.r_[np.ones(6), np.linspace(1, 0, 14), np.zeros(4)].astype(np.float32)
    frames = [frame * level for frame, level in zip(shot(0, 24), fade, strict=True)]
    assert np.mean(np.array(restored(frames)) != np.array(frames)) < 0.002


def test_dirt_goes_although_every_frame_is_shown_twice():
    clean = shot(4)
    truth, dirty = ([f for f in frames for _ in range(2)] for frames in (clean, speckled(clean)))
    assert psnr(restored(dirty), truth) > psnr(dirty, truth) + 8


@pytest.mark.parametrize("mode", ["repair", "enhance"])
@pytest.mark.parametrize("place", [0, 4, 7])
def test_a_flash_survives_and_does_not_spread(mode, place):
    frames = shot(5)
    frames[place] = np.full_like(frames[0], 0.98)
    result = restored(frames, mode)
    assert (result[place] == frames[place]).all()
    assert min(map(psnr, result, frames, strict=True)) > 29


@pytest.mark.parametrize(
    ("length", "height", "width"), [(1, 43, 73), (2, 4, 5), (3, 1, 1), (7, 4, 300), (7, 300, 9)]
)
def test_any_size_and_length(length, height, width):
    frames = list(np.random.default_rng(0).random((length, height, width, 3), np.float32))
    result = np.array(restored(frames, "enhance"))
    assert result.shape == (length, height, width, 3) and np.isfinite(result).all()


def test_a_long_shot_needs_no_more_memory_and_ends_as_well_as_it_starts():
    clean = shot(6, 10)
    clean += clean[-2:0:-1]

    def run(length):
        dirty = LazyFrames(lambda n: speckled([clean[n % 18]], n)[0], range(length))
        tracemalloc.start()
        scores = [
            (psnr(dirty[n] + change.rgb, clean[n % 18]), tracemalloc.get_traced_memory()[0])
            for n, change in enumerate(Restore()(dirty, "cpu"))
        ]
        tracemalloc.stop()
        return np.array(scores).T

    run(3)
    (_, short), (scores, long) = run(40), run(120)
    assert long.max() < short.max() + 8 * clean[0].nbytes  # Threads read a few frames ahead.
    assert np.median(scores[-36:]) > np.median(scores[:36]) - 3


def test_pieces_of_a_shot_meet_without_a_seam():
    rng, clean = np.random.default_rng(0), shot(7, 24)
    worn = [frame * np.float32(rng.normal(1, 0.05)) for frame in speckled(clean)]
    whole = [change.rgb for change in Restore()(worn, "cpu")]
    parts = [c.rgb for part in (slice(0, 11), slice(11, 24)) for c in Restore()(worn, "cpu", part)]
    assert min(map(psnr, whole, parts, strict=True)) > 48


@pytest.mark.parametrize("seed", range(3))
def test_a_fill_is_as_grainy_as_its_surroundings(seed):
    rng = np.random.default_rng(seed)
    frames = list(np.float32(0.5 + rng.normal(0, 0.02, (7, 128, 160, 1))).repeat(3, 3))
    cv2.circle(frames[3], (70, 60), 14, (0, 0, 0), -1)
    fill = restored(frames)[3][51:70, 61:80]
    assert abs(fill.mean() - 0.5) < 0.02 and 0.015 < np.diff(fill, axis=1).std() / 2**0.5 < 0.024


@pytest.mark.parametrize("dirty", [False, True])
def test_a_thrown_ball_survives(dirty):
    frames = shot(8, 9, 180, 320)
    places = [(25 + 33 * n, 120 - 22 * n + 3 * n * n) for n in range(9)]
    for frame, (x, y) in zip(frames, places, strict=True):
        ball = cv2.line(np.zeros(frame.shape[:2], np.float32), (x - 4, y), (x + 4, y), 1, 9)
        frame += cv2.GaussianBlur(ball, (0, 0), 1.2)[..., None] * (0.95 - frame)
    result = restored(speckled(frames, 1) if dirty else frames)
    assert all(frame[y, x].mean() > 0.85 for frame, (x, y) in zip(result, places, strict=True))


def test_the_ball_survives_in_every_frame_of_real_table_tennis(samples):
    scan = media.open_scan(samples / "test" / "pingpong.mp4")
    frames = [to_rgb(frame, scan.info.picture) for frame in scan.frames()][48:72]
    assert not any(change.trace.any() for change in Restore()(frames, "cpu"))


def test_the_struck_ball_of_real_table_tennis_survives_under_dirt(samples):
    scan = media.open_scan(samples / "test" / "pingpong.mp4")
    frames = [to_rgb(frame, scan.info.picture)[100:280, 280:520] for frame in scan.frames()][2:14]
    result = restored(speckled(frames, 0))
    for number, (x, y) in enumerate([(132, 84), (134, 66), (134, 62), (127, 60), (115, 64)], 3):
        harm = np.abs(result[number] - frames[number])[y - 2 : y + 3, x - 2 : x + 3]
        assert np.median(harm) < 0.02


def test_a_title_that_is_one_held_picture_is_left_alone():
    title = cv2.putText(np.zeros((94, 126, 3), np.uint8), "i. ! ,;", (8, 50), 0, 1, (240,) * 3)
    assert not any(c.rgb.any() for c in Restore()([title / np.float32(255)] * 5, "cpu"))


def test_a_one_frame_shot_is_not_harmed_and_can_be_enhanced():
    clean = shot(9, 1)
    assert (restored(clean)[0] == clean[0]).all()
    noisy = [clean[0] + np.random.default_rng(0).normal(0, 0.04, (94, 126, 1)).astype(np.float32)]
    assert psnr(restored(noisy, "enhance"), clean) > psnr(noisy, clean) + 2


@pytest.mark.parametrize("kind", ["tear", "flash"])
def test_a_large_tear_is_filled_and_a_flash_of_its_size_is_not(kind):
    clean = [np.float32(0.7) * frame for frame in shot(3, 5, 240, 320)]
    rng = np.random.default_rng(1)
    shape = np.float32(blot(rng, 240) + 0.12 * clouds(rng, 240, 1) > 0.15)
    shape = np.pad(
        shape if kind == "tear" else 1.6 * cv2.GaussianBlur(shape, (0, 0), 14), ((0, 0), (40, 40))
    )
    marred = [*clean[:2], clean[2] + shape.clip(0, 1)[..., None] * (1 - clean[2]), *clean[3:]]
    assert psnr(restored(marred)[2], (clean if kind == "tear" else marred)[2]) > 32


def blotched(frames, numbers, tone=0.02):
    rng, frames = np.random.default_rng(2), [frame.copy() for frame in frames]
    shape = blot(rng, 70) + 0.1 * clouds(rng, 70, 1) > 0.1
    for number in numbers:
        frames[number][20:90, 150:220][shape] = tone
    return frames


@pytest.mark.parametrize("numbers", [(0,), (3, 4, 5), (7, 8)])
def test_a_blotch_goes_although_it_lasts_or_ends_the_shot(numbers):
    clean = shot(3, 9, 180, 280)
    marred = blotched(clean, numbers)
    assert psnr(restored(marred), clean) > psnr(marred, clean) + 12


def test_light_that_passes_over_a_real_face_as_the_shot_begins_stays(samples, tmp_path):
    folders = samples / "overscan" / "35mm", tmp_path / "out"
    oldfilm.restore(*folders, fps=24)
    before, after = (
        [to_rgb(frame[240:745, 310:1020], scan.info.picture) for frame in scan.frames()]
        for scan in map(media.open_scan, folders)
    )
    assert np.mean(np.abs(np.subtract(after, before)) > 0.1, (1, 2, 3)).max() < 0.002


def test_a_black_doorway_is_not_filled_from_the_dissolve_that_follows():
    first, second = shot(3, 12, 120, 160), shot(4, 12, 120, 160)
    for frame in first:
        frame[50:, 80:140] = 0.02
    shares = np.linspace(-1, 1.2, 12, dtype=np.float32).clip(0, 1)
    frames = [a + share * (b - a) for a, b, share in zip(first, second, shares, strict=True)]
    assert not any(change.trace.any() for change in list(Restore()(frames, "cpu"))[:6])


def scratched(frames):
    rng, frames = np.random.default_rng(0), [frame.copy() for frame in frames]
    for frame in frames:
        for x in range(20, frame.shape[1] - 10, 23):
            frame[:, x] *= 1 - np.linspace(*rng.uniform(0.1, 0.2, 2), len(frame))[:, None]
    return frames


def test_faint_scratches_that_never_move_are_lifted():
    clean = shot(1, 6, 200, 160)
    assert psnr(restored(scratched(clean)), clean) > psnr(scratched(clean), clean) + 6


@pytest.mark.parametrize("kind", TRANSFERS)
def test_dirt_goes_from_a_transfer_and_its_cadence_is_named(kind):
    clean = shot(4, 15)
    truth, dirty = (TRANSFERS[kind](frames) for frames in (clean, speckled(clean)))
    changes = list(Restore()(dirty, "cpu"))
    result = [frame + change.rgb for frame, change in zip(dirty, changes, strict=True)]
    assert psnr(result, truth) > psnr(dirty, truth) + 7
    assert not any(change.rgb[change.trace == 0].any() for change in changes)
    assert changes[0].notes == (f"video transfer with {kind}",)


def test_each_colour_is_deflickered():
    rng, clean = np.random.default_rng(0), shot(5, 16)
    flickering = [frame * rng.normal(1, 0.04, 3).astype(np.float32) for frame in clean]
    assert psnr(restored(flickering), clean) > psnr(flickering, clean) + 6


def test_each_kind_of_damage_can_be_left_and_is_then_recorded():
    rng, clean = np.random.default_rng(0), shot(1, 7, 120, 126)
    worn = [frame * np.float32(rng.normal(1, 0.06)) for frame in scratched(clean)]
    cv2.circle(worn[3], (77, 30), 3, (0, 0, 0), -1)
    off = {"dirt": "off", "scratches": "off", "flicker": "off"}
    changes = list(Restore(**off)(worn, "cpu"))
    assert not any(change.rgb.any() for change in changes)
    assert changes[3].figures["suspected_area"] > 0
    dirt, scratches = (list(Restore(**off | {k: "normal"})(worn, "cpu"))[3] for k in list(off)[:2])
    assert dirt.rgb[30, 77].min() > 0.2 and dirt.trace[:, 43].mean() < 20
    assert not scratches.trace[30, 77] and scratches.trace[:, 43].mean() > 200


def test_dirt_that_is_left_is_located():
    frames = shot(2, 5)
    cv2.circle(frames[2], (100, 20), 3, (0, 0, 0), -1)
    figures = [change.figures for change in Restore(dirt="off")(frames, "cpu")]
    assert figures[1]["suspected_area"] == 0 < figures[2]["suspected_area"] < 0.02
    place = figures[2]["suspected_x"] * 126, figures[2]["suspected_y"] * 94
    np.testing.assert_allclose(place, (100, 20), atol=2)


def test_enhance_keeps_light_grain_unless_it_is_at_full_strength():
    rng = np.random.default_rng(0)
    frames = list(np.float32(0.5 + rng.normal(0, 0.005, (4, 64, 64, 1))).repeat(3, 3))
    none, usual, full = (
        np.diff(restored(frames, "enhance", enhance_strength=strength), axis=2).std()
        for strength in (0, 1, 2)
    )
    assert full < 0.5 * none and 0.7 * none < usual < 1.1 * none


def test_the_edge_of_the_frame_is_no_scratch():
    rng, frames = np.random.default_rng(0), shot(2, 6, 120, 200)
    for frame in frames:
        frame[:, -3 + rng.integers(2)] *= rng.uniform(0.1, 0.5)
    assert not any(change.trace[:, -4:].any() for change in Restore()(frames, "cpu"))
