"""Cuts from edit lists, and frames that are given by timecode."""

import re
from fractions import Fraction
from itertools import pairwise

import opentimelineio as otio
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from oldfilm import OldfilmError, Recipe, status
from oldfilm.pipeline.intake.inbox import Inbox
from oldfilm.pipeline.intake.rerun import Rerun
from oldfilm.reel.listed_cuts import listed_cuts
from oldfilm.schemas.scan import Gap, ScanInfo
from oldfilm.schemas.timecode import frames_since_midnight, timecode_after
from oldfilm.store.versions import provenance
from reels import RGB10, drive, order, two_small_shots

NTSC = Fraction(30000, 1001)


def info(fps=24, timecode=None, **more):
    return ScanInfo(kind="video", picture=RGB10, fps=Fraction(fps), timecode=timecode, **more)


def cmx(edges, fps=24, record="01:00:00:00", source="00:00:00:00"):
    def times(first, *frames):
        return " ".join(timecode_after(first, frame, Fraction(fps)) for frame in frames)

    spans = pairwise(edges)
    return "TITLE: a reel\n" + "".join(
        f"{n:03}  AX  V  C  {times(source, *span)} {times(record, *span)}\n"
        for n, span in enumerate(spans, 1)
    )


def cuts(tmp_path, text, scan, length, encoding="utf-8"):
    (tmp_path / "a.edl").write_bytes(text.encode(encoding))
    return listed_cuts(tmp_path / "a.edl", scan, length)


SUITE = """TITLE:   Café de nuit
FCM: DROP FRAME

001  BL       V     C        00:00:00:00 00:00:00:00 00:59:59:20 00:59:59:20
001  CAN 7 A  V     D    005 10:00:00:00 10:00:00:10 00:59:59:20 01:00:00:00
* TO CLIP NAME: fade in
002  AX       AA    C        10:00:00:00 10:01:00:02 00:59:59:20 01:00:59:20
FCM: NON-DROP FRAME
003  AX       AA/V  C        10:00:00:10 10:00:10:00 01:00:00:00 01:01:00:02
M2   AX       004.8                10:00:00:10
* LOC: 01:00:02:00 RED     3 scratches
004  AX       V     C        10:00:10:00 10:00:10:00 01:01:00:02 01:01:00:02
004  AX       V     D    012 10:00:20:00 10:00:21:00 01:01:00:02 01:01:01:02
005  AX       V     K B      10:00:30:00 10:00:31:00 01:01:01:02 01:01:02:02
005  TITLE    V     K    000 00:00:00:00 00:00:01:00 01:01:01:02 01:01:02:02
>>> SOURCE AX AX 060a2b34
\x1a"""


@pytest.mark.parametrize("encoding", ["utf-8-sig", "cp1252", "utf-16"])
@pytest.mark.parametrize("timecode", [None, "00:59:59;20"])
def test_a_list_as_an_edit_suite_writes_it(tmp_path, encoding, timecode):
    found = cuts(tmp_path, SUITE.replace("\n", "\r\n"), info(NTSC, timecode), 1870, encoding)
    assert found == [0, 10, 1810, 1840, 1870]


@settings(max_examples=40, deadline=None, derandomize=True, database=None)
@given(
    st.sets(st.integers(1, 40_000), min_size=1, max_size=6),
    st.sampled_from([16, 18, 25, Fraction(24000, 1001), NTSC, 2 * NTSC]),
    st.sampled_from(["00:00:30:00", "09:59:52:00", "23:59:00:04"]),
    st.booleans(),
)
def test_any_list_is_matched_by_either_side(tmp_path_factory, ends, fps, start, by_source):
    start = f"{start[:8]};{start[9:]}" if fps in (NTSC, 2 * NTSC) else start
    edges, other = [0, *sorted(ends)], f"05:00:00{start[8]}00"
    text = cmx(edges, fps, *((other, start) if by_source else (start, other)))
    assert cuts(tmp_path_factory.getbasetemp(), text, info(fps, start), edges[-1]) == edges


def test_a_list_may_leave_out_the_leaders_of_a_reel_with_a_timecode(tmp_path):
    assert cuts(tmp_path, cmx([0, 5, 9]), info(24, "00:59:59:00"), 50) == [24, 29, 33]


def test_opentimelineio_with_a_dissolve_a_gap_and_sound(tmp_path):
    def span(length):
        return otio.opentime.TimeRange(duration=otio.opentime.RationalTime(length, 18))

    timeline = otio.schema.Timeline(global_start_time=otio.opentime.RationalTime(64800, 18))
    half, clip = span(2).duration, lambda length: otio.schema.Clip(source_range=span(length))
    items = [clip(5), otio.schema.Transition(in_offset=half, out_offset=half), clip(7)]
    items += [otio.schema.Gap(source_range=span(3)), clip(5)]
    timeline.tracks[:] = [otio.schema.Track(children=[clip(9)], kind="Audio")]
    timeline.tracks.append(otio.schema.Track(children=items))
    text = timeline.to_json_string()
    assert cuts(tmp_path, text, info(18, "01:00:00:00"), 20) == [0, 5, 12, 15, 20]
    with pytest.raises(OldfilmError, match="at 18 frames a second"):
        cuts(tmp_path, text, info(24), 20)


