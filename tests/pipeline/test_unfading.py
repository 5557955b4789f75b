"""Codebooks and unfading through files, on simulated fading."""

import json
import shutil
from dataclasses import replace

import cv2
import numpy as np
import pytest
import xarray
from spectral.io import envi

import oldfilm
from codebook.films import photo
from oldfilm import CubeSettings, OldfilmError, ReelHeld
from oldfilm.cli import main
from oldfilm.codebook import Capture, Codebook, Unfader, build, cube_training, lost_colour_training
from oldfilm.media.envi import cube_scan
from oldfilm.media.envi.cube import open_cube
from oldfilm.pipeline.intake.register import registered
from oldfilm.pipeline.jobs import TileJob
from oldfilm.reel import tiles
from oldfilm.schemas.scan import CubeInfo, ScanInfo
from oldfilm.training.fading import Fading, fade
from reels import BANDS, RGB10, as_cube, drive, make_scan, order, psnr, read, save_cube, shot

SIZE = 120, 160


def scene(seed, length=1):
    return [frame.clip(0, 1) for frame in shot(seed, length, *SIZE)]


def save_png(path, rgb):
    cv2.imwrite(str(path), np.uint16(np.rint(rgb[..., ::-1] * 65535)))
    return path


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    """A good and a faded frame as pictures and as cubes, and a codebook from each pair."""
    folder, [good] = tmp_path_factory.mktemp("pairs"), scene(0)
    for name, rgb in (("good", good), ("faded", fade(good))):
        save_png(folder / f"{name}.png", rgb)
        save_cube(folder / f"{name}.hdr", as_cube(rgb))
    for book, suffix in (("rgb.book", "png"), ("cube.book", "hdr")):
        pair = [str(folder / f"{name}.{suffix}") for name in ("good", "faded")]
        assert main(["codebook", "build", str(folder / book), "--pair", *pair]) == 0
    return folder


@pytest.fixture
def cubes(tmp_path, monkeypatch):
    """A folder of two faded cubes, each of five tiles."""
    monkeypatch.setattr(tiles, "STRIP_BYTES", 8 * SIZE[1] * len(BANDS) * 4)
    monkeypatch.setattr(tiles, "_STRIPS", 3)
    for number, frame in enumerate(scene(0, 2), 9):
        save_cube(tmp_path / "roll" / f"f{number}.hdr", as_cube(fade(frame)))
    return tmp_path / "roll"


def test_an_image_is_unfaded_and_scored(made, tmp_path):
    out = oldfilm.unfade(made / "faded.png", tmp_path / "out.png", made / "rgb.book")
    before = oldfilm.evaluate(made / "faded.png", made / "good.png")
    after = oldfilm.evaluate(out, made / "good.png", tmp_path / "charts")
    assert after["dE"] < 0.3 * before["dE"] and after["ciede2000"] < 0.4 * before["ciede2000"]
    assert oldfilm.inspect(out)["bit_depth"] == 16 and (made / "rgb.book.png").exists()
    assert len(list((tmp_path / "charts").glob("*.png"))) == 2


def test_evaluate_gives_the_right_values(tmp_path):
    grey = np.full((8, 8, 3), 0.4)
    a, b = save_png(tmp_path / "a.png", grey), save_png(tmp_path / "b.png", grey + 0.1)
    scores = oldfilm.evaluate(a, b)
    assert (scores["dE"], scores["psnr"]) == pytest.approx((25.5 * 3**0.5, 20), abs=0.01)


def test_two_reels_with_missing_footage_make_a_codebook(tmp_path):
    good = scene(0, 6) + scene(1, 6) + scene(2, 6)
    reels = [make_scan(tmp_path / "good.mkv", good[6:]), tmp_path / "faded.mkv"]
    make_scan(reels[1], [fade(frame) for frame in good[:12]])
    sources = Codebook.load(oldfilm.build_codebook(tmp_path / "book", [reels])).sources
    numbers = [[int(name.split()[-1]) for name in (s.good, s.faded)] for s in sources]
    assert numbers and all(faded - good == 6 for good, faded in numbers)


def test_a_pair_of_cubes_is_read_twice_at_most(made, tmp_path, monkeypatch):
    read, counts = cube_scan.Framed.__getitem__, []

    def counted(cube, rows):
        counts.append(len(values := read(cube, rows)))
        return values

    monkeypatch.setattr(cube_scan.Framed, "__getitem__", counted)
    monkeypatch.setattr(cube_training, "_STEPS", 20)
    oldfilm.build_codebook(tmp_path / "book", [(made / "good.hdr", made / "faded.hdr")])
    assert sum(counts) <= 2 * 2 * SIZE[0]


