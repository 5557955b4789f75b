"""Unfading with no reference, of photographs that its networks did not learn from."""

from dataclasses import replace

import av
import cv2
import numpy as np
import pytest

from codebook.films import NM, cube, error, photo
from oldfilm.codebook.correction import cube_file
from oldfilm.codebook.density import rgb_log
from oldfilm.imaging.colour import luma, shrink
from oldfilm.imaging.spectra import render
from oldfilm.schemas.recipe import Limits
from oldfilm.stages.settings import Point
from oldfilm.stages.unfade import Unfade
from oldfilm.stages.unfade_cube import unfade_rows
from oldfilm.stages.unfade_survey import Cubes, Surveyor
from oldfilm.training import faded_reels
from oldfilm.training.fading import Fading, fade

GOOD = [photo(name) for name in ("astronaut", "coffee", "rocket", "chelsea")]
PINK = Fading(unevenness=0)


def surveyed(frames, encoding="srgb", **settings):
    """The stage of each frame, as a shot of its own."""
    surveyor, stage = (
        Surveyor(frames.__getitem__, len(frames), encoding),
        Unfade("auto", **settings),
    )
    shots = (range(n, n + 1) for n in range(len(frames)))
    return [replace(stage, estimate=surveyor.estimate(shot, stage)) for shot in shots]


def unfaded(frames, encoding="srgb", **settings):
    stages = zip(surveyed(frames, encoding, **settings), frames, strict=True)
    return np.array([frame + next(stage([frame], "cpu")).rgb for stage, frame in stages])


@pytest.mark.parametrize("lost", [(0.6, 0.15, 0.3), (0.1, 0.5, 0.2), (0.2, 0.1, 0.6)])
def test_a_reel_comes_back_whichever_dye_has_faded(lost):
    faded = [fade(good, replace(PINK, lost=lost)) for good in GOOD]
    assert error(unfaded(faded), np.array(GOOD)) < error(np.array(faded), np.array(GOOD)) / 2
    assert all(stage.estimate.doubt < Limits().colour_doubt for stage in surveyed(faded))


def test_good_grey_and_tinted_film_and_a_red_scene_are_left_alone():
    grey = [luma(good)[..., None].repeat(3, -1) for good in GOOD]
    tinted, toned = (
        [f(each) for each in grey]
        for f in (lambda g: g * (1, 0.6, 0.7), lambda g: g ** (0.7, 1, 1.4))
    )
    for reel in GOOD, grey, tinted, toned, tinted[:1], [*GOOD, GOOD[0] * (1, 0.55, 0.4)]:
        frames = [frame.astype(np.float32) for frame in reel]
        np.testing.assert_array_equal(unfaded(frames), frames)


def test_a_good_shot_in_a_faded_reel_stays_and_a_faded_one_in_a_good_reel_does_not():
    faded = [fade(good, PINK) for good in GOOD]
    np.testing.assert_array_equal(unfaded([*faded, GOOD[0]])[-1], GOOD[0])
    restored = unfaded([*GOOD, faded[0]])
    np.testing.assert_array_equal(restored[:-1], GOOD)
    assert error(restored[-1], GOOD[0]) < error(faded[0], GOOD[0]) / 2


def test_a_print_with_one_dye_left_is_flagged_and_tinted_film_is_not():
    magenta = [fade(good, replace(PINK, lost=(1, 0.15, 1))) for good in GOOD]
    tinted = [luma(good)[..., None] * np.float32([1, 0.6, 0.9]) for good in GOOD]
    for stage in surveyed(magenta):
        assert stage.estimate.undecided or stage.estimate.doubt > Limits().colour_doubt
    assert not any(stage.estimate.undecided or stage.estimate.doubt for stage in surveyed(tinted))


def test_no_good_still_is_changed_unless_it_is_held(samples):
    changed = []
    for path in sorted(samples.glob("train/stills/*/*.jpg")):
        still = shrink(cv2.imread(path, cv2.IMREAD_COLOR_RGB), 256) / np.float32(255)
        [stage] = surveyed([still])
        changed += [stage.estimate.doubt] * bool(stage.correction())
    assert len(changed) == 1 and changed[0] > Limits().colour_doubt


def test_a_log_scan_is_judged_as_it_would_be_shown():
    levels, faded = np.float32([95, 685]) / 1023, [fade(good, PINK) for good in GOOD]
    from_log = unfaded([rgb_log(frame, levels) for frame in faded], "log")
    assert error(from_log, rgb_log(unfaded(faded), levels)) < 2


