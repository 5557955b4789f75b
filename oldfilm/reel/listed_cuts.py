"""Laying an edit list over a reel."""

from collections.abc import Iterator
from fractions import Fraction
from itertools import pairwise
from pathlib import Path

from oldfilm.errors import OldfilmError, ScanError
from oldfilm.media.edl import EditList, read_edit_list
from oldfilm.schemas.scan import ScanInfo
from oldfilm.schemas.timecode import ZERO, frames_a_day, frames_since_midnight, timecode_after

_USUAL_RATES = 24, 25, 30


def listed_cuts(edl: Path, info: ScanInfo, length: int) -> list[int]:
    """The frames at which a list's events start and end. Raises ScanError unless they fit.

    A reel with a timecode is matched by it, on the record side or else on the source side, and the
    list may leave out its leaders. A reel with none must be as long as the list.
    """
    if info.cubes or not info.fps or info.fps > 99:
        raise OldfilmError(f"{edl} needs film of up to 99 frames a second: leave out `edl`.")
    listed = read_edit_list(edl, info.fps)
    placings = list(_placings(listed, info, info.fps))
    for edges in placings:
        if (edges[0], edges[-1]) == (0, length):
            return edges
    rate = None if _span(listed) == length else _rate_that_fits(edl, info.fps, length)
    for edges in placings if info.has_timecode and not rate else ():
        if edges[0] >= 0 and edges[-1] <= length:
            return edges
    raise ScanError(f"{edl} does not fit the reel, as {_misfit(listed, info, length, rate)}.")


def _placings(listed: EditList, info: ScanInfo, rate: Fraction) -> Iterator[list[int]]:
    """The list's edges as frames of the reel, by each reading that could be meant."""
    record, source = zip(*listed.clips, strict=True)
    in_order = source[0].start >= 0 and all(a.stop <= b.start for a, b in pairwise(source))
    for spans in [record, source] if in_order else [record]:
        counts = sorted({edge for span in spans for edge in (span.start, span.stop)})
        first = counts[0]
        if info.has_timecode:
            drop = ";" in (info.timecode or "") if listed.drop is None else listed.drop
            try:
                first = frames_since_midnight(info.timecode or ZERO, rate, drop)
            except ValueError:
                continue
            day = frames_a_day(rate, drop)
            first -= day * round((first - counts[0]) / day)
        yield [count - first for count in counts]
        if info.gaps:  # A list of the scan counts its missing frames, and one of a master does not.
            yield sorted({info.frame_after(count - first) for count in counts})
        if not info.has_timecode:
            return


def _span(listed: EditList) -> int:
    return listed.clips[-1].record.stop - listed.clips[0].record.start


def _rate_that_fits(edl: Path, own: Fraction, length: int) -> int | None:
    """Another rate at which a list is just as long as the reel."""
    for rate in (rate for rate in _USUAL_RATES if rate != round(own)):
        try:
            if _span(read_edit_list(edl, Fraction(rate))) == length:
                return rate
        except OldfilmError:
            continue
    return None


def _misfit(listed: EditList, info: ScanInfo, length: int, rate: int | None) -> str:
    assert info.fps
    if rate:
        return (
            f"it counts {rate} frames a second, and the reel has {float(info.fps):.5g}: "
            "export it at the reel's rate"
        )
    if not info.has_timecode:
        return (
            f"it is {_span(listed)} frames long, and the reel has {length}: export the whole "
            "reel's list, or give the `timecode` of the reel's first frame"
        )
    zero = "00:00:00;00" if listed.drop else ZERO
    ends = listed.clips[0].record.start, listed.clips[-1].record.stop
    own = (timecode_after(info.timecode, frames, info.fps) for frames in (0, length))
    return (
        f"it runs from {' to '.join(str(timecode_after(zero, n, info.fps)) for n in ends)}, and "
        f"the reel's {length} frames from {' to '.join(map(str, own))}: give this reel's own list"
    )
