"""Publish a validated reel as the next version in its archive."""

import platform
from importlib.metadata import version
from typing import NoReturn

from oldfilm.errors import OldfilmError, ReelHeld, ReelWaiting
from oldfilm.pipeline.intake.register import asked_of, versions_of
from oldfilm.pipeline.publish.cubes import delivered_hashes
from oldfilm.pipeline.publish.package import write_payload
from oldfilm.pipeline.publish.premis import premis
from oldfilm.pipeline.shots import rectangle_of, shots_of
from oldfilm.progress import log
from oldfilm.reel.actions import command
from oldfilm.reel.plan import jobs, layers, steps
from oldfilm.report.build import write_report
from oldfilm.schemas.location import Location
from oldfilm.schemas.manifest import Delivery, Manifest, Pause, Source, Verdict, digest, now
from oldfilm.schemas.provenance import INTERPRETATION, Event, Provenance
from oldfilm.store.bag import is_complete, make_bag, verify
from oldfilm.store.files import discard, written_locally
from oldfilm.store.reel import Reel
from oldfilm.store.versions import PROVENANCE, provenance

_SOFTWARE = ("oldfilm", "torch", "av", "numpy", "opencv-python-headless", "great-expectations")


def archive(reel: Reel) -> Location:
    """Write, check and commit the package, unless the latest one holds this very result."""
    archived_versions = versions_of(reel)
    record = _provenance(reel, max(archived_versions.versions(), default=0) + 1)
    reel.put(Delivery(**dict(record)))
    reel.drop(Pause)
    discard(reel.report)
    latest = archived_versions.latest()
    last = provenance(latest) if latest else None
    if latest and last and last.result == record.result and is_complete(latest):
        log.info("%s: the result is the same as %s", reel.name, latest.name)
        return latest
    if reel.need(Manifest).review and not record.approval:
        _await_approval(reel, record)
    with archived_versions.publishing(record.version) as draft:
        write_payload(reel, draft)
        write_report(reel, draft / "report.html", approval=record.approval)
        (draft / PROVENANCE).write_text(record.model_dump_json(indent=1), encoding="utf-8")
        (draft / "premis.xml").write_bytes(premis(record))
        make_bag(draft, reel.name)
        if problems := verify(draft):
            raise OldfilmError(
                f"In the new package of {reel.name}, {problems[0]}, so nothing was archived: "
                f"check the disk of {archived_versions.folder}, then run the reel again."
            )
        reel.check_lease()
    log.info("%s: archived as version %d", reel.name, record.version)
    return archived_versions.package(record.version)


def _await_approval(reel: Reel, record: Provenance) -> NoReturn:
    with written_locally(reel.report) as page:
        write_report(reel, page, waiting=True)
    reason = f"{reel.name} waits for review: see {reel.report}, then `{command(reel, 'approve')}`."
    reel.put(Pause(state="waiting", reason=reason, asked=asked_of(reel), result=record.result))
    raise ReelWaiting(reason)


def _passing_verdict(reel: Reel, layer: str) -> Verdict:
    verdict = reel.get(Verdict, layer)
    if verdict is None or not verdict.passed or verdict.pixels != reel.pixels(layer):
        raise ReelHeld(f"The {layer} layer of {reel.name} has not passed validation: run it again.")
    return verdict


def _provenance(reel: Reel, number: int) -> Provenance:
    manifest, source, chain = reel.need(Manifest), reel.need(Source), layers(reel)
    verdicts = tuple(_passing_verdict(reel, layer) for layer in chain)
    if not all(job.is_done() for step in steps(reel) for job in jobs(reel, step)):
        raise ReelHeld(f"{reel.name} has shots that its recipe has outdated: run it again.")
    cubes = delivered_hashes(reel) if manifest.info.cubes else None
    result = digest(
        *(source.identity, verdicts[-1].pixels, str(manifest.delivered.fps), cubes),
        *manifest.recipe.deliverables,
    )
    approved = manifest.approval and manifest.approval.result == result
    return Provenance(
        reel=reel.name,
        version=number,
        created=now(),
        source=source.model_copy(update={"stamp": ""}),
        info=manifest.delivered,
        fps_from="recipe" if manifest.recipe.fps else "scan" if manifest.info.fps else None,
        frames=reel.length,
        shots=tuple(shots_of(reel)),
        recipe=manifest.recipe,
        codebooks=manifest.codebooks,
        calibration=manifest.calibration,
        files=manifest.files,
        interpretation=INTERPRETATION if manifest.recipe.all_keys else None,
        picture=rectangle_of(reel),
        result=result,
        events=tuple(
            Event(layer=layer, shot=r.shot, treatment=r.treatment, finished=r.finished)
            for layer in chain
            for r in reel.receipts(layer)
        ),
        verdicts=verdicts,
        approval=manifest.approval if approved else None,
        beside=manifest.beside,
        software={"python": platform.python_version()} | {n: version(n) for n in _SOFTWARE},
    )
