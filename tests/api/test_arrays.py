import numpy as np
import pytest
import xarray as xr

import oldfilm
from oldfilm.imaging.picture import Picture
from reels import drive, make_scan, order, psnr, read, shot, speckled

DIMS = "frame", "y", "x", "channel"
CLEAN = np.array(shot(0, 6)).clip(0, 1)
DIRTY = np.array(speckled(CLEAN))


def test_an_array_gets_the_pixels_that_its_file_does(scan, tmp_path):
    restored = oldfilm.restore_array(read(scan), bit_depth=10)
    assert isinstance(restored, np.ndarray)
    assert np.array_equal(restored, read(oldfilm.restore(scan, tmp_path / "out.mkv")))


def test_a_layer_of_a_store_says_what_it_holds(tmp_path):
    yuv = Picture(0, 0, "yuv", 10, "yuv422p10le", chroma_block=(1, 2))
    drive(order(make_scan(tmp_path / "scan.mkv", list(DIRTY), yuv), tmp_path))
    layers = xr.open_zarr(tmp_path / "work" / "scan" / "reel.zarr")
    restored = oldfilm.restore_array(layers.scan, store=tmp_path / "out.zarr")
    assert restored.chunks and restored.attrs == layers.scan.attrs
    assert np.array_equal(restored, layers.restored)
    assert np.array_equal(restored.defects, layers.defects > 0)
    with pytest.raises(oldfilm.OldfilmError, match="already exists"):
        oldfilm.restore_array(layers.scan, store=tmp_path / "out.zarr")


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_floats_keep_their_layout_labels_and_undamaged_values(dtype):
    film = xr.DataArray(DIRTY.astype(dtype), {"time": np.arange(6) / 18}, ("time", *DIMS[1:]))
    given = film.rename("print").assign_attrs(stock="nitrate").transpose("channel", "x", ...)
    before = given.copy()
    restored = oldfilm.restore_array(given)
    xr.testing.assert_identical(given, before)
    xr.testing.assert_identical(
        restored.where(~restored.defects, given).drop_vars("defects").assign_attrs(given.attrs),
        given,
    )
    assert (restored.dtype, restored.attrs, restored.chunks) == (given.dtype, given.attrs, None)
    assert psnr(restored.transpose(*film.dims), CLEAN) > psnr(DIRTY, CLEAN) + 5


def test_grey_needs_no_channel():
    clean, dirty = (np.rint(255 * frames.mean(3)).astype("u1") for frames in (CLEAN, DIRTY))
    restored = oldfilm.restore_array(xr.DataArray(dirty).chunk())
    assert (restored.shape, restored.dtype) == (dirty.shape, "u1")
    assert psnr(restored / 255, clean / 255) > psnr(dirty / 255, clean / 255) + 5


@pytest.mark.parametrize(
    ("frames", "options", "cause"),
    [
        (DIRTY[0], {}, "is not film"),
        (DIRTY[0, ..., 0], {}, "is not film"),
        (DIRTY[:0], {}, "is not film"),
        (DIRTY[None], {}, "is not film"),
        (DIRTY.transpose(0, 3, 1, 2), {}, "is not film"),
        (xr.DataArray(DIRTY[0], dims=DIMS[1:]), {}, "is not film"),
        (xr.Dataset({"film": (DIMS, DIRTY)}), {}, "variables, .'film'"),
        ("reel.mkv", {}, "not an array"),
        (255 * DIRTY, {}, "white at 1"),
        (DIRTY * np.nan, {}, "finite floats"),
        (np.uint16(1023 * DIRTY), {}, "reach only 1023"),
        (np.uint16(4095 * DIRTY), {"bit_depth": 10}, "holds 4095"),
        (np.int64(255 * DIRTY), {}, "is int64"),
        (DIRTY, {"mode": "off"}, "restores nothing"),
    ],
)
def test_what_is_ambiguous_is_refused(frames, options, cause):
    with pytest.raises(oldfilm.OldfilmError, match=cause):
        oldfilm.restore_array(frames, **options)
