import base64
import shlex
import shutil
import struct
import subprocess
from fractions import Fraction

import cv2
import numpy as np
import pytest

from oldfilm import media
from oldfilm.reel.actions import shot_commands
from oldfilm.reel.plan import ReelPlan
from oldfilm.reel.timeline import Timeline
from oldfilm.report.pictures import jpegs, marks, pixel_aspect, upright
from oldfilm.report.tables import Tables
from oldfilm.report.text import when
from oldfilm.schemas.manifest import Verdict
from oldfilm.schemas.scan import Gap, ScanInfo
from oldfilm.stages import Restore
from reels import RGB10, make_scan, shot


def decoded(url):
    return cv2.imdecode(np.frombuffer(base64.b64decode(url.split(",")[1]), np.uint8), -1)


@pytest.mark.parametrize("name", ["reel", "it's $(a) `b`; c", "Ünï\nc"])
def test_a_name_is_one_word_of_a_command(name):
    off = shlex.split(shot_commands(name, [3], "/a b", [Restore])[-1]["line"])
    assert off == ["oldfilm", "rerun", name, "--shots", "3", "--mode", "off", "--work", "/a b"]


def test_a_name_with_a_dash_is_no_option():
    [repair] = shot_commands("-rf", [3, 7], None, [])
    assert repair["line"] == "oldfilm rerun --shots 3,7 --mode repair -- -rf"


@pytest.mark.parametrize("side", [64, 203, 1280])
def test_one_repaired_pixel_of_a_4k_frame_shows_in_its_place(side):
    mask = np.zeros((3112, 4096), np.uint8)
    places = [(0, 0), (3111, 4095), (0, 4095), (1001, 2003), (2222, 777)]
    mask[tuple(zip(*places, strict=True))] = 255
    small = decoded(marks(mask, side))[..., 3].copy()
    assert all(small[y * len(small) // 3112, x * side // 4096] for y, x in places)
    assert cv2.connectedComponents(small)[0] - 1 == len(places)


def test_noise_keeps_to_its_room_at_one_size():
    noise = np.random.default_rng(0).integers(256, size=(300, 400, 3), dtype=np.uint8)
    urls = jpegs([noise, 0 * noise], 8000)
    assert sum(map(len, urls)) <= 8000 and decoded(urls[0]).shape == decoded(urls[1]).shape


def test_timecode_runs_on_through_a_gap():
    plain = ScanInfo(kind="sequence", picture=RGB10, fps=Fraction(24))
    coded = plain.model_copy(
        update={"timecode": "10:00:00:00", "gaps": (Gap(first=5, last=6, at=5),)}
    )
    assert [when(Timeline((), coded), n) for n in (4, 5)] == ["10:00:00:04", "10:00:00:07"]
    assert when(Timeline((), plain), 1452) == "0:01:00.5"


@pytest.mark.skipif(not shutil.which("ffmpeg"), reason="ffmpeg is not installed")
@pytest.mark.parametrize("turn", [(0, 1, -1, 0), (-1, 0, 0, -1), (0, -1, 1, 0), (-1, 0, 0, 1)])
def test_a_frame_is_turned_as_ffmpeg_shows_it(turn, tmp_path):
    def ffmpeg(words):
        subprocess.run(["ffmpeg", "-v", "error", *words.split()], cwd=tmp_path, check=True)

    make_scan(tmp_path / "s.mkv", shot(0, 1))
    ffmpeg("-i s.mkv -vf setsar=2 -c:v png -pix_fmt rgb24 wide.mov")
    movie, (a, b, c, d) = bytearray((tmp_path / "wide.mov").read_bytes()), 65536 * np.array(turn)
    struct.pack_into(">5i", movie, movie.rindex(b"tkhd") + 44, a, b, 0, c, d)
    (tmp_path / "turned.mov").write_bytes(movie)
    ffmpeg("-i turned.mov shown.png")
    scan = media.open_scan(tmp_path / "turned.mov", alone=True)
    shown = cv2.imread(str(tmp_path / "shown.png"), cv2.IMREAD_COLOR_RGB)
    assert (upright(next(scan.frames()), scan.info) == shown).all()
    assert pixel_aspect(scan.info) == (2 if len(shown) == 94 else 0.5)


def test_flicker_is_plotted_after_repair_in_a_stabilised_reel(simulated):
    reel, _ = simulated(2, 20, stabilise=True)
    plan = ReelPlan.of(reel)
    flicker, *_ = Tables(plan, [reel.need(Verdict, layer) for layer in plan.layers]).plots()
    assert [curve["name"] for curve in flicker["curves"]] == ["scan", "restored"]
