"""A package's shots as CMX 3600 and OpenTimelineIO, with markers on the frames to check."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import quote

from oldfilm.reel.plan import ReelPlan
from oldfilm.reel.queue import ToCheck, frames_to_check
from oldfilm.schemas.manifest import Shot
from oldfilm.schemas.timecode import ZERO, frames_since_midnight, timecode_after
from oldfilm.store.payload import PRORES, has_edit_lists

_COLOURS = {"failed": "RED", "largest": "YELLOW", "uncertain": "CYAN", "left": "MAGENTA"}

type Marked = dict[Shot, list[ToCheck]]


def write_edit_lists(plan: ReelPlan, folder: Path) -> None:
    """Both count the master's frames from its timecode, and so do not count a scan's gaps."""
    if not has_edit_lists(plan.delivered):
        return
    marked = defaultdict(list)
    for mark in sorted(frames_to_check(plan), key=lambda mark: mark.frame):
        marked[plan.timeline.shot_at(mark.frame)].append(mark)
    lines = "".join(f"{' '.join(line.splitlines())}\r\n" for line in _cmx(plan, marked))
    (folder / f"{plan.reel.name}.edl").write_bytes(lines.encode())
    (folder / f"{plan.reel.name}.otio").write_bytes(_otio(plan, marked).encode())


def _timecode(plan: ReelPlan, frame: int) -> str:
    info = plan.delivered
    return (
        timecode_after(info.timecode, frame, info.fps)
        or timecode_after(ZERO, frame, info.fps)
        or ZERO
    )


def _title(plan: ReelPlan) -> str:
    return plan.recipe.about.title or plan.reel.name


def _clip_name(plan: ReelPlan) -> str:
    """The video that an edit suite is likeliest to open."""
    asked = (ending for name, ending in PRORES.items() if name in plan.recipe.deliverables)
    return f"{plan.reel.name}.{next(asked, 'mp4' if plan.info.picture.floating else 'mkv')}"


def _cmx(plan: ReelPlan, marked: Marked) -> Iterator[str]:
    """The library's writer states no `FCM`, takes 29.97 for drop-frame, and has no silent rates."""
    yield f"TITLE: {_title(plan)[:70]}"
    yield f"FCM: {'DROP' if ';' in _timecode(plan, 0) else 'NON-DROP'} FRAME"
    for number, shot in enumerate(plan.shots, 1):
        span = f"{_timecode(plan, shot.start)} {_timecode(plan, shot.stop)}"
        yield ""
        yield f"{number:03}  AX       V     C        {span} {span}"
        yield f"* FROM CLIP NAME: {_clip_name(plan)}"
        for mark in marked[shot]:
            yield f"* LOC: {_timecode(plan, mark.frame)} {_COLOURS[mark.kind]:7} {mark.reason}"


def _otio(plan: ReelPlan, marked: Marked) -> str:
    from opentimelineio import opentime, schema  # Only here, so that a run starts sooner.

    rate = plan.delivered.fps
    assert rate
    first = frames_since_midnight(_timecode(plan, 0), rate)

    def span(start: int, length: int) -> opentime.TimeRange:
        return opentime.TimeRange(
            *(opentime.RationalTime(n, float(rate)) for n in (first + start, length))
        )

    track = schema.Track("V1")
    for number, shot in enumerate(plan.shots):
        video = schema.ExternalReference(quote(_clip_name(plan)), span(0, plan.length))
        clip = schema.Clip(f"shot {number}", video, span(shot.start, len(shot.frames)))
        for mark in marked[shot]:
            clip.markers.append(
                schema.Marker(mark.reason, span(mark.frame, 1), _COLOURS[mark.kind])
            )
        track.append(clip)
    timeline = schema.Timeline(_title(plan), [track], span(0, 0).start_time)
    timeline.metadata["oldfilm"] = plan.recipe.about.stated
    return timeline.to_json_string()
