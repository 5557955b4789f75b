"""The review page's sentences about a reel, its shots and what to do next."""

from collections.abc import Iterable

from oldfilm.imaging.display import is_display_ready
from oldfilm.reel.actions import RESULT_DIGITS
from oldfilm.reel.plan import ReelPlan
from oldfilm.reel.timeline import Timeline
from oldfilm.schemas.manifest import SCAN, Approval, Finding, Verdict, now
from oldfilm.schemas.provenance import Provenance
from oldfilm.schemas.scan import ScanInfo
from oldfilm.stages import QUALITY_CHECKS
from oldfilm.stages.checks import UNCLEAR_PICTURE

_MOST_NAMED, _LONGEST = 20, 600


def brief(text: str) -> str:
    return text if len(text) <= _LONGEST else f"{text[:_LONGEST]}…"


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def _listed(names: Iterable[str]) -> str:
    every = list(names)
    more = f", and {len(every) - _MOST_NAMED:,} more" if len(every) > _MOST_NAMED else ""
    return ", ".join(every[:_MOST_NAMED]) + more


def _running_time(info: ScanInfo, frames: int) -> str:
    """Empty for a reel with no frame rate."""
    if not info.fps:
        return ""
    minutes, tenths = divmod(round(10 * frames / info.fps), 600)
    return f"{minutes // 60}:{minutes % 60:02}:{tenths / 10:04.1f}"


def when(timeline: Timeline, frame: int) -> str:
    """A frame's timecode if the scan has one, or else its running time."""
    coded = timeline.info.timecode and timeline.timecode(frame)
    return coded or _running_time(timeline.info, frame)


def standing(held_at: str | None, waiting: str | None, record: Provenance | None) -> str:
    state = "held" if held_at else "waiting for review" if waiting else "checked"
    state = f"version {record.version}, archived" if record else state
    result = record.result if record else waiting
    dated = f"{state} on {record.created if record else now():%Y-%m-%d at %H:%M} UTC"
    return f"{dated}, result {result[:RESULT_DIGITS]}" if result else dated


def facts(plan: ReelPlan, *, divided: bool) -> list[tuple[str, str]]:
    """`divided` says that the reel came as far as having its shots found."""
    manifest, info, treated = plan.manifest, plan.timeline.info, plan.rectangle
    frames, shots = plan.length, len(plan.shots)
    picture, cubes = info.picture, info.cubes
    length = _count(frames, "frame") + f" in {_count(shots, 'shot')}" * divided
    if info.fps:
        length += f", {_running_time(info, frames)} at {float(info.fps):.5g} frames a second"
    model = picture.model if picture.model == "grey" else picture.model.upper()
    coding = f"{picture.bit_depth}-bit {'float ' * picture.floating}{model}"
    if cubes:
        length, bands = _count(frames, "cube"), cubes.wavelengths
        coding = f"{len(bands)} bands from {min(bands):g} to {max(bands):g} nm, shown in sRGB"
        coding += f" under the {manifest.recipe.cubes.lamp} lamp"
    elif not is_display_ready(picture):
        kept = "linear" if picture.floating else "HDR" if picture.is_hdr else "log"
        coding += f". Shown here through a viewing curve; the result stays {kept}"
    gaps = (
        f"{g.first}{f'-{g.last}' * (g.last > g.first)} (before frame {g.at})" for g in info.gaps
    )
    overscan = "{2} x {3} pixels at left {0}, top {1} were treated, and the rest left as scanned"
    overscan += ". That area follows the film as it moves in the gate" * bool(plan.area.shifts)
    sound = _listed(f"{t.name} ({t.codec}, {t.seconds:.1f} s)" for t in info.sound)
    about = plan.recipe.about.stated.items()
    rows = {name.replace("_", " ").capitalize(): brief(text) for name, text in about} | {
        "Scan": manifest.scan.name,
        "Length": length,
        "Picture": f"{picture.width} x {picture.height}, {coding}",
        "Picture area": None if treated.fills(picture) else overscan.format(*treated),
        "Gaps": info.gaps and f"Missing from the scan's numbering: {_listed(gaps)}",
        "First timecode": info.timecode,
        "First keycode": info.keycode,
        "Sound": None if cubes else sound or "none",
        "Not as it came": " ".join(plan.delivered.notes),
    }
    return [(name, str(text)) for name, text in rows.items() if text]


def decisions(verdicts: Iterable[Verdict], approval: Approval | None) -> list[str]:
    waived = [
        f"{w.by} waived {w.check} on {w.made:%Y-%m-%d} ({w.finding}). Reason: {w.reason}"
        for verdict in verdicts
        for w in verdict.waivers
    ]
    if waived[_MOST_NAMED:]:
        waived[_MOST_NAMED:] = [f"provenance.json has {len(waived) - _MOST_NAMED:,} more waivers."]
    if approval:
        waived.append(f"{approval.by} approved it on {approval.made:%Y-%m-%d}. {approval.note}")
    return [brief(line.strip()) for line in waived]


def advice(layer: str, findings: Iterable[Finding]) -> list[str]:
    """What to do about a reel that is held at `layer`, once for each kind of finding."""

    def remedy(check: str) -> str:
        if check == UNCLEAR_PICTURE.name:
            return "Find the picture in the frames below, and give its place in the scan's pixels."
        if check not in QUALITY_CHECKS:
            if layer == SCAN:
                return "Check the scan's files and the work store's disk, then run the reel again."
            return "Put right any cause that is named above, then redo what failed."
        return (
            f"Look at {'the scan' if layer == SCAN else 'the failed shots'} below. If all is as it "
            f"should be, waive the check or relax limits.{check} in the recipe; if not, "
            f"{QUALITY_CHECKS[check].remedy}."
        )

    remedies = dict.fromkeys(remedy(finding.check) for finding in findings)
    return list(remedies) or [f"The {layer} layer has not been checked: run the reel again."]
