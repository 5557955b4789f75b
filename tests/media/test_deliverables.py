from dataclasses import replace

import numpy as np
import OpenImageIO as oiio
import pytest
import tifffile

from media.reels import (
    decoded_sound,
    ffmpeg,
    ffmpeg_frames,
    ffprobe,
    info_for,
    noise,
    picture,
    read,
    wav,
)
from oldfilm.errors import OldfilmError
from oldfilm.media import (
    check_copy,
    check_export,
    check_sequence,
    open_scan,
    read_sequence,
    write_master,
    write_prores,
    write_sequence,
    write_viewing_copy,
)


def shown(path):
    raw = ffmpeg("-i", path, "-pix_fmt", "rgb24", "-f", "rawvideo", "-")
    return np.frombuffer(raw, "u1").reshape(-1, 3).astype(int)


@pytest.mark.parametrize("depth", [8, 10, 12, 16])
@pytest.mark.parametrize(("model", "alpha"), [("grey", False), ("rgb", False), ("rgb", True)])
def test_dpx_and_ffv1_are_bit_exact_to_ffmpeg(tmp_path, depth, model, alpha):
    shape = picture(73, 43, model, depth, alpha=alpha)
    frames, info = noise(shape), info_for(shape)
    write_sequence(tmp_path, "dpx", frames, info)
    write_master(tmp_path / "a.mkv", frames, info)
    for name in "%06d.dpx", "a.mkv":
        assert np.array_equal(ffmpeg_frames(tmp_path / name, shape), frames), name


@pytest.mark.parametrize("depth", [8, 10, 12, 14, 16])
def test_tiff_is_bit_exact_to_libtiff(tmp_path, depth):
    shape = picture(73, 43, depth=depth)
    frames = noise(shape, 1)
    (path,) = write_sequence(tmp_path, "tiff", frames, info_for(shape))
    widened = oiio.ImageBuf(str(path)).get_pixels("uint16")
    assert np.array_equal(widened >> 16 - depth, frames[0])


@pytest.mark.parametrize(
    ("format", "shape"),
    [
        ("dpx", picture(9, 5, "grey", 10)),
        ("tiff", picture(9, 5, "grey", 12, alpha=True)),
        ("png", picture(9, 5, "grey", 16)),
        ("exr", picture(9, 5, "grey", 16, floating=True)),
        ("tiff", picture(9, 5, "grey", 32, floating=True)),
    ],
)
def test_a_grey_scan_comes_back_in_colour_under_its_names(tmp_path, format, shape):
    sources = write_sequence(tmp_path / "in", format, noise(shape), info_for(shape))
    sources = [path.rename(path.with_stem(f"é {n}")) for n, path in enumerate(sources, 9)]
    info = info_for(replace(shape, model="rgb"))
    frames = noise(info.picture)
    files = write_sequence(tmp_path / "out", format, iter(frames), info, sources)
    assert [path.name for path in files] == [path.name for path in sources]
    assert read(tmp_path / "out").tobytes() == frames.tobytes()
    check_sequence(files, frames, info)
    for wrong in frames[::-1], frames[:1]:
        with pytest.raises(OldfilmError, match="unlike what was written"):
            check_sequence(files, wrong, info)


def test_a_grey_profile_is_not_put_on_colour(tmp_path):
    tifffile.imwrite(tmp_path / "1.tif", np.zeros((32, 48), "u1"), iccprofile=b"grey")
    frames, info = noise(picture(), 1), info_for(picture())
    (out,) = write_sequence(tmp_path / "out", "tiff", frames, info, [tmp_path / "1.tif"])
    with tifffile.TiffFile(out) as tiff:
        assert tiff.pages.first.iccprofile is None


def test_yuv_becomes_rgb_frames_that_can_be_checked(tmp_path):
    shape = picture(model="yuv", depth=10, chroma_block=(1, 2))
    frames, info = noise(shape), info_for(shape)
    files = write_sequence(tmp_path, "dpx", frames, info)
    check_sequence(files, frames, info)
    assert next(read_sequence(files, info)).max() > 60000


