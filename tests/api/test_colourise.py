import json
from dataclasses import replace

import cv2
import numpy as np
import pytest
import torch
import xarray

import oldfilm
from oldfilm import media
from oldfilm.imaging.chroma import chroma_of, is_full_colour, painted
from oldfilm.imaging.colour import luma
from oldfilm.imaging.picture import Picture
from oldfilm.rtn.colour.lab import to_chroma, to_lab
from oldfilm.rtn.hub import model_folder
from oldfilm.stages.colourise import Colourise
from reels import RGB10, drive, make_scan, order, psnr, read, shot

GREY10 = replace(RGB10, model="grey", pixel_format="gray10le")
YUV709 = Picture(126, 94, "yuv", 8, "yuv420p", chroma_block=(2, 2), matrix="bt709")


def grey(frames):
    return [np.dstack([luma(frame)] * 3) for frame in frames]


def save_key(path, frame, scale=1.0):
    picture = cv2.resize(frame.clip(0, 1), None, fx=scale, fy=scale)
    cv2.imwrite(str(path), np.uint8(255 * picture[..., ::-1]))
    return path


def lettering(length):
    card = cv2.putText(np.full((94, 126, 3), 20, np.uint8), "THE END", (8, 52), 0, 0.8, (230,) * 3)
    return [card / np.float32(255)] * length


@pytest.mark.parametrize("seed", range(3))
def test_painting_keeps_luma_and_stays_in_gamut(seed):
    rng = np.random.default_rng(seed)
    tones, colours = rng.random((9, 9), np.float32), rng.random((9, 9, 3), np.float32)
    rgb = painted(tones, chroma_of(colours))
    np.testing.assert_allclose(luma(rgb), tones, atol=1e-5)
    assert rgb.min() > -1e-5 and rgb.max() < 1 + 1e-5


def test_the_differentiable_conversion_matches_opencv():
    rgb = np.random.default_rng(0).random((9, 9, 3), np.float32)
    lab = cv2.cvtColor(rgb, cv2.COLOR_RGB2Lab) / 100 + np.float32([0, 0.5, 0.5])
    chroma = to_chroma(torch.tensor(lab).movedim(-1, 0)).movedim(0, -1)
    np.testing.assert_allclose(chroma, chroma_of(rgb), atol=0.02)
    np.testing.assert_allclose(to_lab(luma(rgb), 0 * rgb)[..., 1:], 0.5, atol=2e-3)


def test_a_tint_or_tone_is_not_full_colour():
    frame = shot(0)[0]
    tones = grey([frame.clip(0, 1)])[0]
    assert is_full_colour(frame) and not is_full_colour(tones)
    assert not is_full_colour(tones * np.float32([1, 0.7, 0.3]))
    assert not is_full_colour(tones ** np.float32([1.5, 1, 0.6]))


@pytest.mark.parametrize("tint", [(1, 1, 1), (1.1, 1, 0.74)])
def test_a_later_key_of_another_size_colours_a_shot(tmp_path, matcher, tint):
    truth = shot(0, 12)
    key = save_key(tmp_path / "key.png", truth[-1], 1.7)
    given = [frame * np.float32(tint) for frame in grey(truth[:7])]
    changes = list(Colourise((key,), matcher)(given, "cpu"))
    result = [frame + change.rgb for frame, change in zip(given, changes, strict=True)]
    assert psnr(result, truth[:7]) > psnr(grey(truth[:7]), truth[:7]) + 7
    assert all(np.abs(luma(c.rgb)).max() < 1e-5 and c.trace.all() for c in changes)


def test_colour_does_not_fade_along_a_shot(tmp_path, matcher):
    truth = shot(1, 6, 64, 80)
    key, truth = save_key(tmp_path / "key.png", truth[0]), (truth + truth[-2:0:-1]) * 6
    strengths = [np.abs(c.rgb).mean() for c in Colourise((key,), matcher)(grey(truth), "cpu")]
    assert np.mean(strengths[-10:]) == pytest.approx(np.mean(strengths[10:20]), rel=0.05)
    assert np.mean(strengths) > 0.75 * np.abs(chroma_of(truth[0])).mean()


def test_yuv_keeps_its_luma_plane_and_a_shot_that_no_key_fits_is_named(tmp_path, matcher, caplog):
    truth = shot(2, 6)
    scan = make_scan(tmp_path / "scan.mkv", grey(truth) + lettering(6), YUV709)
    (tmp_path / "keys").mkdir()
    save_key(tmp_path / "keys" / "street.JPG", truth[2])
    out = oldfilm.colourise(scan, tmp_path / "out.mkv", tmp_path / "keys", matcher=matcher)
    before, after = read(scan), read(out)
    assert (after[..., 0] == before[..., 0]).all() and (after[6:] == before[6:]).all()
    assert after[:6, ..., 1:].std() > 5
    assert "no key fits shot 1 (frames 6-11)" in caplog.text


def test_a_grey_reel_is_archived_in_colour_and_a_named_key_redoes_one_shot(tmp_path, matcher):
    truth = shot(2, 6)
    scan = make_scan(tmp_path / "scan.mkv", grey(truth) + lettering(6), GREY10)
    key = save_key(tmp_path / "key.png", truth[2])
    package, _ = drive(order(scan, tmp_path, mode="off", keys=[key], matcher=matcher))
    master = package / "data" / "scan.mkv"
    assert media.open_scan(master).info.picture.bit_depth == 10
    assert psnr(read(master)[:6] / 1023, truth) > 30 and (read(master)[6:] == read(scan)[6:]).all()
    record = json.loads((package / "data" / "provenance.json").read_text())
    assert "interpretation" in record["interpretation"] and str(key) not in str(record)
    assert [p.read_bytes() for p in (package / "data" / "keys").iterdir()] == [key.read_bytes()]
    notes = [event["notes"] for event in record["events"] if event["layer"] == "colourised"]
    assert notes == [[f"coloured from {name}" for name in record["files"]], []]
    store = xarray.open_zarr(tmp_path / "work" / "scan" / "reel.zarr")
    assert (store.scan.shape[-1], store.colourised.shape[-1]) == (1, 3)

    package, done = drive(order(scan, tmp_path, shots=[{"start": 6, "stop": 12, "keys": key}]))
    assert (package.name, done) == ("v2", [1])
    save_key(key, truth[2][..., ::-1])
    assert drive(order(scan, tmp_path))[0].name == "v3"


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ("grey", "is grey"),
        ("text", "cannot be read"),
        ("empty", "cannot be read"),
        ("absent", "no key frame"),
        ("colour", "already in full colour"),
    ],
)
def test_bad_keys_and_colour_reels_are_refused(tmp_path, matcher, fault, words):
    frames, key = shot(0, 3), tmp_path / "key.png"
    scan = make_scan(tmp_path / "scan.mkv", frames if fault == "colour" else grey(frames))
    if fault in ("grey", "colour"):
        save_key(key, grey(frames)[0] if fault == "grey" else frames[0])
    elif fault != "absent":
        key.write_text("not a picture" * (fault == "text"))
    with pytest.raises(oldfilm.OldfilmError, match=words):
        oldfilm.colourise(scan, tmp_path / "out.mkv", [key], matcher=matcher)
    assert not (tmp_path / "out.mkv").exists()


def test_offline_and_without_the_model_the_error_says_how_to_get_it(tmp_path, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    with pytest.raises(oldfilm.OldfilmError, match="hf download facebook/dinov2-small"):
        model_folder("facebook/dinov2-small")
