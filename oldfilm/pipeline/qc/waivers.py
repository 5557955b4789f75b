"""A restorer's waivers of quality checks. Each is tied to the pixels that failed."""

from collections import defaultdict
from collections.abc import Callable, Collection
from functools import cache

from oldfilm.errors import OldfilmError
from oldfilm.reel.plan import ReelPlan
from oldfilm.schemas.manifest import Finding, Shot, Source, Verdict, Waiver, digest
from oldfilm.stages import QUALITY_CHECKS


def _hasher(plan: ReelPlan, layer: str) -> Callable[[Shot | None], str]:
    """A function that hashes all that a check looks at, in some frames or in the whole reel."""
    hashes = plan.reel.hashes(layer)

    @cache
    def pixels(shot: Shot | None) -> str:
        if shot:
            return digest([hashes.get(frame) for frame in shot.frames])
        scan, rate = plan.reel.need(Source).identity, str(plan.delivered.fps)
        return digest(list(hashes.values()), scan, rate)

    return pixels


def apply_waivers(
    plan: ReelPlan, layer: str, findings: list[Finding]
) -> tuple[list[Finding], list[Waiver]]:
    """The findings that stand, and the waivers that cover the others, wherever the cuts now are."""
    given = [waiver for waiver in plan.manifest.waivers if waiver.layer == layer]
    if not given or not findings:
        return findings, []
    pixels, valid = _hasher(plan, layer), defaultdict[str, dict[int | None, Waiver]](dict)
    for waiver in (waiver for waiver in given if waiver.pixels == pixels(waiver.shot)):
        valid[waiver.check] |= dict.fromkeys(waiver.shot.frames if waiver.shot else [None], waiver)
    standing, used = [], dict[Waiver, None]()
    for finding in findings:
        covering = [valid[finding.check].get(frame) for frame in finding.frames or [None]]
        if finding.waivable and all(covering):
            used |= dict.fromkeys(filter(None, covering))
        else:
            standing.append(finding)
    return standing, list(used)


def waive(
    plan: ReelPlan, check: str, shots: Collection[Shot] | None, reason: str, by: str
) -> list[Waiver]:
    """Waivers for what now fails a check, in some shots or in any."""
    if check not in QUALITY_CHECKS:
        raise OldfilmError(
            f"'{check}' is not a quality check, and no other can be waived: "
            f"give one of {', '.join(QUALITY_CHECKS)}."
        )
    waivers, chosen = [], set(shots or plan.shots)
    for verdict in filter(None, (plan.reel.get(Verdict, layer) for layer in plan.layers)):
        pixels = _hasher(plan, verdict.layer)
        for finding in (f for f in verdict.findings if f.check == check and f.waivable):
            shot = plan.timeline.shot_at(finding.frames[0]) if finding.frames else None
            if shot is None or shot in chosen:
                subject = {"layer": verdict.layer, "shot": shot, "pixels": pixels(shot)}
                decision = {"check": check, "finding": str(finding), "reason": reason, "by": by}
                waivers.append(Waiver.model_validate(subject | decision))
    if not waivers:
        raise OldfilmError(
            f"{plan.reel.name} does not fail {check}{' in those shots' * bool(shots)}, so there is "
            "nothing to waive: `oldfilm status` shows what fails."
        )
    return waivers