def test_floats_are_never_made_integers_unasked(tmp_path):
    shape = picture(depth=16, floating=True)
    frames, info = noise(shape, 1), info_for(shape)
    scan = open_scan(write_sequence(tmp_path, "exr", frames, info)[0])
    for name in "a.mkv", "a.mp4", "a.dpx", "a.png":
        with pytest.raises(OldfilmError, match="floating-point"):
            check_export(tmp_path / name, scan, info)
    with pytest.raises(OldfilmError, match="float rgb"):
        write_master(tmp_path / "a.mkv", frames, info)
    with pytest.raises(OldfilmError, match="floating-point"):
        write_sequence(tmp_path, "dpx", frames, info)


@pytest.mark.parametrize(
    ("shape", "values", "rgb"),
    [
        # Cineon's black, 18% grey and white.
        (picture(depth=10, transfer="printing-density"), (95, 468, 685), (0, 118, 231)),
        (picture(model="grey", depth=16, transfer="logarithmic"), (468 * 64,), (118,) * 3),
        (picture(depth=16, floating=True), (np.nan, 0.18, np.inf), (0, 118, 255)),
        (picture(model="grey", depth=32, floating=True), (0.18,), (118,) * 3),
        (picture(range="limited", transfer="linear"), (16, 126, 235), (0, 128, 255)),
    ],
)
def test_the_viewing_copy_is_fit_for_a_screen(tmp_path, shape, values, rgb):
    frames, copy = np.full((2, *shape.shape), values, shape.dtype), tmp_path / "a.mp4"
    write_viewing_copy(copy, frames, info_for(shape), None)
    assert np.abs(shown(copy) - rgb).max() <= 3
    tags = open_scan(copy).info.picture
    assert (tags.matrix, tags.primaries, tags.range) == ("bt709", "bt709", "limited")
    assert tags.transfer in ("bt709", "iec61966-2-1")


@pytest.mark.parametrize(
    ("shape", "values", "rgb", "fields"),
    [
        (
            picture(73, 43, depth=10, transfer="logarithmic"),
            (802, 241, 120),
            (200, 60, 30),
            "unknown",
        ),
        (picture(model="grey", depth=16), (51400,), (200,) * 3, "tt"),
        (picture(depth=16, floating=True), (0.18,), (118,) * 3, "progressive"),
    ],
)
def test_prores(tmp_path, shape, values, rgb, fields):
    info = info_for(shape, "24000/1001", timecode="10:00:00:00", field_order=fields)
    frames, copy = np.full((3, *shape.shape), values, shape.dtype), tmp_path / "a.mov"
    write_prores(copy, frames, info, None)
    stream = ffprobe(copy)[0]
    assert (stream["profile"], stream["pix_fmt"]) == ("HQ", "yuv422p10le")
    assert (stream["color_space"], stream["tags"]["timecode"]) == ("bt709", "10:00:00:00")
    assert (stream["field_order"] == "progressive") == (fields != "tt")
    assert np.abs(shown(copy) - rgb).max() <= 3
    check_copy(copy, info, 3, 0)
    with pytest.raises(OldfilmError, match="frame count"):
        check_copy(copy, info, 4, 0)


def test_prores_keeps_every_sample_of_every_track(tmp_path):
    sounds = wav(tmp_path / "a.wav", 0.3), tmp_path / "b.flac"
    ffmpeg("-f", "lavfi", "-i", "anoisesrc=d=0.2", "-ac", 6, sounds[1])
    write_prores(tmp_path / "a.mov", noise(picture()), info_for(picture()), *sounds)
    for track, sound in enumerate(sounds):
        assert decoded_sound(tmp_path / "a.mov", track) == decoded_sound(sound)
