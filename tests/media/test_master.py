from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction

import av
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from media.reels import (
    clip,
    decoded_sound,
    ffmpeg,
    ffprobe,
    frame_hashes,
    info_for,
    noise,
    picture,
    read,
    wav,
)
from oldfilm.errors import ScanError
from oldfilm.media import (
    extract_sound,
    open_scan,
    read_back,
    sound_digests,
    write_framemd5,
    write_master,
)

ENCODINGS = [
    *[("grey", d, a, (1, 1)) for d in (8, 10, 12, 16) for a in (False, True)],
    *[("rgb", d, a, (1, 1)) for d in (8, 10, 12, 16) for a in (False, True)],
    *[("yuv", d, False, block) for d in (8, 10, 16) for block in ((1, 1), (1, 2), (2, 2))],
    ("yuv", 8, False, (1, 4)),
    ("yuv", 10, True, (1, 1)),
]
RATES = ["1", "16", "18", "50/3", "1667/100", "24000/1001", "60000/1001", "123457/5000", "300"]


@settings(max_examples=120, deadline=None, derandomize=True, database=None)
@given(st.sampled_from(ENCODINGS), st.integers(2, 75), st.integers(2, 45), st.sampled_from(RATES))
def test_a_master_gives_back_its_frames_and_rate(tmp_path_factory, encoding, width, height, rate):
    model, depth, alpha, block = encoding
    shape = picture(width, height, model, depth, alpha=alpha, chroma_block=block)
    frames, master = noise(shape, 3), tmp_path_factory.getbasetemp() / "master.mkv"
    write_master(master, frames, info_for(shape, rate), None)
    scan = open_scan(master)
    assert scan.info.fps == Fraction(rate)
    assert (scan.info.picture.model, scan.info.picture.bit_depth) == (model, depth)
    for found, frame in zip(scan.frames(), frames, strict=True):
        assert found.flags.c_contiguous and found.dtype == shape.dtype
        assert np.array_equal(found, frame)


@pytest.mark.parametrize(
    ("shape", "matrix"),
    [
        (picture(73, 43), None),
        (picture(73, 43, "grey", 10), None),
        (picture(73, 43, "rgb", 16), None),
        (picture(73, 43, "yuv", chroma_block=(2, 2)), None),
        (picture(72, 44, "yuv", chroma_block=(2, 2)), (0, 65536, 0, -65536, 0, 0, 0, 0, 2**30)),
    ],
)
def test_framemd5_agrees_with_ffmpeg(tmp_path, shape, matrix):
    frames, master, listing = noise(shape), tmp_path / "a.mkv", tmp_path / "a.framemd5"
    write_master(master, frames, info_for(shape, display_matrix=matrix), None)
    decoded, hashes = zip(*read_back(master), strict=True)
    assert np.array_equal(decoded, frames)
    write_framemd5(listing, master, hashes)
    if matrix and "side_data_list" not in ffprobe(master)[0]:
        pytest.skip("this ffmpeg does not read rotation from Matroska")
    theirs = ffmpeg("-i", master, "-an", "-f", "framemd5", "-").decode()
    assert frame_hashes(listing.read_text()) == frame_hashes(theirs)


def test_tags_and_geometry_are_kept(tmp_path):
    tags = {"matrix": "bt709", "primaries": "bt470bg", "transfer": "printing-density"}
    shape = picture(model="yuv", chroma_block=(2, 2), range="full", **tags)
    info = info_for(
        shape,
        sample_aspect=(10, 11),
        field_order="bb",
        chroma_location="topleft",
        display_matrix=(0, 65536, 0, 65536, 0, 0, 0, 0, 2**30),
        timecode="10:00:00:00",
    )
    write_master(tmp_path / "a.mkv", noise(shape), info, None)
    assert open_scan(tmp_path / "a.mkv").info == info.model_copy(update={"kind": "video"})
    stream = ffprobe(tmp_path / "a.mkv")[0]
    names = ("sample_aspect_ratio", "field_order", "chroma_location", "color_space", "color_range")
    assert [stream[name] for name in names] == ["10:11", "bb", "topleft", "bt709", "pc"]
    assert "title" not in stream["tags"]


