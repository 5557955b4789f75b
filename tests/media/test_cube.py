import os
import pickle
import subprocess
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from itertools import product

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from spectral.io import envi

from oldfilm.errors import OldfilmError, ScanError
from oldfilm.media.envi import cube_writer
from oldfilm.media.envi.cube import (
    create_cube,
    describe_cube,
    find_cubes,
    open_cube,
    open_raw,
    write_rows,
)
from oldfilm.media.envi.cube_scan import CubeScan
from oldfilm.schemas.recipe import CubeSettings

NM = [400.5, 500.5, 600.5]
SCENE = np.random.default_rng(0).random((6, 5, 3), np.float32)
COUNTS = (100 + 2000 * SCENE).astype("u2")
WHITE, DARK = np.full((2, 5, 3), 2100, "u2"), np.full((2, 5, 3), 100, "u2")
CALIBRATED = (COUNTS - 100.0) / 2000


def save(header, values=SCENE, interleave="bil", order=0, **fields):
    """Written by `spectral`, so that the reader is checked against other code."""
    metadata = {"wavelength": NM} | {key.replace("_", " "): v for key, v in fields.items()}
    envi.save_image(
        str(header), values, interleave=interleave, byteorder=order, metadata=metadata, force=True
    )
    return header


def edit(header, old, new):
    text = header.read_text()
    assert old in text
    header.write_text(text.replace(old, new), encoding="utf-8")
    return header


def refused(header, cause, **references):
    with pytest.raises(ScanError, match=cause) as error:
        open_cube(header, **references)
    message = str(error.value)
    assert str(header.parent) in message and ": " in message and message.endswith(".")
    assert "\n" not in message


@pytest.fixture
def header(tmp_path):
    return tmp_path / "scan.hdr"


@pytest.mark.parametrize("kind", ["u1", "i2", "i4", "f4", "f8", "u2", "u4", "i8", "u8"])
def test_any_window_of_any_layout(header, kind):
    rng = np.random.default_rng(list(kind.encode()))
    for interleave, order in product(["bil", "bip", "bsq"], [0, 1]):
        values = rng.integers(0, 256, rng.integers(1, 8, 3)).astype(kind)
        nm = 400.0 + 10 * rng.permutation(values.shape[2])
        save(header, values, interleave, order, wavelength=nm, reflectance_scale_factor=255)
        offset, data = int(rng.integers(20)), header.with_suffix(".img")
        data.write_bytes(bytes(offset) + data.read_bytes())
        edit(header, "header offset = 0", f"header offset = {offset}")
        cube = pickle.loads(pickle.dumps(open_cube(data)))
        assert (cube.name, cube.files, cube.shape) == ("scan", (header, data), values.shape)
        assert_array_equal(cube.wavelengths, np.sort(nm))
        assert_array_equal(open_raw(header)[:], values)
        expected = values[..., np.argsort(nm)].astype("f4") / 255
        assert_array_equal(cube[:], expected, strict=True)
        for _ in range(12):
            window = tuple(slice(*rng.integers(-9, 9, 2), rng.choice([1, 1, 2, -1])) for _ in "yx")
            assert_array_equal(cube[window], expected[window], strict=True)


def test_memory_follows_the_strip(header):
    create_cube(header, (200, 100, 50), np.arange(400, 450), "")
    tracemalloc.start()
    strip = open_cube(header)[50:60]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2 * strip.nbytes


def test_imports_are_light():
    heavy = {"av", "torch", "pydantic"}
    code = f"import sys, oldfilm.media.envi.cube; assert not {heavy} & {{*sys.modules}}"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_gains_offsets_scale_and_ignore_value(header):
    gains, offsets, ignored = [1, 2, 3], [0, -5, 5], COUNTS[1, 2, 0]
    save(
        header,
        COUNTS,
        wavelength=NM[::-1],
        data_gain_values=gains,
        data_offset_values=offsets,
        reflectance_scale_factor=10000,
        data_ignore_value=ignored,
    )
    expected = np.where(ignored == COUNTS, np.nan, (COUNTS * gains + offsets) / 10000)
    assert_allclose(open_cube(header)[:], expected[..., ::-1], rtol=1e-6)


def test_reflectance_gains_come_before_radiance_gains(header):
    save(header, COUNTS, data_gain_values=[7] * 3, data_reflectance_gain_values=[1e-4] * 3)
    assert_allclose(open_cube(header)[:], COUNTS / 1e4, rtol=1e-6)


