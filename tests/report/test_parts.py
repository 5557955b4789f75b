import base64
import shlex
from fractions import Fraction

import cv2
import numpy as np
import pytest

from oldfilm.reel.actions import shot_commands
from oldfilm.reel.timeline import Timeline
from oldfilm.report.pictures import jpegs, marks
from oldfilm.report.text import when
from oldfilm.schemas.scan import Gap, ScanInfo
from oldfilm.stages import Restore
from reels import RGB10


def decoded(url):
    return cv2.imdecode(np.frombuffer(base64.b64decode(url.split(",")[1]), np.uint8), -1)


@pytest.mark.parametrize("name", ["reel", "it's $(a) `b`; c", "Ünï\nc"])
def test_a_name_is_one_word_of_a_command(name):
    redo, off = (shlex.split(c["line"]) for c in shot_commands(name, [3], "/a b", [Restore]))
    assert redo == ["oldfilm", "rerun", name, "--shots", "3", "--work", "/a b"]
    assert off == [*redo[:5], "--mode", "off", *redo[5:]]


def test_a_name_with_a_dash_is_no_option():
    assert shot_commands("-rf", [3, 7], None, [])[0]["line"] == "oldfilm rerun --shots 3,7 -- -rf"


@pytest.mark.parametrize("side", [64, 203, 1280])
def test_one_repaired_pixel_of_a_4k_frame_shows_in_its_place(side):
    mask = np.zeros((3112, 4096), np.uint8)
    places = [(0, 0), (3111, 4095), (0, 4095), (1001, 2003), (2222, 777)]
    mask[tuple(zip(*places, strict=True))] = 255
    small = decoded(marks(mask, side))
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
