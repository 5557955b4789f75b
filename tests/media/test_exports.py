from fractions import Fraction

import numpy as np
import pytest
import tifffile

from media.reels import (
    clip,
    decoded_sound,
    ffmpeg,
    ffprobe,
    info_for,
    noise,
    picture,
    png_reel,
    read,
    wav,
)
from oldfilm.errors import OldfilmError
from oldfilm.media import (
    check_export,
    export,
    extract_sound,
    open_scan,
    sound_digests,
    write_master,
    write_viewing_copy,
)
from oldfilm.media.frames.sequence import format_of


def exported(path, out, fps=None):
    scan, sound = open_scan(path), out.with_name("extracted")
    info = scan.info.model_copy(update={"fps": Fraction(fps)}) if fps else scan.info
    export(out, scan.frames(), scan, info, sound if extract_sound(scan, sound) else None)
    return out


@pytest.mark.parametrize(
    ("shape", "values", "rgb"),
    [
        (picture(73, 43), (200, 60, 30), (200, 60, 30)),
        (picture(1, 1, depth=10, alpha=True), (802, 241, 120, 1023), (200, 60, 30)),
        (picture(model="grey", depth=16), (51400,), (200, 200, 200)),
        (picture(model="grey", range="limited"), (235,), (255, 255, 255)),
        # Red of 75% colour bars, by BT.709 and by BT.601.
        (picture(33, 21, "yuv", 10, matrix="bt709"), (204, 435, 848), (191, 0, 0)),
        (picture(33, 21, "yuv", chroma_block=(2, 2)), (65, 100, 212), (191, 0, 0)),
        (picture(model="yuv", range="full"), (57, 96, 224), (191, 0, 0)),
    ],
)
def test_the_viewing_copy_shows_the_right_colour(tmp_path, shape, values, rgb):
    frames, copy = np.full((3, *shape.shape), values, shape.dtype), tmp_path / "a.mp4"
    write_viewing_copy(copy, frames, info_for(shape, "50/3"), None)
    (stream,) = ffprobe(copy)
    names = ("codec_name", "pix_fmt", "color_range", "avg_frame_rate", "nb_frames")
    assert [stream[name] for name in names] == ["h264", "yuv420p", "tv", "50/3", "3"]
    assert stream["width"] == shape.width + shape.width % 2
    shown = ffmpeg("-i", copy, "-pix_fmt", "rgb24", "-f", "rawvideo", "-")
    assert np.abs(np.frombuffer(shown, "u1").reshape(-1, 3) - np.array(rgb)).max() <= 3


@pytest.mark.parametrize("channels", [1, 4, 6, 16])
def test_the_viewing_copy_has_sound(tmp_path, channels):
    sound = tmp_path / "a.wav"
    tone = "|".join(["0.2*sin(2*PI*440*t)"] * channels)
    ffmpeg("-f", "lavfi", "-i", f"aevalsrc={tone}:s=96000:d=0.5", "-c:a", "pcm_s24le", sound)
    write_viewing_copy(tmp_path / "a.mp4", noise(picture()), info_for(picture()), sound)
    track = ffprobe(tmp_path / "a.mp4")[1]
    assert (track["codec_name"], track["channels"]) == ("aac", min(channels, 2))
    assert float(track["duration"]) == pytest.approx(0.5, abs=0.03)
    assert np.frombuffer(decoded_sound(tmp_path / "a.mp4"), "<i4").max() > 0.1 * 2**31


@pytest.mark.parametrize("suffix", ["dpx", "tif", "png"])
def test_a_folder_keeps_its_format_names_and_sidecars(tmp_path, suffix):
    shape, reel = picture(9, 5, depth=16 if suffix == "png" else 10), tmp_path / "reel"
    reel.mkdir()
    for number, frame in enumerate(noise(shape), 9):
        path = reel / f"f{number}.{suffix}"
        format_of(path).write(path, frame, shape, None)
    (reel / "notes.txt").write_text("Tinted.")
    scan, restored, out = open_scan(reel), noise(shape, seed=1), tmp_path / "out"
    export(out, iter(restored), scan, scan.info, None)
    assert np.array_equal(read(out), restored)
    assert {path.name for path in out.iterdir()} == {path.name for path in reel.iterdir()}