def test_float_ignore_value_matches_at_the_precision_of_the_file(header):
    values = np.where(SCENE < 0.2, np.finfo("f4").min, SCENE)
    save(header, values, data_ignore_value="-3.4028235e+38")
    assert_array_equal(open_cube(header)[:], np.where(SCENE < 0.2, np.nan, SCENE))


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("ENVI\n", "\ufeffENVI\n"),
        ("\n", " \r\n\r\n"),
        ("\n", "\r"),
        ("interleave = bil", "  INTERLEAVE\t=Bil"),
        ("byte order = 0", "Byte_Order: 0 ; Intel"),
        ("byte order = 0", ""),
        ("600.5 }", "600.5, }"),
        (" , ", ",\n; a remark\n"),
        ("wavelength =", "wavelengths ="),
        ("{ 400.5 , 500.5 , 600.5 }", "[400.5, 500.5, 600.5]"),
        ("400.5 , 500.5 , 600.5 }", "0.4005, 0.5005, 0.6005}"),
        ("400.5 , 500.5 , 600.5 }", ".4005, .5005, .6005}\nwavelength units = \u00b5m"),
        ("ENVI\n", "ENVI\ndescription = {Cin\u00e9 {16 mm}\nlines = 9\n#3}\n"),
    ],
)
def test_headers_as_people_type_them(header, old, new):
    cube = open_cube(edit(save(header), old, new))
    assert_array_equal(cube[:], SCENE)
    assert cube.wavelengths.tolist() == NM


def test_latin_1_in_a_description(header):
    header.write_bytes(save(header).read_bytes() + b"description = {Cin\xe9}\n")
    assert_array_equal(open_cube(header)[:], SCENE)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("ENVI\n", "", "not an ENVI header"),
        ("ENVI Standard", "ENVI Spectral Library", "spectral library"),
        ("= bil", "= bup", "unknown interleave 'bup'"),
        ("data type = 4", "", "no 'data type'"),
        ("data type = 4", "data type = 6", "real types"),
        ("byte order = 0", "byte order = 2", "byte order 2"),
        ("lines = 6", "lines = 7", "cut short, at 360 bytes"),
        ("lines = 6", "lines = 5", "too long"),
        ("lines = 6", "lines = 1.300", "plain digits"),
        ("lines = 6", "lines = 6\nlines = 5", "different values"),
        ("lines = 6", "lines = 999999999", "limit"),
        ("bands = 3", "bands = 999999999", "limit"),
        ("lines = 6", "lines = 6\nfile compression = 1", "gzip"),
        ("lines = 6", "lines = 6\nmajor frame offsets = {0, 8}", "frame offsets"),
        ("lines = 6", "lines = 6\nreflectance scale factor = 10,000", "decimal commas"),
        ("lines = 6", "lines = 6\nreflectance scale factor = 0", "positive"),
        ("lines = 6", "lines = 6\nwavelength units = Wavenumber", "wavenumber"),
        ("lines = 6", "lines = 6\nwavelength units = um", "outside 100 to 20000 nm"),
        ("wavelength", "fwhm", "no wavelengths"),
        ("400.5 ,", "", "2 values in 'wavelength' for 3 bands"),
        (".5", ",5", "decimal commas"),
        ("400.5", "nan", "'nan'"),
        ("400.5", "500.5", "2 bands at 500.5 nm"),
        ("400.5 , 500.5 , 600.5", "1, 2, 3", "no clear unit"),
        ("}", "", "never closes"),
    ],
)
def test_faulty_headers(header, old, new, cause):
    refused(edit(save(header), old, new), cause)


def test_a_mangled_header_is_read_or_refused(header):
    rng, clean = np.random.default_rng(1), np.frombuffer(save(header).read_bytes(), "u1")
    for _ in range(300):
        text = clean.copy()
        text[rng.integers(len(text), size=2)] = rng.choice(list(b"{}=,;.-09e \n\0\xff"), 2)
        header.write_bytes(text.tobytes())
        try:
            assert open_cube(header)[:].shape == SCENE.shape
        except ScanError as error:
            assert "\n" not in str(error)


@pytest.mark.parametrize("values", [SCENE, COUNTS, COUNTS.astype("f4")])
def test_big_endian_data_must_say_so(header, values):
    refused(edit(save(header, values, order=1), "byte order = 1", ""), "no byte order")