@pytest.mark.parametrize(
    ("text", "timecode", "cause"),
    [
        (cmx([0, 50, 120]), None, "120 frames long, and the reel has 100"),
        (cmx([0, 50, 120]), "01:00:00:00", "runs from 01:00:00:00 to 01:00:05:00"),
        (cmx([0, 50, 100]), "10:00:00:00", "frames from 10:00:00:00 to 10:00:04:04"),
        (cmx([0, 50, 100], 25), "01:00:00:00", "counts 25 frames a second"),
        (cmx([0, 28, 100], 30), None, "no timecode 01:00:00:28 in 24 frames a second"),
        (cmx([0, 60]) + cmx([50, 100]), None, "starts before the one before it has ended"),
        (cmx([0, 50, 100])[:-9], None, "line 3 is not an event"),
        ("Reel 2 is in the other can.", None, "no picture events"),
        ('{"OTIO_SCHEMA": "Timeline.1", "tracks": ', None, "JSON parse error"),
        ('{"a": 1}', None, "does not hold one timeline"),
    ],
)
def test_a_list_that_does_not_fit_is_refused_with_the_cause(tmp_path, text, timecode, cause):
    with pytest.raises(OldfilmError, match=rf"a\.edl .*{re.escape(cause)}"):
        cuts(tmp_path, text, info(24, timecode), 100)


def test_timecodes_count_drop_frames_and_gaps():
    assert frames_since_midnight("01;00;00;00", NTSC) == 107892
    scan = info(NTSC, "00:00:59;28", gaps=[Gap(first=4, last=6, at=4)])
    recipe = Recipe(add_cuts=["00:01:00;02", 9], shots=[{"start": "0:01:00:07", "stop": 8}])
    assert recipe.counted(scan) == Recipe(add_cuts=[2, 9], shots=[{"start": 4, "stop": 8}])
    region = {"start": "00:01:00;02", "stop": "00:01:00;03", "box": [0, 0, 2, 2], "action": "keep"}
    placed = Recipe(neutral_points="00:01:00;02, 5, 6", regions=[region]).counted(scan)
    assert placed == Recipe(neutral_points="2 5 6", regions=[region | {"start": 2, "stop": 3}])
    for typed, cause in ("00:01:00;00", "drop-frame"), ("00:00:30:00", "starts later"):
        with pytest.raises(OldfilmError, match=cause):
            Recipe(add_cuts=typed).counted(scan)


def starts(package):
    return [shot.start for shot in provenance(package).shots]


def test_a_run_and_a_rerun_take_timecodes(tmp_path):
    scan, ranges = two_small_shots(tmp_path / "a.mkv"), [{"start": "01:00:00:06", "stop": 8}]
    package, _ = drive(order(scan, tmp_path, mode="off", timecode="1:00:00:00", shots=ranges))
    assert (starts(package), provenance(package).info.timecode) == ([0, 4, 6], "01:00:00:00")
    request = Rerun("a", tmp_path / "work", recipe=Recipe(add_cuts="01:00:00:02")).request()
    assert request.recipe.add_cuts == (2,)


def test_a_list_beside_a_new_reel_is_used_and_a_late_one_waits_for_a_rerun(tmp_path):
    (inbox := tmp_path / "in").mkdir()
    two_small_shots(inbox / "new.mkv"), two_small_shots(inbox / "old.mkv", seed=3)
    (inbox / "NEW.EDL").write_text(cmx([0, 2, 8], 18))
    night = Inbox(inbox, tmp_path / "archive", tmp_path / "work", 0, Recipe(mode="off"))
    found = night.survey()
    assert [starts(drive(each)[0]) for each in found.orders] == [[0, 2], [0, 4]]
    assert not found.strays

    (inbox / "old.edl").write_text(cmx([0, 3, 8], 18))
    found = night.survey()
    assert not found.orders and "rerun old" in found.reasons[str(inbox / "old.edl")]
    assert drive(order(inbox / "old.mkv", tmp_path))[0].name == "v1"
    package, _ = drive(Rerun("old", tmp_path / "work").request())
    assert (package.name, starts(package)) == ("v2", [0, 3])
    assert not night.survey().strays


def test_a_reel_is_refused_for_its_list_until_that_is_taken_away(tmp_path):
    request = order(two_small_shots(tmp_path / "a.mkv"), tmp_path, mode="off")
    (tmp_path / "a.edl").write_text(cmx([0, 2, 12], 18))
    with pytest.raises(OldfilmError, match="does not fit"):
        drive(request)
    assert [reel.state for reel in status(work=tmp_path / "work")] == ["refused"]
    (tmp_path / "a.edl").unlink()
    assert starts(drive(request)[0]) == [0, 4]