def test_tiff_metadata_is_carried(tmp_path):
    tags = {"description": "Can 7", "resolution": (2400, 2400), "iccprofile": b"profile"}
    tifffile.imwrite(tmp_path / "in.tif", noise(picture())[0], metadata=None, **tags)
    with tifffile.TiffFile(exported(tmp_path / "in.tif", tmp_path / "out.tiff")) as tiff:
        assert {name: getattr(tiff.pages[0], name) for name in tags} == tags


def test_a_deep_frame_fills_a_16_bit_png(tmp_path):
    shape, path = picture(depth=10), tmp_path / "in.dpx"
    frames = noise(shape, 1)
    format_of(path).write(path, frames[0], shape, None)
    widened = read(exported(path, tmp_path / "out.png"), alone=True)
    assert np.array_equal(widened >> 6, frames) and widened.max() == 65535


def test_video_becomes_pngs_with_its_sound(tmp_path):
    path = clip(tmp_path / "a.mov", "-c:v prores_ks -pix_fmt yuv444p10le -c:a pcm_s16le")
    out = exported(path, tmp_path / "out")
    theirs = np.frombuffer(ffmpeg("-i", path, "-pix_fmt", "rgb48le", "-f", "rawvideo", "-"), "<u2")
    assert np.abs(read(out).ravel() - theirs.astype(int)).mean() < 200
    assert decoded_sound(open_scan(out).sidecars[0]) == decoded_sound(path)


@pytest.mark.parametrize("suffix", [".mkv", ".mp4", ".mov"])
def test_video_keeps_its_size_rate_and_sound(tmp_path, suffix):
    path = clip(tmp_path / "a.mp4", "-vf setsar=2")
    out = exported(path, tmp_path / f"out{suffix}")
    info = open_scan(out).info
    assert (info.fps, info.sample_aspect) == (24, (2, 1))
    assert np.abs(read(out).astype(int) - read(path)).mean() <= (0 if suffix == ".mkv" else 2)
    assert sound_digests(out) == sound_digests(path)


@pytest.mark.parametrize("suffix", [".mkv", ".avi"])
def test_frames_become_video_with_their_sidecar_sound(tmp_path, suffix):
    frames, sound = png_reel(tmp_path / "reel", ["1.png", "2.png"]), wav(tmp_path / "reel.wav")
    out = exported(tmp_path / "reel", tmp_path / f"out{suffix}", fps=18)
    assert np.array_equal(read(out), frames)
    assert open_scan(out).info.fps == 18
    assert decoded_sound(out) == decoded_sound(sound)


@pytest.mark.parametrize("shape", [picture(73, 43, "grey"), picture(73, 43, depth=10)])
def test_an_mp4_keeps_an_odd_size_and_its_depth(tmp_path, shape):
    write_master(tmp_path / "a.mkv", noise(shape), info_for(shape), None)
    kept = open_scan(exported(tmp_path / "a.mkv", tmp_path / "out.mp4")).info.picture
    assert (kept.width, kept.height, kept.bit_depth) == (73, 43, shape.bit_depth)


def test_an_export_that_would_lose_something_is_refused(tmp_path):
    png_reel(tmp_path / "reel", ["1.png", "2.png"])
    deep = picture(depth=16)
    write_master(tmp_path / "deep.mkv", noise(deep), info_for(deep), None)
    clip(tmp_path / "pcm.mkv", "-c:a pcm_s24le")
    for source, out, message in [
        ("reel", "out.mkv", "--fps"),
        ("reel", "out.png", "2 frames"),
        ("reel", "out.gif", "not a kind of file"),
        ("deep.mkv", "out.mp4", "16-bit depth"),
        ("deep.mkv", "out.tif", "2 frames"),
        ("pcm.mkv", "out.mp4", "pcm_s24le sound"),
    ]:
        scan = open_scan(tmp_path / source)
        with pytest.raises(OldfilmError, match=message):
            check_export(tmp_path / out, scan, scan.info)


@pytest.mark.parametrize("name", ["out.mkv", "out.mp4", "out.avi", "out"])
@pytest.mark.parametrize("count", [0, 5])
def test_a_failure_upstream_reaches_the_caller(tmp_path, name, count):
    scan = open_scan(clip(tmp_path / "a.mp4", sound=False))

    def frames():
        yield from read(scan.path)[:count]
        raise OldfilmError("The shot failed.")

    with pytest.raises(OldfilmError, match="The shot failed"):
        export(tmp_path / name, frames(), scan, scan.info, None)