def test_a_codebook_is_extended_compacted_and_never_overwritten(made, tmp_path):
    mask = np.zeros((*SIZE, 3))
    mask[:, :80] = 1
    options = {"masks": [save_png(tmp_path / "mask.png", mask)], "extend": made / "rgb.book"}
    pairs = [(made / "good.hdr", made / "faded.png")]
    book = Codebook.load(oldfilm.build_codebook(tmp_path / "b", pairs, compact=50, **options))
    assert len(book.codewords) <= 50 and book.sources[1].used < 0.51 < book.sources[0].used
    with pytest.raises(OldfilmError, match="already exists"):
        oldfilm.build_codebook(tmp_path / "b", pairs)


def test_a_recipe_gives_shots_their_own_codebook_and_the_direct_pixels(made, tmp_path):
    good = scene(0, 4) + scene(1, 4)
    scan = make_scan(tmp_path / "s.mkv", [*map(fade, good[:4]), *good[4:]])
    book = shutil.copy(made / "rgb.book", tmp_path / "pink.book")
    (tmp_path / "r.yaml").write_text("shots:\n- {start: 0, stop: 4, codebook: pink.book}")
    shots = oldfilm.read_recipe(tmp_path / "r.yaml").shots
    package, _ = drive(order(scan, tmp_path, mode="off", shots=shots))
    result = read(package / "data" / "s.mkv")
    assert psnr(result[:4] / 1023, good[:4]) > psnr(read(scan)[:4] / 1023, good[:4]) + 8
    assert (result[4:] == read(scan)[4:]).all()
    assert (result[:4] == read(oldfilm.unfade(scan, tmp_path / "d.mkv", book))[:4]).all()
    assert len(read(package / "data" / "s.distance.mkv")) == 8

    book.unlink()
    assert oldfilm.status(work=tmp_path / "work")[0].state == "archived"
    assert drive(order(scan, tmp_path)) == (package, [])
    oldfilm.build_codebook(tmp_path / "new", [(made / "good.png", made / "faded.png")], compact=9)
    (tmp_path / "new").rename(book)
    assert drive(order(scan, tmp_path))[1] == [0]


def test_a_misfit_holds_the_reel_and_only_warns_the_direct_command(made, tmp_path, capsys):
    alien = [frame * np.float32([0.02, 1, 0.02]) for frame in scene(0, 3)]
    scan = make_scan(tmp_path / "green.mkv", alien)
    with pytest.raises(ReelHeld, match="the codebook does not fit"):
        drive(order(scan, tmp_path, mode="off", codebook=made / "rgb.book"))
    words = ["unfade", scan, tmp_path / "out.mkv", "--codebook", made / "rgb.book"]
    assert main(list(map(str, words))) == 0 and (tmp_path / "out.mkv").exists()
    assert "poorly" in capsys.readouterr().err


def test_a_codebook_of_the_wrong_kind_is_refused_and_not_remembered(made, scan, cubes, tmp_path):
    with pytest.raises(OldfilmError, match=r"cube\.book cannot unfade .* for cubes"):
        drive(order(scan, tmp_path, codebook=made / "cube.book"))
    with registered(order(scan, tmp_path)):
        pass
    with pytest.raises(OldfilmError, match="for RGB"):
        oldfilm.unfade(cubes, tmp_path / "out", made / "rgb.book")
    narrow = save_cube(tmp_path / "narrow.hdr", as_cube(scene(0)[0])[..., 8:], BANDS[8:])
    with pytest.raises(OldfilmError, match=r"cannot unfade .*narrow.* nm"):
        oldfilm.unfade(narrow, tmp_path / "out", made / "cube.book")
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("method", ["fit", "nearest"])
def test_strips_leave_no_seam(method, made, tmp_path, monkeypatch):
    monkeypatch.setattr(cube_scan, "_STRIP_BYTES", 7 * SIZE[1] * len(BANDS) * 4)
    out = oldfilm.unfade(made / "faded.hdr", tmp_path / "o.hdr", made / "cube.book", method)
    unfader = Unfader(Codebook.load(made / "cube.book"), method, BANDS)
    whole, _ = unfader.unfade(open_cube(made / "faded.hdr")[:])
    assert np.isclose(envi.open(out)[:, :], whole, atol=1e-4).mean() > 0.999
    assert sorted(path.name for path in tmp_path.iterdir()) == ["o.hdr", "o.img"]


def test_counts_are_calibrated_cropped_and_binned_around_a_dead_pixel(tmp_path):
    truth = as_cube(scene(0)[0])
    counts = truth * 3000 + 100
    counts[10, 20] = np.nan
    references = {
        name: save_cube(tmp_path / name / "r.hdr", np.full((3, *truth.shape[1:]), level))
        for name, level in (("white", 3100), ("dark", 100))
    }
    settings = CubeSettings(crop=(20, 10, 41, 30), bin=2, **references)
    [framed] = cube_scan.CubeScan(save_cube(tmp_path / "c.hdr", counts), settings).cubes
    truth[10, 20] = np.nan
    expected = np.nanmean(truth[10:40, 20:60].reshape(15, 2, 20, 2, -1), (1, 3))
    np.testing.assert_allclose(np.concatenate([framed[:4], framed[4:]]), expected, atol=1e-5)


