"""Publish a validated reel as the next version in its archive."""

import platform
from importlib.metadata import version
from typing import NoReturn

from oldfilm.errors import OldfilmError, ReelHeld, ReelWaiting
from oldfilm.pipeline.intake.register import name_clash
from oldfilm.pipeline.pending import jobs
from oldfilm.pipeline.publish.cubes import delivered_hashes
from oldfilm.pipeline.publish.package import write_payload
from oldfilm.pipeline.publish.pieces import Pieces, discard_pieces
from oldfilm.pipeline.publish.premis import premis
from oldfilm.progress import log
from oldfilm.reel.actions import next_steps
from oldfilm.reel.packaged import recorded_settings
from oldfilm.reel.plan import ReelPlan
from oldfilm.reel.state import record_state
from oldfilm.report.build import write_report
from oldfilm.schemas.location import Location
from oldfilm.schemas.manifest import Delivery, Inputs, Source, Verdict, digest, now
from oldfilm.schemas.provenance import Event, Provenance
from oldfilm.store.bag import fixity_of, is_complete, make_bag, verify
from oldfilm.store.files import discard, written_locally
from oldfilm.store.reel import Reel
from oldfilm.store.versions import PROVENANCE, ArchiveVersions, provenance

_SOFTWARE = ("oldfilm", "torch", "av", "numpy", "opencv-python-headless", "great-expectations")


def _versions(plan: ReelPlan) -> ArchiveVersions:
    return ArchiveVersions(plan.manifest.destination / plan.reel.name)


def same_package(plan: ReelPlan, record: Provenance) -> Location | None:
    """The latest package if it holds this very result. Raises unless another may be published."""
    reel, manifest, versions = plan.reel, plan.manifest, _versions(plan)
    # Another work folder may have archived another film under this name since it was registered.
    if (last := versions.last_record()) and not manifest.may_follow(record.source, last.source):
        raise name_clash(manifest.scan, reel)
    inputs = {name: getattr(manifest, name) for name in Inputs.model_fields}
    reel.put(Delivery(**inputs, result=record.result))
    discard(reel.report)
    latest = versions.latest()
    last = provenance(latest) if latest else None
    is_same = last and (last.result, last.shots) == (record.result, record.shots)
    if latest and is_same and is_complete(latest):
        log.info("%s: the result is the same as %s", reel.name, latest.name)
        return latest
    if manifest.review and not record.approval:
        _await_approval(plan, record.result)
    return None


def archive(plan: ReelPlan, record: Provenance, pieces: Pieces) -> Location:
    """Write, check and commit the package, unless the latest one holds this very result."""
    reel, versions = plan.reel, _versions(plan)
    number = max(versions.versions(), default=0) + 1
    # Another run may have published while this one was encoding.
    if package := same_package(plan, record):
        return package
    record = record.model_copy(update={"version": number, "created": now()})
    with versions.publishing(record.version) as draft:
        write_payload(plan, pieces, draft)
        write_report(plan, draft / "report.html", record=record)
        (draft / PROVENANCE).write_text(record.model_dump_json(indent=1), encoding="utf-8")
        (draft / "premis.xml").write_bytes(premis(record, payload := fixity_of(draft)))
        make_bag(draft, reel.name, record.info.about, payload)
        if problems := verify(draft):
            raise OldfilmError(
                f"In the new package of {reel.name}, {problems[0]}, so nothing was archived: "
                f"check the disk of {versions.folder}, then run the reel again."
            )
        reel.check_lease()
    discard_pieces(reel)
    log.info("%s: archived as version %d", reel.name, record.version)
    return versions.package(record.version)


def _await_approval(plan: ReelPlan, result: str) -> NoReturn:
    reel = plan.reel
    with written_locally(reel.report) as page:
        write_report(plan, page, waiting=result)
    [approve] = next_steps(reel, (), result)
    reason = f"{reel.name} waits for review: see {reel.report}, then `{approve.command}`."
    record_state(reel, "review", reason, result=result, needs_person=True)
    raise ReelWaiting(reason)


def _passing_verdict(reel: Reel, layer: str) -> Verdict:
    verdict = reel.get(Verdict, layer)
    if verdict is None or not verdict.passed or verdict.pixels != reel.pixels(layer):
        raise ReelHeld(f"The {layer} layer of {reel.name} has not passed validation: run it again.")
    return verdict


def provenance_of(plan: ReelPlan) -> Provenance:
    """The record of a reel that has passed its checks. `archive` sets its version and date."""
    reel, manifest, source, chain = plan.reel, plan.manifest, plan.reel.need(Source), plan.layers
    verdicts = tuple(_passing_verdict(reel, layer) for layer in chain)
    if not all(job.is_done() for step in plan.steps for job in jobs(plan, step)):
        raise ReelHeld(f"{reel.name} has shots that its recipe has outdated: run it again.")
    cubes = delivered_hashes(plan) if manifest.info.cubes else None
    result = digest(
        *(source.identity, verdicts[-1].pixels, str(plan.delivered.fps), cubes),
        *manifest.recipe.deliverables,
        *filter(None, (plan.delivered.about, manifest.recipe.timecode, manifest.recipe.transfer)),
    )
    approved = manifest.approval and manifest.approval.result == result
    return Provenance(
        reel=reel.name,
        version=1,
        created=now(),
        source=source.model_copy(update={"stamp": ""}),
        info=plan.delivered,
        fps_from="recipe" if manifest.recipe.fps else "scan" if manifest.info.fps else None,
        frames=plan.length,
        shots=plan.shots,
        **recorded_settings(manifest),
        interpretation=" ".join(filter(None, (step.kind.notice for step in plan.steps))) or None,
        picture=plan.rectangle,
        result=result,
        events=tuple(
            Event(
                layer=layer, shot=r.shot, treatment=r.treatment, notes=r.notes, finished=r.finished
            )
            for layer in chain
            for r in reel.receipts(layer)
        ),
        verdicts=verdicts,
        approval=manifest.approval if approved else None,
        software={"python": platform.python_version()} | {n: version(n) for n in _SOFTWARE},
    )