def test_faulty_data_files(header):
    cube, data = open_cube(save(header)), header.with_suffix(".img")
    header.with_suffix(".raw").write_bytes(data.read_bytes())
    refused(header, "fits both")
    header.with_suffix(".raw").unlink()
    data.write_bytes(b"\x1f\x8b\x08\0")
    refused(header, "gzip")
    with pytest.raises(ScanError, match="cut short"):
        cube[:]
    data.unlink()
    refused(header, "no data file")
    refused(header.with_name("absent.hdr"), "does not exist")


@pytest.mark.parametrize("kind", ["u2", "f4"])
def test_counts_are_not_reflectance(header, kind):
    refused(save(header, COUNTS.astype(kind)), "give a white reference")


@pytest.mark.parametrize("lines", [1, 4, len(COUNTS)])
def test_calibration(header, lines):
    rng = np.random.default_rng(lines)
    white, dark = (rng.integers(low, low + 90, (lines, 5, 3), "u2") for low in (2000, 90))
    cube = open_cube(
        save(header, COUNTS),
        white=save(header.with_name("w.hdr"), white[..., ::-1], "bsq", 1, wavelength=NM[::-1]),
        dark=save(header.with_name("d.hdr"), dark, "bip"),
    )
    if lines != len(COUNTS):
        white, dark = white.mean(0), dark.mean(0)
    expected = (COUNTS - dark.astype(float)) / (white - dark)
    assert_allclose(cube[:], expected, atol=1e-6)
    assert_allclose(cube[2:5, 1:3], expected[2:5, 1:3], atol=1e-6)
    assert cube[:].dtype == np.float32 and len(cube.files) == 6


@pytest.mark.parametrize(("top", "fields"), [(65535, {}), (4095, {"bit_depth": 12})])
def test_dead_and_saturated_values_do_not_spread(header, top, fields):
    counts, white, expected = COUNTS.copy(), WHITE.copy(), CALIBRATED.copy()
    counts[3, 3, 1], white[:, 0, 0], white[:, 1, 2], white[0, 4, 0] = top, 100, top, top
    expected[3, 3, 1] = expected[:, 0, 0] = expected[:, 1, 2] = np.nan
    save(header.with_name("white.hdr"), white, **fields)
    save(header.with_name("dark.hdr"), DARK)
    assert_allclose(open_cube(save(header, counts, **fields))[:], expected, atol=1e-6)


@pytest.mark.parametrize(
    "names", ["WHITEREF_scan DARKREF_scan", "whiteReference darkReference", "white_ref_1 Dark"]
)
def test_references_are_found(header, names):
    white, dark = (header.with_name(f"{name}.hdr") for name in names.split())
    save(white, WHITE), save(dark, DARK), save(header, COUNTS)
    assert_allclose(open_cube(header.parent)[:], CALIBRATED, atol=1e-6)
    save(white, WHITE * 2 - 100)
    assert_allclose(open_cube(header)[:], CALIBRATED / 2, atol=1e-6)
    assert_array_equal(open_cube(save(header))[:], SCENE)


def test_references_are_not_guessed(header):
    save(header, COUNTS), save(header.with_name("a.hdr"), COUNTS)
    save(header.with_name("WHITEREF_a.hdr"), WHITE)
    refused(header, "another cube's")
    save(header.with_name("WHITEREF_b.hdr"), WHITE)
    refused(header, "2 white references")
    own = save(header.with_name("WHITEREF_scan.hdr"), WHITE)
    assert open_cube(header).files[2] == own


def test_references_that_do_not_fit(header):
    white, dark = header.with_name("w.hdr"), save(header.with_name("d.hdr"), DARK)
    save(header, COUNTS)
    refused(header, "4 columns", white=save(white, WHITE[:, :4]))
    refused(header, "2 bands", white=save(white, WHITE[..., :2], wavelength=NM[:2]))
    refused(header, "602 nm", white=save(white, WHITE, wavelength=[*NM[:2], 602]))
    refused(header, "scale factor", white=save(white, WHITE, reflectance_scale_factor=9))
    refused(header, "swapped", white=dark, dark=save(white, WHITE))
    refused(save(header), "reflectance already", white=white)
    refused(header, "no white", dark=dark)


