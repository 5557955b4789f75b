"""The state of the reels in a work folder, shot by shot."""

from collections import defaultdict
from datetime import datetime
from typing import Any, Literal

from oldfilm.errors import OldfilmError, sentence
from oldfilm.pipeline.jobs import Job
from oldfilm.pipeline.pending import jobs
from oldfilm.reel.actions import NextStep, next_steps
from oldfilm.reel.plan import ReelPlan
from oldfilm.reel.state import already_archived, record_sighting, recorded_names, state_of
from oldfilm.reel.whereabouts import whereabouts
from oldfilm.schemas.location import Location, RecordedLocation
from oldfilm.schemas.manifest import Failure, Finding, Manifest, Record, Shot, State, Verdict
from oldfilm.store import paths
from oldfilm.store.bag import is_complete
from oldfilm.store.files import names_in
from oldfilm.store.lease import is_leased
from oldfilm.store.paths import Place
from oldfilm.store.reel import Reel
from oldfilm.store.versions import ArchiveVersions, provenance


class ShotStatus(Shot):
    shot: int
    state: Literal["done", "failed", "pending"]
    reason: str | None = None


class ReelStatus(Record):
    reel: str
    state: Literal["refused", "waiting", "running", "unfinished", "held", "archived"]
    """A reel is unfinished if its run was cut short, or its package has gone."""
    waiting_for_review: bool = False
    since: datetime | None = None
    result: str | None = None
    """The hash that names what waits for review, or is archived."""
    scan: RecordedLocation | None = None
    store: RecordedLocation | None = None
    package: RecordedLocation | None = None
    report: RecordedLocation | None = None
    findings: list[str] = []  # noqa: RUF012
    next_steps: list[NextStep] = []  # noqa: RUF012
    shots: list[ShotStatus] = []  # noqa: RUF012


def status(reel: str | None = None, work: Place | None = None) -> list[ReelStatus]:
    """One reel's state, or that of every reel that the work folder knows."""
    if reel:
        return [reel_status(find_reel(reel, work))]
    folder, found = paths.work_folder(work), []
    for known in (
        Reel(folder / name) for name in sorted({*names_in(folder), *recorded_names(folder)})
    ):
        try:
            found += [reel_status(known)] if _is_known(known) else []
        except (OldfilmError, PermissionError) as error:  # It must not hide the other reels.
            found.append(
                ReelStatus(reel=known.name, state="unfinished", findings=[sentence(error)])
            )
    return found


def _is_known(reel: Reel) -> bool:
    return reel.is_registered or state_of(reel) is not None


def find_reel(name: str, work: Place | None) -> Reel:
    """A reel in `work`. Without that, it is in the usual folder or where this user archived it."""
    folder = paths.work_folder(work)
    reel = None if "/" in name else Reel(paths.inside(folder, paths.reel_name(name)))
    if reel and _is_known(reel):
        return reel
    noted = [n for n in whereabouts(reel.name) if not work or n.work == folder] if reel else []
    if noted[1:]:
        folders = " and from ".join(str(note.work) for note in noted)
        raise OldfilmError(
            f"Reels called {name} were archived from {folders}: give one of those as --work."
        )
    if not (reel and noted):
        raise OldfilmError(
            f"There is no reel {name} in {folder}: give a name that `oldfilm status` lists, or "
            "another --work."
        )
    [note], reel = noted, Reel(noted[0].work / reel.name)
    if not _is_known(reel):  # The whole work folder has gone.
        record_sighting(reel, "archived", "", note.scan, note.destination)
    return reel


def reel_status(reel: Reel) -> ReelStatus:
    manifest, state = reel.get(Manifest), state_of(reel)
    facts: dict[str, Any] = {"reel": reel.name, "store": reel.store if reel.length else None}
    if state:
        facts |= {"scan": state.scan, "since": state.since}
    if manifest:
        facts["scan"] = manifest.scan
    refusal = [state.refusal] if state and state.refusal else []
    package = already_archived(reel, manifest) if manifest else _package_without_store(reel, state)
    if package and (record := provenance(package)):
        shots = [ShotStatus(shot=n, state="done", **dict(s)) for n, s in enumerate(record.shots)]
        facts |= {"since": record.created, "result": record.result, "findings": refusal}
        report = package / "data" / "report.html"
        return ReelStatus(state="archived", package=package, report=report, shots=shots, **facts)

    recorded = state.state if state else "running"
    # Without its folder, a reel keeps only what was found before any run.
    ended = recorded in ("refused", "waiting") or (manifest and recorded in ("held", "review"))
    shown = "running" if is_leased(reel.folder) else recorded if ended else "unfinished"
    result = state.result if state and shown == "review" else None
    findings, problems, shots = _progress(ReelPlan.of(reel, manifest)) if manifest else ([], [], [])
    if state and state.reason and shown != "running" and not (shown == "held" and problems):
        problems = [state.reason]
    return ReelStatus(
        state="waiting" if result else shown,  # type: ignore[arg-type]
        waiting_for_review=bool(result),
        result=result,
        report=reel.report if reel.report.exists() else None,
        findings=problems + refusal,
        next_steps=next_steps(reel, findings, result) if manifest else [],
        shots=shots,
        **facts,
    )


def _package_without_store(reel: Reel, state: State | None) -> Location | None:
    if state is None or state.state != "archived":
        return None
    package = ArchiveVersions(state.destination / reel.name).latest()
    return package if package and is_complete(package) else None


def _progress(plan: ReelPlan) -> tuple[list[Finding], list[str], list[ShotStatus]]:
    """What fails its checks, all that is wrong in words, and how far each shot has come."""
    verdicts = [plan.reel.get(Verdict, layer) for layer in plan.layers]
    findings = [finding for verdict in verdicts if verdict for finding in verdict.findings]
    problems, unknown = [str(finding) for finding in findings], False
    undone, reasons = defaultdict[int, list[Job]](list), {f.shot: f.reason for f in findings[::-1]}
    try:
        for job in (job for step in plan.steps for job in jobs(plan, step) if not job.is_done()):
            undone[job.number].append(job)
    except OldfilmError as error:  # Its codebook has gone.
        problems, unknown = [*problems, str(error)], True
    shots = []
    for number, shot in enumerate(plan.shots):
        failures = (plan.reel.get(Failure, job.layer, job.shot) for job in undone[number])
        reason = reasons.get(number) or next((f.reason for f in failures if f), None)
        state: Any = "failed" if reason else "pending" if undone[number] or unknown else "done"
        shots.append(ShotStatus(shot=number, state=state, reason=reason, **dict(shot)))
    return findings, problems, shots
