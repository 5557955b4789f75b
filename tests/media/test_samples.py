"""Files from real scanners and archives."""

import json
from dataclasses import replace

import numpy as np
import pytest

from media.reels import decoded_sound, ffmpeg_frames, noise, read
from oldfilm.api.inspect import inspect
from oldfilm.errors import ScanError
from oldfilm.media import describe, export, extract_sound, open_scan, write_master, write_sequence


def expected(samples, *folders):
    files = json.loads((samples / "scans/expected.json").read_text())["files"]
    return [(samples / "scans" / name, files[name]) for name in files if name.startswith(folders)]


def test_every_file_is_described_as_expected(samples):
    for path, known in expected(samples, ""):
        found = {name.removeprefix("first_frame_"): value for name, value in inspect(path).items()}
        hashes = {name: found.pop(name, None) for name in ("sha256", "sha256_float32")}
        found = {name: found[name] for name in found.keys() - {"picture", "surround"}}
        assert found == {name: known[name] for name in found}, path
        assert all(known.get(name) in (digest, None) for name, digest in hashes.items()), path


def test_float_and_cineon_frames_are_written_as_they_came(samples, tmp_path):
    for path, _ in expected(samples, "exr", "cineon"):
        scan, out = open_scan(path, alone=True), tmp_path / path.name
        export(out, scan.frames(), scan, scan.info, None)
        assert open_scan(out, alone=True).info == scan.info
        assert read(out, alone=True).tobytes() == read(path, alone=True).tobytes()


def test_every_grey_dpx_can_come_back_in_colour(samples, tmp_path):
    for path, _ in expected(samples, "dpx/y"):
        info = open_scan(path, alone=True).info
        info = info.model_copy(update={"picture": replace(info.picture, model="rgb")})
        frames = noise(info.picture, 1)
        (out,) = write_sequence(tmp_path, "dpx", frames, info, [path])
        assert np.array_equal(ffmpeg_frames(out, info.picture), frames), path
        assert out.read_bytes()[1024:1664] == path.read_bytes()[1024:1664]


def test_every_dpx_packing_is_written_under_its_own_header(samples, tmp_path):
    for path, _ in expected(samples, "dpx"):
        scan, out = open_scan(path, alone=True), tmp_path / "out.dpx"
        negative = 2**scan.info.picture.bit_depth - 1 - read(path, alone=True)
        export(out, negative, scan, scan.info, None)
        assert np.array_equal(read(out), negative), path
        assert out.read_bytes()[:1664] == path.read_bytes()[:1664]
        assert out.stat().st_size == path.stat().st_size


def test_a_reel_with_its_sound_and_subtitles(samples):
    reel = samples / "scans/sequences/FILM_REEL_01"
    for path in reel, next(reel.rglob("*.dpx")):
        scan = open_scan(path)
        assert (scan.name, scan.info.fps, len(scan.files)) == ("FILM_REEL_01", None, 2)
        assert len(scan.sidecars) == 6
        assert [track.seconds for track in scan.info.sound] == [2, 2, 2]


def test_a_talkie_keeps_its_sound(samples, tmp_path):
    scan = open_scan(samples / "old_film/his_girl_friday.mp4")
    assert extract_sound(scan, tmp_path / "sound")
    write_master(tmp_path / "a.mkv", scan.frames(), scan.info, tmp_path / "sound")
    assert describe(tmp_path / "a.mkv") == describe(scan.path)
    assert decoded_sound(tmp_path / "a.mkv") == decoded_sound(scan.path)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("scans/sequences/gap_frame9", "missing frame 9,"),
        ("old_film/a_bomb_references", "missing frame"),
        ("scans/video/h264_vfr.mp4", "variable frame rate"),
    ],
)
def test_refusals(samples, name, message):
    with pytest.raises(ScanError, match=message):
        read(samples / name)
