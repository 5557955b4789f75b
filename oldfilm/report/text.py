"""The review page's sentences about a reel, its shots and what to do next."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from oldfilm.imaging.display import is_display_ready
from oldfilm.imaging.overscan import Rectangle
from oldfilm.media.timecode import timecode_after
from oldfilm.schemas.manifest import SCAN, Approval, Finding, Manifest, Verdict
from oldfilm.schemas.recipe import Limits
from oldfilm.schemas.scan import ScanInfo
from oldfilm.stages import STAGES, configure
from oldfilm.stages.colourise import Colourise
from oldfilm.stages.restore import Restore
from oldfilm.stages.unfade import Unfade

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


def when(info: ScanInfo, frame: int) -> str:
    """The scan's timecode at a frame, which runs on through gaps, or else the running time."""
    lacking = sum(gap.last - gap.first + 1 for gap in info.gaps if gap.at <= frame)
    return timecode_after(info.timecode, frame + lacking, info.fps) or _running_time(info, frame)


def facts(manifest: Manifest, frames: int, shots: int, treated: Rectangle) -> list[tuple[str, str]]:
    info = manifest.info.at_rate(manifest.recipe.fps)
    picture, cubes = info.picture, info.cubes
    length = f"{_count(frames, 'frame')} in {_count(shots, 'shot')}"
    if info.fps:
        length += f", {_running_time(info, frames)} at {float(info.fps):.5g} frames a second"
    model = picture.model if picture.model == "grey" else picture.model.upper()
    coding = f"{picture.bit_depth}-bit {'float ' * picture.floating}{model}"
    if cubes:
        length, bands = _count(frames, "cube"), cubes.wavelengths
        coding = f"{len(bands)} bands from {min(bands):g} to {max(bands):g} nm, shown in sRGB"
        coding += f" under the {manifest.recipe.cubes.lamp} lamp"
    elif not is_display_ready(picture):
        kept = "linear" if picture.floating else "log"
        coding += f". Shown here through a viewing curve; the result stays {kept}"
    gaps = (
        f"{g.first}{f'-{g.last}' * (g.last > g.first)} (before frame {g.at})" for g in info.gaps
    )
    overscan = "{2} x {3} pixels at left {0}, top {1} were treated, and the rest left as scanned"
    sound = _listed(f"{t.name} ({t.codec}, {t.seconds:.1f} s)" for t in info.sound)
    rows = {
        "Scan": manifest.scan.name,
        "Length": length,
        "Picture": f"{picture.width} x {picture.height}, {coding}",
        "Overscan": None if treated.fills(picture) else overscan.format(*treated),
        "Gaps": info.gaps and f"Missing from the scan's numbering: {_listed(gaps)}",
        "First timecode": info.timecode,
        "First keycode": info.keycode,
        "Sound": None if cubes else sound or "none",
    }
    return [(name, str(text)) for name, text in rows.items() if text]


def treatment(settings: dict[str, Any], layers: list[str], unfitted: bool) -> str:
    """What the `layers` that were made did to a shot with these settings."""
    done = []
    if Restore.layer in layers and settings["mode"] != "off":
        done.append({"repair": "repaired", "enhance": "repaired and enhanced"}[settings["mode"]])
    if Unfade.layer in layers and isinstance(settings["codebook"], Path):
        done.append(f"unfaded with {settings['codebook'].name}")
    if Colourise.layer in layers:
        if not settings["key_frames"]:
            done.append("not colourised, as its recipe has no keys")
        else:
            done.append("not colourised, as no key fitted" if unfitted else "colourised")
    others = (kind for kind in STAGES if kind not in (Restore, Unfade, Colourise))
    done += [kind.layer for kind in others if kind.layer in layers and configure(kind, settings)]
    return ", ".join(done) or "as scanned"


def decisions(verdicts: Iterable[Verdict], approval: Approval | None) -> list[str]:
    waived = [
        f"{w.by} waived {w.check} on {w.made:%Y-%m-%d}, for {w.finding}. Reason: {w.reason}"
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
        if check not in Limits.model_fields:
            if layer == SCAN:
                return "Check the scan's files and the work store's disk, then run the reel again."
            return "Put right any cause that is named above, then redo what failed."
        cure = {
            "misfit": "give them a codebook that fits, or “codebook: off”",
            "least_contrast": "scan the reel again",
            "sound_overrun": "check the frame rate, and that the scan was copied whole",
        }.get(check, "leave them unrepaired")
        return (
            f"Look at {'the scan' if layer == SCAN else 'the failed shots'} below. If all is as it "
            f"should be, waive the check or relax limits.{check} in the recipe; if not, {cure}."
        )

    remedies = dict.fromkeys(remedy(finding.check) for finding in findings)
    return list(remedies) or [f"The {layer} layer has not been checked: run the reel again."]