def test_a_folder_of_cubes_is_one_item_and_becomes_video_with_a_rate(made, cubes, tmp_path):
    package, _ = drive(order(cubes, tmp_path, codebook=made / "cube.book"))
    data, direct = package / "data", oldfilm.unfade(cubes, tmp_path / "d", made / "cube.book")
    assert oldfilm.verify(package) == [] and not list(data.glob("*.mkv"))
    for name, good in zip(("f9", "f10"), scene(0, 2), strict=True):
        result, faded = (open_cube(f / f"{name}.hdr")[:] for f in (data / "cubes", cubes))
        np.testing.assert_allclose(result, open_cube(direct / f"{name}.hdr")[:], atol=1e-4)
        assert psnr(result, as_cube(good)) > psnr(faded, as_cube(good)) + 8
    store = xarray.open_zarr(tmp_path / "work" / "roll" / "reel.zarr")
    assert store.scan_cube.dims == ("frame", "y", "x", "band")
    np.testing.assert_allclose(store.band, BANDS)

    package, done = drive(order(cubes, tmp_path, fps=2))
    frames = read(package / "data" / "roll.mkv")
    assert (
        done == [] and (frames[1] == cv2.imread(str(data / "cubes/f10.png"), -1)[..., ::-1]).all()
    )
    assert json.loads((package / "data" / "provenance.json").read_text())["version"] == 2


def test_a_damaged_tile_alone_is_redone(made, cubes, tmp_path, monkeypatch):
    asked = order(cubes, tmp_path, codebook=made / "cube.book")
    drive(asked)
    shutil.rmtree(tmp_path / "archive")
    (tmp_path / "work/roll/reel.zarr/unfaded_cube/c.1.4.0.0").write_bytes(b"rot")
    redone, run = [], TileJob.run
    monkeypatch.setattr(TileJob, "run", lambda job, *rest: (redone.append(job), run(job, *rest)))
    assert oldfilm.verify(drive(asked)[0]) == []
    assert [str(job.tile) for job in redone] == ["cube 1, rows 24-47"]


def test_a_cube_without_its_header_is_not_passed_over(cubes, tmp_path):
    (cubes / "f10.hdr").unlink()
    with pytest.raises(OldfilmError, match=r"f10\.img has no ENVI header"):
        drive(order(cubes, tmp_path))


@pytest.mark.parametrize("seed", range(20))
def test_tiles_cover_each_row_once_and_share_no_chunk(seed):
    height, width, bands = np.random.default_rng(seed).integers(1, (5000, 5000, 900)).tolist()
    cubes = CubeInfo(names=("a",), wavelengths=tuple(range(bands)))
    info = ScanInfo(
        kind="sequence", picture=replace(RGB10, height=height, width=width), cubes=cubes
    )
    strips = [rows for tile in tiles.tiles(info, 0) for rows in tile.strips]
    assert [y for rows in strips for y in range(rows.start, rows.stop)] == list(range(height))
    assert all(rows.start % tiles.CHUNK_ROWS == 0 for rows in strips)


def test_another_crop_is_ingested_afresh(cubes, tmp_path):
    drive(order(cubes, tmp_path))
    package, _ = drive(order(cubes, tmp_path, cubes={"bin": 4}))
    assert package.name == "v2"
    assert open_cube(package / "data" / "cubes" / "f9.hdr").shape == (30, 40, len(BANDS))


def test_a_codebook_that_changes_nothing_is_warned_of(made, tmp_path, caplog):
    oldfilm.unfade(made / "faded.png", tmp_path / "right.png", made / "rgb.book")
    assert "changed nothing" not in caplog.text
    grey = save_png(tmp_path / "grey.png", scene(0)[0][..., [1, 1, 1]])
    oldfilm.unfade(grey, tmp_path / "idle.png", made / "rgb.book")
    assert "changed nothing in grey" in caplog.text


def test_a_shot_whose_colour_is_largely_inferred_is_held(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(lost_colour_training, "_STEPS", 200)
    faded = fade(good := photo("astronaut"), Fading((0.98, 0.1, 0.97), unevenness=0))
    faded += np.random.default_rng(0).normal(0, 0.01, good.shape).astype(np.float32)
    build([(Capture("good", good), Capture("faded", faded))]).save(book := tmp_path / "book")
    scan = make_scan(tmp_path / "scan.mkv", [faded] * 2)
    with pytest.raises(ReelHeld, match="colour is inferred"):
        drive(order(scan, tmp_path, mode="off", codebook=book))
    assert oldfilm.unfade(scan, tmp_path / "out.mkv", book) and "is inferred: see" in caplog.text
