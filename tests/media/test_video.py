import numpy as np
import pytest

from media.reels import clip, ffmpeg, png_reel, read, wav
from oldfilm.errors import ScanError
from oldfilm.media import describe, open_scan
from oldfilm.media.video.reader import Video


@pytest.mark.parametrize(
    ("name", "options", "layout"),
    [
        ("a.mp4", "-pix_fmt yuv444p", "yuv444p"),
        ("a.mov", "-c:v prores_ks -pix_fmt yuv422p10le", "yuv422p10le"),
        ("a.mov", "-c:v rawvideo -pix_fmt uyvy422", "yuv422p"),
        ("a.avi", "-c:v rawvideo -pix_fmt bgr24 -c:a mp3", "rgb24"),
    ],
)
def test_pixels_agree_with_ffmpeg(tmp_path, name, options, layout):
    path = clip(tmp_path / name, options)
    frames = read(path)
    raw = ffmpeg("-i", path, *f"-vsync passthrough -pix_fmt {layout} -f rawvideo -".split())
    if layout != "rgb24":
        step = 2 if "422" in layout else 1
        parts = frames[..., 0], frames[:, :, ::step, 1], frames[:, :, ::step, 2]
        frames = np.hstack([part.reshape(24, -1) for part in parts])
    assert frames.tobytes() == raw
    assert open_scan(path).expected_frames == describe(path)["frames"] == 24


@pytest.mark.parametrize(
    ("name", "options"),
    [("a.mkv", ""), ("a.mp4", ""), ("a.mp4", "-movflags faststart"), ("a.avi", "")],
)
def test_a_file_cut_anywhere_is_refused(tmp_path, name, options):
    path = clip(tmp_path / name, options)
    content = path.read_bytes()
    boxes = [content.find(box) - 4 for box in (b"mdat", b"moov") if box in content]
    anywhere = np.random.default_rng(0).integers(1, len(content), 40)
    for length in [*range(60), *boxes, *anywhere, len(content) - 1]:
        path.write_bytes(content[:length])
        with pytest.raises(ScanError, match=name):
            read(path)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("a.mkv", "-c:v ffv1 -level 3"),
        ("a.mkv", "-c:v libx264 -crf 5"),
        ("a.mp4", "-c:v libx264 -crf 5"),
        ("a.mov", "-c:v mpeg2video -q:v 1"),
        ("a.mov", "-c:v prores_ks"),
    ],
)
def test_a_lost_block_is_not_concealed(tmp_path, name, options):
    path = clip(tmp_path / name, options, sound=False)
    content = path.read_bytes()
    for start in np.linspace(0.3, 0.7, 5) * len(content):
        start = int(start)
        path.write_bytes(content[:start] + bytes(1024) + content[start + 1024 :])
        with pytest.raises(ScanError, match=r"damaged|lost frames"):
            read(path)


@pytest.mark.parametrize("name", ["a.mkv", "a.mp4"])
def test_a_variable_rate_is_refused(tmp_path, name):
    path = clip(tmp_path / name, r"-vf select=n-12 -vsync vfr", sound=False)
    with pytest.raises(ScanError, match=r"variable frame rate.*frame 12"):
        read(path)


def test_a_stated_length_past_the_limit_is_refused(tmp_path):
    path = clip(tmp_path / "a.mkv", "-c:v ffv1 -write_crc32 0", sound=False)
    path.write_bytes(path.read_bytes().replace(b"00:00:01.000000000", b"99:00:01.000000000"))
    with pytest.raises(ScanError, match="8,553,624 frames, past the limit"):
        open_scan(path)


def test_a_change_of_size_is_refused(tmp_path):
    first = clip(tmp_path / "1.ts", "-c:v libx264", sound=False)
    second = clip(tmp_path / "2.ts", "-c:v libx264 -s 32x32 -output_ts_offset 1", sound=False)
    first.write_bytes(first.read_bytes() + second.read_bytes())
    with pytest.raises(ScanError, match=r"1\.ts"):
        read(first)


