"""A restorer's waivers of quality checks. Each is tied to the pixels that failed."""

from collections.abc import Collection, Sequence
from functools import cache

from oldfilm.errors import OldfilmError
from oldfilm.pipeline.shots import shots_of
from oldfilm.reel.plan import layers
from oldfilm.schemas.manifest import Finding, Manifest, Shot, Source, Verdict, Waiver, digest
from oldfilm.schemas.recipe import Limits
from oldfilm.store.reel import Reel


def _subjects(reel: Reel, layer: str, findings: Sequence[Finding]) -> list[tuple[Shot | None, str]]:
    """For each finding, its shot and a hash of what the check looked at."""
    shots, hashes = shots_of(reel), reel.hashes(layer)

    @cache
    def pixels(shot: Shot | None) -> str:
        if shot:
            return digest([hashes.get(frame) for frame in shot.frames])
        rate = str(reel.need(Manifest).delivered.fps)
        return digest(list(hashes.values()), reel.need(Source).identity, rate)

    found = (
        next((s for s in shots if f.frames and f.frames[0] in s.frames), None) for f in findings
    )
    return [(shot, pixels(shot)) for shot in found]


def sift(reel: Reel, layer: str, findings: list[Finding]) -> tuple[list[Finding], list[Waiver]]:
    """The findings that stand, and the waivers that cover the others."""
    given = {
        (w.check, w.shot, w.pixels): w for w in reel.need(Manifest).waivers if w.layer == layer
    }
    if not given or not findings:
        return findings, []
    covering = [
        given.get((finding.check, *subject)) if finding.waivable else None
        for finding, subject in zip(findings, _subjects(reel, layer, findings), strict=True)
    ]
    standing = [finding for finding, waiver in zip(findings, covering, strict=True) if not waiver]
    return standing, list(filter(None, covering))


def waive(
    reel: Reel, check: str, shots: Collection[Shot] | None, reason: str, by: str
) -> list[Waiver]:
    """Waivers for what now fails a check, in some shots or in any."""
    if check not in Limits.model_fields:
        raise OldfilmError(
            f"'{check}' is not a quality check, and no other can be waived: "
            f"give one of {', '.join(Limits.model_fields)}."
        )
    if not reason.strip():
        raise OldfilmError(f"A waiver of {check} needs a reason: give one with --reason.")
    waivers = []
    for verdict in filter(None, (reel.get(Verdict, layer) for layer in layers(reel))):
        findings = [f for f in verdict.findings if f.check == check and f.waivable]
        waivers += [
            Waiver(
                layer=verdict.layer,
                check=check,
                shot=shot,
                pixels=pixels,
                finding=str(finding),
                reason=reason.strip(),
                by=by,
            )
            for finding, (shot, pixels) in zip(
                findings, _subjects(reel, verdict.layer, findings), strict=True
            )
            if shots is None or shot is None or shot in shots
        ]
    if not waivers:
        raise OldfilmError(
            f"{reel.name} does not fail {check}{' in those shots' * bool(shots)}, so there is "
            "nothing to waive: `oldfilm status` shows what fails."
        )
    return waivers
