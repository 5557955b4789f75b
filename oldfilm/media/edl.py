"""Edit lists: CMX 3600 and OpenTimelineIO."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

from oldfilm.errors import OldfilmError
from oldfilm.media.header import file_size, readable
from oldfilm.schemas.timecode import PATTERN, frames_a_day, frames_since_midnight

ENDINGS = ".edl", ".otio"
_LARGEST = 16 << 20

_TIME = PATTERN.replace("(", "(?:")
_EVENT = re.compile(
    rf"([0-9]+)\s+.*?\s(\S+)\s+(C|D|W[0-9]+|K\s*[BO]?)(?:\s+\(F\))?(?:\s+[0-9]+)?"
    rf"\s+({_TIME})\s+({_TIME})\s+({_TIME})\s+({_TIME})",
    re.IGNORECASE,
)


class Clip(NamedTuple):
    """In frames since midnight."""

    record: range
    source: range


@dataclass(frozen=True)
class EditList:
    clips: list[Clip]
    """Those of the picture, in order."""
    drop: bool | None
    """Whether it counts in drop frames. OpenTimelineIO does not say."""


def read_edit_list(path: Path, rate: Fraction) -> EditList:
    """Read either format, as its content says. A CMX list states no rate, so it is given one."""
    import opentimelineio as otio  # Only here, so that other commands start sooner.

    if file_size(path) > _LARGEST:
        raise OldfilmError(f"{path} is over the limit of 16 MiB for an edit list: check the file.")
    with readable(path):
        content = path.read_bytes()
    wide = content.startswith((b"\xff\xfe", b"\xfe\xff"))
    # Only titles and comments can be in another encoding, and they are not used.
    text = content.decode("utf-16" if wide else "utf-8-sig", "replace").strip()
    try:
        if text.startswith("{"):
            timeline, drop = otio.adapters.read_from_string(text, "otio_json"), None
            clips = list(_clips(_sole_timeline(timeline), rate))
        else:
            clips, drop = _cmx_clips(text, rate)
        if not clips:
            raise ValueError("it has no picture events")
    except (ValueError, KeyError, TypeError, OverflowError, otio.exceptions.OTIOError) as error:
        raise OldfilmError(
            f"{path} is not a usable edit list, as {' '.join(str(error).split())[:300]}: "
            f"export it again as CMX 3600 or OpenTimelineIO, at {float(rate):.5g} frames a second."
        ) from error
    return EditList(sorted(clips, key=lambda clip: clip.record.start), drop)


def _sole_timeline(read: Any) -> Any:
    import opentimelineio as otio

    found = [*read] if isinstance(read, otio.schema.SerializableCollection) else [read]
    if len(found) != 1 or not isinstance(found[0], otio.schema.Timeline):
        raise ValueError("it does not hold one timeline")
    return found[0]


def _clips(timeline: Any, rate: Fraction) -> Iterator[Clip]:
    """The clips of a timeline's lowest picture track. Those above it hold titles and effects."""
    import opentimelineio as otio

    def frames(time: Any) -> int:
        return round(time.to_seconds() * own_rate)

    tracks = (track for track in timeline.video_tracks() if track.enabled and track.find_clips())
    if (track := next(tracks, None)) is None:
        return
    start = timeline.global_start_time
    own_rate = (track.duration() if start is None else start).rate
    if round(own_rate) != round(rate):
        raise ValueError(f"it is at {own_rate:.5g} frames a second")
    position = 0 if start is None else frames(start)
    for item in track:
        if isinstance(item, otio.schema.Transition):  # It overlaps its clips, and takes no time.
            continue
        used = item.trimmed_range()
        first, length = frames(used.start_time), frames(used.duration)
        if length > 0 and not isinstance(item, otio.schema.Gap):
            yield Clip(range(position, position + length), range(first, first + length))
        position += length


def _cmx_clips(text: str, rate: Fraction) -> tuple[list[Clip], bool]:
    """A list's picture events, and whether its record side is drop-frame.

    The library's adapter ignores `FCM`, takes no silent-film rate, and stops at an opening fade, a
    key, or a reel name with a space. So it is given the events as plain cuts, counted in frames.
    """
    import opentimelineio as otio

    mode = re.search(r"^\s*FCM:?\s*(\w+)", text, re.MULTILINE | re.IGNORECASE)
    drop, events = bool(mode and mode[1].upper() == "DROP"), []
    for number, line in enumerate(map(str.strip, text.splitlines()), 1):
        if not re.match(r"[0-9]+\s", line):
            continue
        if len(line) > 500 or not (event := _EVENT.fullmatch(" ".join(line.split()))):
            raise ValueError(f"line {number} is not an event")
        if re.search("V|^B$", event[2].upper()) and event[3].upper() not in ("K", "KO", "K O"):
            events.append(event)
    drop = drop or any(";" in event[6] for event in events)
    spans, day = list[tuple[int, int, int, str]](), frames_a_day(rate, drop)
    for event in events:
        start, stop = (frames_since_midnight(time, rate, drop) for time in event.group(6, 7))
        # A list that runs through midnight starts again from zero.
        start += day * bool(spans and spans[0][0] - start > day / 2)
        if (length := (stop - start) % day) > day / 2:
            raise ValueError(f"event {event[1]} ends before it starts")
        try:
            source = frames_since_midnight(event[4], rate, drop)
            source += day * bool(spans and spans[0][2] - source > day / 2)
        except ValueError:  # A source may have a rate of its own.
            source = -day
        spans += [(start, length, source, event[1])] * bool(length)
    spans.sort()
    for (start, length, _, _), (following, _, _, name) in pairwise(spans):
        if following < start + length:
            raise ValueError(f"event {name} starts before the one before it has ended")
    if not spans:
        return [], drop
    origin = spans[0][0]
    plain = "\n".join(
        f"{n} AX V C 0 {length} {start - origin} {start - origin + length}"
        for n, (start, length, _, _) in enumerate(spans, 1)
    )
    timeline = otio.adapters.read_from_string(plain, "cmx_3600", rate=60)
    clips = []
    for clip, (_, length, source, _) in zip(_clips(timeline, Fraction(60)), spans, strict=True):
        record = range(origin + clip.record.start, origin + clip.record.stop)
        clips.append(Clip(record, range(source, source + length)))
    return clips, drop