def test_what_is_not_a_film(tmp_path):
    (tmp_path / "text.mkv").write_text("Reel 2 is in the other can.\n" * 100)
    (tmp_path / "empty.mp4").touch()
    (tmp_path / "folder").mkdir()
    (tmp_path / "frame.exr").write_bytes(b"v/1\x01")
    (tmp_path / "frame.jpg").write_bytes(b"\xff\xd8")
    png_reel(tmp_path / "art", ["cover.png"])
    art = "-map 0 -map 1 -c:v copy -disposition:v attached_pic"
    sound = wav(tmp_path / "sound.wav")
    ffmpeg("-i", sound, "-i", tmp_path / "art/cover.png", *art.split(), tmp_path / "song.m4a")
    clip(tmp_path / "real.mkv")
    (tmp_path / "playlist.mkv").write_text("ffconcat version 1.0\nfile real.mkv\n")
    for name, cause in {
        "missing.mkv": "does not exist",
        "text.mkv": "is not a film",
        "playlist.mkv": "is not a film",
        "empty.mp4": "is empty",
        "folder": "holds no DPX",
        "frame.exr": "is damaged",
        "frame.jpg": "is cut short",
        "sound.wav": "has no moving picture",
        "song.m4a": "has no moving picture",
    }.items():
        for look in open_scan, describe:
            with pytest.raises(ScanError, match=f"{name} {cause}"):
                look(tmp_path / name)


@pytest.mark.parametrize("name", ["concat:a.mkv", "100%d é.mkv", "-a?#.mkv"])
def test_a_name_is_only_a_name(tmp_path, monkeypatch, name):
    path = clip(tmp_path / "plain.mkv").rename(tmp_path / name)
    monkeypatch.chdir(tmp_path)
    assert len(read(path.relative_to(tmp_path))) == 24


def test_a_tag_that_is_not_utf8_is_no_damage(tmp_path):
    path = clip(tmp_path / "a.mkv", "-metadata:s:a title=Cafe -write_crc32 0")
    path.write_bytes(path.read_bytes().replace(b"Cafe", b"Caf\xe9"))
    assert open_scan(path).info.sound[0].name == "Caf\ufffd"


def test_sidecars_go_to_the_video_they_are_named_after(tmp_path):
    for name in "reel.mkv", "reel_2.mkv":
        clip(tmp_path / name, sound=False)
    for name in "reel.wav", "reel_2.wav", "reels.wav":
        wav(tmp_path / name)
    (tmp_path / "reel.en.srt").write_text("1\n")
    scan = open_scan(tmp_path / "reel.mkv")
    assert [path.name for path in scan.sidecars] == ["reel.en.srt", "reel.wav"]
    (track,) = scan.info.sound
    assert (track.codec, track.sample_rate, track.seconds) == ("pcm_s24le", 96000, 0.5)
    (tmp_path / "reel.wav").write_bytes((tmp_path / "reel.wav").read_bytes()[:-300])
    with pytest.raises(ScanError, match=r"reel\.wav is cut short"):
        open_scan(tmp_path / "reel.mkv")


@pytest.mark.parametrize(
    ("name", "options", "read_whole"),
    [
        ("a.mkv", "-c:v ffv1 -c:a flac", False),
        ("a.mkv", "-c:v ffv1 -map 1 -map 0 -cluster_size_limit 2000", False),
        ("a.mkv", "-c:v ffv1 -live 1", True),
        ("a.mp4", "-c:v libx264", True),
        ("a.mov", "-c:v prores_ks -frag_duration 250000", True),
        ("a.mov", "-c:v prores_ks", False),
        ("a.avi", "-c:v ffv1", True),
    ],
)
def test_frames_are_counted_without_reading_them(tmp_path, name, options, read_whole):
    with Video(clip(tmp_path / name, options)) as video:
        if not read_whole:
            video._packets = None
        assert video.count() == 24


def test_frames_that_an_edit_list_hides_are_not_counted(tmp_path):
    ffmpeg(
        "-ss", 0.25, "-i", clip(tmp_path / "a.mp4", sound=False), "-c", "copy", tmp_path / "b.mp4"
    )
    assert describe(tmp_path / "b.mp4")["frames"] == len(read(tmp_path / "b.mp4")) == 18


def test_a_lost_stretch_is_not_counted_past(tmp_path):
    path = clip(tmp_path / "a.mkv", "-c:v ffv1", sound=False)
    content = path.read_bytes()
    start = len(content) // 2
    path.write_bytes(content[:start] + bytes(4096) + content[start + 4096 :])
    with pytest.raises(ScanError, match="damaged"):
        describe(path)