def test_what_a_path_stands_for(tmp_path):
    folder = tmp_path / "capture"
    folder.mkdir()
    for name in ("f_1.png", "f_1.mkv", "stray.hdr"):
        (folder / name).write_text("x")
    assert find_cubes(folder) == find_cubes(tmp_path / "absent") == []
    (folder / "stray.hdr").unlink()
    cubes = [save(folder / f"{name}.hdr") for name in ("f_1", "F_2", "f_10", "white_house")]
    for name in ("._f_1", "WHITEREF_f_1", "dark"):
        save(folder / f"{name}.hdr")
    assert find_cubes(folder) == find_cubes(tmp_path) == cubes
    assert find_cubes(folder / "f_1.png") == find_cubes(folder / "f_1.mkv") == []
    refused(folder, "4 cubes")
    assert describe_cube(folder) == {
        "width": 5,
        "height": 6,
        "channels": 3,
        "bit_depth": 32,
        "frames": 4,
        "first_wavelength": 400.5,
        "last_wavelength": 600.5,
    }
    data = (folder / "f_1.img").rename(folder / "f_1.bil")
    header = cubes[0].rename(folder / "f_1.bil.HDR")
    assert find_cubes(data) == [header] and open_cube(data).name == "f_1"


@pytest.mark.parametrize("description", ["", "a}\nlines = 1\r{", "; Cin\u00e9\u2028\udcff\0"])
def test_rows_written_at_once_open_in_spectral(header, description):
    nm = np.linspace(380, 780, 4)[:3]
    create_cube(header, SCENE.shape, nm, description)
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda y: write_rows(header, y, SCENE[y : y + 2].astype(">f8")), [4, 0, 2]))
    image, cube = envi.open(str(header)), open_cube(header)
    assert image.bands.centers == cube.wavelengths.tolist() == nm.tolist()
    assert_array_equal(image[:, :], SCENE)
    assert_array_equal(cube[:], SCENE)
    for start, rows in ((1, SCENE), (-1, SCENE[:1]), (0, SCENE[:, :4])):
        with pytest.raises(ValueError, match="does not fit"):
            write_rows(header, start, rows)


def test_a_full_disk_leaves_nothing(header, monkeypatch):
    def full(*_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(cube_writer.os, "posix_fallocate", full, raising=False)
    with pytest.raises(OldfilmError, match="No space left"):
        create_cube(header, SCENE.shape, NM, "")
    assert not list(header.parent.iterdir())


def test_real_cubes_agree_with_spectral(samples):
    for name in ("resonon_pika_3x3/pika.bip.hdr", "headwall_dark/darkReference.hdr"):
        header = samples / "spectral/cubes" / name
        assert_array_equal(open_raw(header)[:], envi.open(str(header))[:, :])
    for header in (samples / "spectral/gdal_envi").glob("*_b*.hdr"):
        assert_array_equal(open_raw(header)[:], envi.open(str(header))[:, :])
    assert open_raw(samples / "spectral/cubes/headwall_corn")[:].max() == 2887


def test_real_headers(samples):
    causes = {
        "fpipy_house_RAW": "'sp1'",
        "hyperspec_example2": "no clear unit",
        "hyperspec_toy": "no wavelengths",
        "plantcv_arcgis": "not an ENVI header",
        "plantcv_darkReference2": "35 values",
        "plantcv_darkReference4": "'bup'",
        "plantcv_written_uint8": "from 0 to 940",
        "qps_library_berlin": "spectral library",
    }
    for header in (samples / "spectral/envi_headers").glob("*.hdr"):
        if header.stem in causes:
            with pytest.raises(ScanError, match=causes[header.stem]):
                describe_cube(header)
        else:
            found = describe_cube(header)
            assert 370 < found["first_wavelength"] < found["last_wavelength"] < 2520


def test_a_folder_is_not_searched_again_for_each_cubes_references(tmp_path, monkeypatch):
    for number in range(10):
        save(tmp_path / f"scan{number}.hdr", COUNTS)
        save(tmp_path / f"WHITEREF_scan{number}.hdr", WHITE)
    listed, scandir = [], os.scandir
    monkeypatch.setattr(os, "scandir", lambda folder: listed.append(folder) or scandir(folder))
    cubes = CubeScan(tmp_path, CubeSettings()).cubes
    assert [each.cube.white.raw.header.stem[-1] for each in cubes] == list("0123456789")
    assert len(listed) <= 2
