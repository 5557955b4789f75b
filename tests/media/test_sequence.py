import struct
import subprocess
import sys

import imagecodecs
import numpy as np
import pytest
import tifffile
from hypothesis import given, settings
from hypothesis import strategies as st

from media.reels import ffmpeg, noise, picture, png_reel, read, wav
from oldfilm.errors import ScanError
from oldfilm.media import open_scan
from oldfilm.media.frames import dpx
from oldfilm.media.frames.sequence import format_of


@pytest.mark.parametrize(
    "names",
    [
        ["8.png", "9.png", "10.PNG", "11.png"],
        ["é 5%_0002.png", "é 5%_0004.png", "é 5%_0006.png"],
        ["r1_9_v2.png", "r1_10_v2.png"],
        ["still.png"],
    ],
)
def test_frames_come_in_numeric_order(tmp_path, names):
    frames = png_reel(tmp_path, names)
    for junk in "._8.png", ".DS_Store", "Thumbs.db":
        (tmp_path / junk).write_text("junk")
    assert np.array_equal(read(tmp_path), frames)
    assert np.array_equal(read(tmp_path / names[-1]), frames)
    assert np.array_equal(read(tmp_path / names[-1], alone=True), frames[-1:])
    assert open_scan(tmp_path).sidecars == []
    assert open_scan(tmp_path).info.fps is None


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (["7.png", "8.png", "10.png"], "missing frame 9"),
        (["2.png", "6.png", "8.png"], "missing frame 4"),
        (["1.png", "01.png", "2.png"], "both frame 1"),
        (["a1.png", "a2.png", "b1.png", "b2.png"], "2 frame sequences"),
        (["r1_1.png", "r1_2.png", "r2_1.png", "r2_2.png"], "2 frame sequences"),
    ],
)
def test_bad_numbering_is_refused(tmp_path, names, message):
    png_reel(tmp_path, names)
    with pytest.raises(ScanError, match=message):
        open_scan(tmp_path)


def test_a_frame_picks_its_own_sequence(tmp_path):
    frames = png_reel(tmp_path, ["a_1.png", "a_2.png", "b_1.png", "b_2.png"])
    assert np.array_equal(read(tmp_path / "b_1.png"), frames[2:])
    assert open_scan(tmp_path / "b_1.png").name == "b"


def test_frames_in_a_subfolder_keep_their_sound(tmp_path):
    reel = tmp_path / "REEL"
    png_reel(reel / "REEL_PNG", ["1.png", "2.png", "poster.png"])
    wav(reel / "mix.wav")
    for path in reel, reel / "REEL_PNG", reel / "REEL_PNG/1.png":
        scan = open_scan(path)
        assert (scan.name, scan.expected_frames) == ("REEL", 2)
        assert {file.name for file in scan.sidecars} == {"mix.wav", "poster.png"}
        assert [(track.name, track.sidecar) for track in scan.info.sound] == [("mix.wav", True)]


@settings(max_examples=120, deadline=None, derandomize=True, database=None)
@given(st.sampled_from(["dpx", "tif", "png"]), st.integers(1, 20), st.integers(1, 9), st.data())
def test_a_frame_file_gives_back_its_frame(tmp_path_factory, suffix, width, height, data):
    path = tmp_path_factory.getbasetemp() / f"frame.{suffix}"
    depth = data.draw(st.sampled_from(format_of(path).DEPTHS))
    model = data.draw(st.sampled_from(["grey", "rgb"]))
    alpha = data.draw(st.booleans()) and (suffix, model) != ("dpx", "grey")
    shape = picture(width, height, model, depth, alpha=alpha)
    frames = noise(shape, 1)
    format_of(path).write(path, frames[0], shape, None)
    assert np.array_equal(read(path, alone=True), frames)
    assert open_scan(path, alone=True).info.picture.bit_depth == depth


@pytest.mark.parametrize("suffix", ["dpx", "tif", "png"])
def test_a_bad_frame_is_named(tmp_path, suffix):
    good, bad = tmp_path / f"1.{suffix}", tmp_path / f"2.{suffix}"

    def written(path, shape):
        format_of(path).write(path, noise(shape)[0], shape, None)
        return path.read_bytes()

    whole = written(good, picture(45))
    others = written(bad, picture(44)), written(bad, picture(45, depth=16))
    cuts = [whole[:length] for length in (0, 3, 20, 200, len(whole) // 2, len(whole) - 2)]
    for content in *others, *cuts, bytes(4) + whole[4:]:
        bad.write_bytes(content)
        with pytest.raises(ScanError, match=bad.name):
            open_scan(tmp_path)


def test_a_flipped_bit_in_a_png_is_found(tmp_path):
    png_reel(tmp_path, ["1.png", "2.png"])
    content = bytearray((tmp_path / "2.png").read_bytes())
    content[2000] ^= 1
    (tmp_path / "2.png").write_bytes(content)
    with pytest.raises(ScanError, match=r"2\.png is damaged"):
        read(tmp_path)


@pytest.mark.parametrize("layout", ["pal8", "monob"])
def test_palette_and_one_bit_pngs_are_expanded(tmp_path, layout):
    path = tmp_path / "1.png"
    ffmpeg("-f", "lavfi", "-i", "testsrc2=s=30x20", "-frames", 1, "-pix_fmt", layout, path)
    assert np.array_equal(read(path)[0].squeeze(), imagecodecs.png_decode(path.read_bytes()))


@pytest.mark.parametrize(
    ("array", "message"),
    [
        (np.zeros((2, 8, 8), "u1"), "several pages"),
        (np.zeros((8, 8), "i2"), "signed samples"),
        (np.zeros((1, 20000), "u1"), "past the limit"),
    ],
)
def test_tiffs_that_are_refused(tmp_path, array, message):
    tifffile.imwrite(tmp_path / "1.tif", array, photometric="minisblack")
    with pytest.raises(ScanError, match=message):
        open_scan(tmp_path)


def test_planar_and_compressed_tiff(tmp_path):
    frames = noise(picture(depth=16), 1)
    options = {"planarconfig": "separate", "compression": "lzw", "byteorder": ">"}
    tifffile.imwrite(tmp_path / "1.tif", frames[0].transpose(2, 0, 1), photometric="rgb", **options)
    assert np.array_equal(read(tmp_path), frames)


@pytest.mark.parametrize(("stated", "fps"), [(23.976, "24000/1001"), (1, "None"), (np.inf, "None")])
def test_dpx_header(tmp_path, stated, fps):
    shape, path = picture(depth=10, transfer="printing-density"), tmp_path / "1.dpx"
    frames = noise(shape, 1)
    dpx.write(path, frames[0], shape, None)
    content = bytearray(path.read_bytes())
    for position, layout, value in (768, "H", 2), (1724, "f", stated):
        struct.pack_into(f">{layout}", content, position, value)
    content[1920:1924] = bytes.fromhex("10203004")
    path.write_bytes(content)
    info = open_scan(path).info
    assert (str(info.fps), info.timecode) == (fps, "10:20:30:04")
    assert info.picture.transfer == "printing-density"
    assert np.array_equal(read(path), frames[:, ::-1])

    struct.pack_into(">II", content, 772, 10**6, 10**6)
    path.write_bytes(content)
    with pytest.raises(ScanError, match="past the limit"):
        open_scan(path)


def test_describe_imports_little():
    code = "import sys; from oldfilm.media import describe; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"pydantic", "tifffile", "imagecodecs"} & set(modules)