def test_a_matte_stays_black_and_values_that_are_no_numbers_spread_nowhere():
    frame = np.pad(fade(GOOD[0], PINK), [(20, 20), (30, 30), (0, 0)])
    [stage] = surveyed([frame])
    frame[50, 50] = np.nan, np.inf, 0.5
    change = next(stage([frame], "cpu")).rgb
    assert (
        np.isfinite(change).all() and not change[:20].any() and change[20:-20, 30:-30].std() > 0.05
    )


def test_strength_scales_the_change_and_points_steer_only_their_shot():
    faded = [fade(good, PINK) for good in GOOD]
    whole, (rows, columns) = unfaded(faded), np.s_[20:23, 130:133]
    np.testing.assert_allclose(unfaded(faded, unfade_strength=0.5), (whole + faded) / 2, atol=1e-5)
    np.testing.assert_array_equal(unfaded(faded, unfade_strength=0), faded)
    faded[0][rows, columns], faded[0][100:103, 10:13] = (0.8, 0.62, 0.5), (0.45, 0.15, 0.2)
    points = {"neutral_points": (Point(0, 131, 21),), "black_points": (Point(0, 11, 101),)}
    steered, plain = unfaded(faded, **points), unfaded(faded)
    assert np.ptp(steered[0, 21, 131]) < 0.01 < np.ptp(plain[0, 21, 131]) / 5
    assert steered[0, 101, 11].max() < 0.04 < plain[0, 101, 11].max()
    np.testing.assert_array_equal(steered[1:], plain[1:])


def test_a_digital_fade_to_black_keeps_its_colour():
    faded, gains = fade(GOOD[0], PINK), np.linspace(1, 0, 13, dtype=np.float32)
    [stage], shot = surveyed([faded]), gains[:, None, None, None] * faded
    restored = shot + [change.rgb for change in stage(list(shot), "cpu")]
    assert error(restored, gains[:, None, None, None] * restored[0]) < 0.5


def test_ffmpeg_gives_the_same_result_from_the_lut(tmp_path):
    faded = fade(GOOD[0], Fading((0.85, 0.15, 0.4), unevenness=0))
    [stage] = surveyed([faded])
    (tmp_path / "shot.cube").write_text(cube_file(stage.correction(), "shot"))
    frame = av.VideoFrame.from_ndarray(np.uint16(np.rint(faded * 65535)), "rgb48le")
    graph = av.filter.Graph()
    source = graph.add_buffer(template=frame, time_base=av.AVRational(1, 24))
    nodes = graph.add("lut3d", file=str(tmp_path / "shot.cube")), graph.add("buffersink")
    graph.link_nodes(source, *nodes).configure()
    graph.push(frame)
    assert error(graph.pull().to_ndarray() / 65535, unfaded([faded])[0]) < 1


def test_a_cube_gets_its_dyes_back():
    good, faded = (
        np.array([cube(each[::2, ::2], strength) for each in GOOD]) for strength in (0, 1)
    )
    faded[0, 5, 5] = np.nan
    cubes = Cubes(lambda number, rows: faded[number, rows], faded.shape[1], NM, "d65")
    surveyor = Surveyor(lambda number: render(faded[number], NM), len(faded), cubes=cubes)
    stage = Unfade("auto", estimate=surveyor.estimate(range(1), Unfade("auto")))
    made = unfade_rows(lambda rows: faded[0, rows].copy(), slice(0, 96), 96, stage, NM, NM).values
    shown = render(faded[0], NM)
    assert error(render(made, NM), shown + stage.correction().change(shown)) < 2
    before, after = (np.nanmean(np.abs(each - good[0])) for each in (faded[0], made))
    assert after < 0.6 * before and np.isnan(made).any(-1).sum() == 1


def test_training_gives_weights_like_the_shipped_ones():
    from oldfilm.codebook import stock, stock_training

    scenes = faded_reels.scenes_of([np.uint8(255 * good)] for good in GOOD)
    rng = np.random.default_rng(0)
    found = stock_training.train(lambda odds: faded_reels.random_reel(scenes, rng, odds), 40, 2)
    for name, weights in found.items():
        assert all(np.isfinite(each).all() for each in weights.values())
        shipped = stock._shipped(name)
        assert {k: w.shape for k, w in weights.items()} == {k: w.shape for k, w in shipped.items()}
