import json
import tracemalloc

import cv2
import numpy as np
import pytest

import oldfilm
from oldfilm.api.evaluation import learned_metrics
from oldfilm.errors import OldfilmError
from reels import as_cube, make_scan, save_cube, shot


@pytest.fixture(autouse=True)
def without_extras(monkeypatch):
    monkeypatch.setattr(learned_metrics, "find_spec", lambda library: None)


def flat(path, level, side=16):
    cv2.imwrite(str(path), np.full((side, side, 3), level, np.uint8))
    return path


def still_shots(length):
    """Two shots in which nothing moves, in 0.1-0.8."""
    return [0.1 + 0.7 * shot(seed, 1)[0].clip(0, 1) for seed in (0, 1) for _ in range(length)]


def test_an_image_gets_numbers_or_reasons(tmp_path):
    scores = oldfilm.evaluate(flat(tmp_path / "a.png", 51), flat(tmp_path / "b.png", 102))
    assert scores["frames"] == 1 and scores["dE"] == pytest.approx(51 * 3**0.5, abs=1e-3)
    assert scores["psnr"] == pytest.approx(-20 * np.log10(0.2), abs=1e-3)
    assert scores["ssim"] == pytest.approx(0.1601 / 0.2001, abs=1e-3)
    reasons = scores["unavailable"]
    assert set(reasons) == {name for name, score in scores.items() if score is None}
    assert set(reasons) == {"lpips", "fid", "E_warp", "niqe", "brisque"}
    assert "[torchvision]'" in reasons["lpips"] and "[brisque]'" in reasons["brisque"]
    assert "two frames" in reasons["fid"] and "two frames" in reasons["E_warp"]
    assert json.loads(json.dumps(scores, allow_nan=False)) == scores


def test_equal_images_that_are_too_small_for_ssim(tmp_path):
    image = flat(tmp_path / "a.png", 51, side=8)
    scores = oldfilm.evaluate(image, image)
    assert (scores["dE"], scores["psnr"], scores["ssim"]) == (0, None, None)
    assert "11 pixels" in scores["unavailable"]["ssim"] and "psnr" not in scores["unavailable"]


def test_warping_error_is_flicker_and_never_the_cut(tmp_path):
    frames = still_shots(6)
    steady = make_scan(tmp_path / "steady.mkv", frames)
    shaky = make_scan(tmp_path / "shaky.mkv", [f + n % 2 / 10 for n, f in enumerate(frames)])
    assert oldfilm.evaluate(shaky, steady)["E_warp"] == pytest.approx(0.01, rel=0.02)
    alone = oldfilm.evaluate(steady, out=tmp_path / "charts")
    assert list(alone) == ["frames", "sampled", "E_warp", "niqe", "brisque", "unavailable"]
    assert (alone["frames"], alone["E_warp"]) == (12, 0)
    assert {path.stem for path in (tmp_path / "charts").iterdir()} == {"histograms", "guided-mask"}


def test_the_flow_is_the_references(tmp_path):
    picture = still_shots(1)[0]
    panning = make_scan(tmp_path / "pan.mkv", [picture[:, n : n + 110] for n in range(0, 12, 2)])
    fixed = make_scan(tmp_path / "fixed.mkv", [picture[:, :110]] * 6)
    assert oldfilm.evaluate(panning, fixed)["E_warp"] > 20 * oldfilm.evaluate(panning)["E_warp"]


def test_cubes_each_stand_alone(tmp_path):
    (tmp_path / "roll").mkdir()
    for number in range(2):
        save_cube(tmp_path / "roll" / f"f{number}.hdr", as_cube(shot(0, 1, 32, 32)[0]))
    scores = oldfilm.evaluate(tmp_path / "roll", tmp_path / "roll")
    assert (scores["frames"], scores["ssim"], scores["E_warp"]) == (2, 1, None)


@pytest.mark.parametrize(
    ("sample", "seen"), [(2, [1, 4]), (0, [0, 1, 2, 3, 4, 5]), (9, [0, 1, 2, 3, 4, 5])]
)
def test_slow_metrics_see_a_sample_and_fid_every_frame(sample, seen, tmp_path, monkeypatch):
    def level(picture):
        return round(10 * float(picture.mean()))

    judged = []
    models = {
        "lpips": lambda picture, reference: level(reference) - level(picture),
        "niqe": lambda picture: judged.append(level(picture)) or np.nan,
        "brisque": lambda picture: np.nan if level(picture) < 4 else 7,
        "fid": lambda picture: np.array([level(picture)]),
    }
    monkeypatch.setattr(learned_metrics, "load", lambda name, fetch: models[name])
    frames = [np.full((16, 16, 3), n / 10, np.float32) for n in range(9)]
    reels = make_scan(tmp_path / "a.mkv", frames[:6]), make_scan(tmp_path / "b.mkv", frames[3:])
    scores = oldfilm.evaluate(*reels, sample=sample)
    assert judged == seen and scores["sampled"] == len(seen)
    assert [scores[name] for name in models] == [3, None, 7, 9]
    assert "not blank" in scores["unavailable"]["niqe"]


def test_memory_does_not_follow_length(tmp_path):
    def peak(length):
        reel = make_scan(tmp_path / f"{length}.mkv", still_shots(length))
        tracemalloc.start()
        try:
            oldfilm.evaluate(reel, reel)
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    peak(1)  # Imports.
    assert peak(40) < 1.1 * peak(27)  # The search for dissolves holds 53 thumbnails.


def test_mistakes_are_named_and_leave_no_folder(tmp_path):
    frames = still_shots(2)
    whole, short = (make_scan(tmp_path / f"{n}.mkv", frames[:n]) for n in (4, 3))
    for pair in (whole, short), (short, whole):
        with pytest.raises(OldfilmError, match="differ in length"):
            oldfilm.evaluate(*pair, tmp_path / "charts")
    with pytest.raises(OldfilmError, match="differ in size"):
        oldfilm.evaluate(whole, flat(tmp_path / "a.png", 0))
    with pytest.raises(OldfilmError, match="--sample"):
        oldfilm.evaluate(whole, sample=-1)
    assert not (tmp_path / "charts").exists()