def test_a_frame_of_the_wrong_type_is_not_cast(tmp_path):
    with pytest.raises(ValueError, match="uint8"):
        write_master(tmp_path / "a.mkv", noise(picture(depth=16)), info_for(picture()), None)


def remaster(path):
    scan, sound, master = open_scan(path), path.with_name("sound"), path.with_name("master.mkv")
    assert extract_sound(scan, sound)
    write_master(master, scan.frames(), scan.info, sound)
    assert sound_digests(master) == sound_digests(sound) == sound_digests(path)
    return master


def heard(path):
    """The decoded sound, and when it starts against the picture."""
    with av.open(path) as container:
        frames = list(container.decode(audio=0))
    with av.open(path) as container:
        offset = frames[0].time - next(container.decode(video=0)).time
    return np.hstack([frame.to_ndarray() for frame in frames]), offset


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("primed.mp4", "-c:a aac"),
        ("late_sound.mov", "-c:a pcm_s24be -af asetpts=PTS+0.3/TB"),
        ("late_picture.mkv", "-c:a flac -vf setpts=PTS+0.25/TB -vsync passthrough"),
    ],
)
def test_sound_is_identical_and_in_sync(tmp_path, name, options):
    scan = clip(tmp_path / name, options)
    (samples, offset), (kept, kept_offset) = heard(scan), heard(remaster(scan))
    assert np.array_equal(samples, kept)
    assert kept_offset == pytest.approx(offset, abs=0.001)


def test_every_track_is_kept_and_none_is_trimmed(tmp_path):
    options = "-f lavfi -i anoisesrc=d=3 -map 0 -map 1 -map 2 -c:a pcm_s24le"
    scan = clip(tmp_path / "a.mkv", f"{options} -metadata:s:a:1 title=Dub")
    master = remaster(scan)
    tracks = open_scan(master).info.sound
    assert [(t.name, round(t.seconds, 2)) for t in tracks] == [("track 1", 1), ("Dub", 3)]
    assert all(decoded_sound(master, n) == decoded_sound(scan, n) for n in (0, 1))


def test_a_silent_film_has_no_sound_file(tmp_path):
    assert not extract_sound(open_scan(clip(tmp_path / "a.mp4", sound=False)), tmp_path / "sound")
    assert not (tmp_path / "sound").exists()


def test_one_threads_damage_is_not_anothers(tmp_path):
    shape, good, bad = picture(), tmp_path / "good.mkv", tmp_path / "bad.mkv"
    frames = noise(shape, 20)
    write_master(good, frames, info_for(shape), None)
    content = bytearray(good.read_bytes())
    content[len(content) // 2] ^= 1
    bad.write_bytes(content)
    with ThreadPoolExecutor(4) as pool:
        results = [(pool.submit(read, good), pool.submit(read, bad)) for _ in range(10)]
    for whole, damaged in results:
        assert np.array_equal(whole.result(), frames)
        assert isinstance(damaged.exception(), ScanError)


@pytest.mark.parametrize("block", [(2, 2), (1, 4), (4, 4)])
def test_slices_reach_the_last_chroma_sample(tmp_path, block):
    for side in range(30, 42):
        shape = picture(side, side, "yuv", chroma_block=block)
        write_master(tmp_path / "a.mkv", noise(shape), info_for(shape), None)
        assert np.array_equal(read(tmp_path / "a.mkv"), noise(shape))


def test_damaged_sound_is_refused(tmp_path):
    path = clip(tmp_path / "a.mov", "-c:a ac3")
    with av.open(path) as container:
        position = list(container.demux(audio=0))[20].pos + 100
    content = bytearray(path.read_bytes())
    content[position] ^= 255
    path.write_bytes(content)
    with pytest.raises(ScanError, match=r"a\.mov is damaged \(in its sound"):
        extract_sound(open_scan(path), tmp_path / "sound")


def test_frames_are_not_held_back_once_the_sound_ends(tmp_path):
    shape, master = picture(320, 240), tmp_path / "a.mkv"
    (frame,) = noise(shape, 1)

    def frames():
        yield from [frame] * 50
        # The muxer gathers up to 5 MB in a cluster.
        assert master.stat().st_size > 20 * frame.nbytes

    write_master(master, frames(), info_for(shape), wav(tmp_path / "a.wav", seconds=0.1))
