"""The state of the reels in a work folder, shot by shot."""

from collections import defaultdict
from itertools import chain
from typing import Literal

from oldfilm.errors import OldfilmError
from oldfilm.pipeline.intake.register import already_archived, pending_hold
from oldfilm.pipeline.jobs import Job
from oldfilm.pipeline.shots import shots_of
from oldfilm.reel.actions import NextStep, next_steps
from oldfilm.reel.plan import jobs, layers, steps
from oldfilm.schemas.location import RecordedLocation
from oldfilm.schemas.manifest import Failure, Finding, Manifest, Pause, Record, Shot, Verdict
from oldfilm.store import paths
from oldfilm.store.files import names_in
from oldfilm.store.lease import is_leased
from oldfilm.store.paths import Place
from oldfilm.store.reel import Reel
from oldfilm.store.versions import provenance


class ShotStatus(Shot):
    shot: int
    state: Literal["done", "failed", "pending"]
    reason: str | None = None


class ReelStatus(Record):
    reel: str
    state: Literal["archived", "running", "held", "waiting", "unfinished"]
    scan: RecordedLocation
    store: RecordedLocation | None
    package: RecordedLocation | None
    report: RecordedLocation | None
    findings: list[str]
    next_steps: list[NextStep]
    shots: list[ShotStatus]


def status(reel: str | None = None, work: Place | None = None) -> list[ReelStatus]:
    """One reel's state, or that of every reel in the work folder."""
    if reel:
        return [reel_status(find_reel(reel, work))]
    folder = paths.work_folder(work)
    reels = (Reel(folder / name) for name in sorted(names_in(folder)))
    return [reel_status(found) for found in reels if found.get(Manifest)]


def find_reel(name: str, work: Place | None) -> Reel:
    folder = paths.work_folder(work)
    reel = None if "/" in name else Reel(paths.inside(folder, paths.reel_name(name)))
    if not reel or not reel.get(Manifest):
        raise OldfilmError(
            f"There is no reel {name} in {folder}: give a name that `oldfilm status` lists, or "
            "another --work. A scan that was refused is not there, and needs `oldfilm run`."
        )
    return reel


def reel_status(reel: Reel) -> ReelStatus:
    package = already_archived(reel)
    verdicts = [] if package else [reel.get(Verdict, layer) for layer in layers(reel)]
    findings = [finding for verdict in verdicts if verdict for finding in verdict.findings]
    planned, problems = [], [str(finding) for finding in findings]
    try:
        planned = [] if package else [jobs(reel, step) for step in steps(reel)]
    except OldfilmError as error:  # Its codebook has gone, which must not hide the other reels.
        problems.append(str(error))
    record = provenance(package) if package else None  # Its store may have been cleared.
    shots, waiting = [], defaultdict[int, list[Job]](list)
    for job in chain.from_iterable(planned):
        waiting[job.number] += [] if job.is_done() else [job]
    for number, shot in enumerate(record.shots if record else shots_of(reel)):
        undone = waiting[number]
        reason = _reason(undone, [finding for finding in findings if finding.shot == number])
        state = (
            "failed" if reason else "pending" if undone or (problems and not planned) else "done"
        )
        shots.append(ShotStatus(shot=number, state=state, reason=reason, **dict(shot)))  # type: ignore[arg-type]
    pause = None if package else reel.get(Pause)
    waits = pause and pause.state == "waiting" and (not pause.asked or pending_hold(reel))
    held = "waiting" if waits else "held" if problems else "unfinished"
    reviewable = bool(pause and waits and pause.result)
    report = package / "data" / "report.html" if package else reel.report
    return ReelStatus(
        reel=reel.name,
        state="archived" if package else "running" if is_leased(reel.folder) else held,  # type: ignore[arg-type]
        scan=reel.need(Manifest).scan,
        store=reel.store if reel.length else None,
        package=package,
        report=report if report.exists() else None,
        findings=[pause.reason] if pause and waits else problems,
        next_steps=[] if package else next_steps(reel, findings, reviewable=reviewable),
        shots=shots,
    )


def _reason(undone: list[Job], findings: list[Finding]) -> str | None:
    failures = (job.reel.get(Failure, job.step.layer, job.shot) for job in undone)
    return next((record.reason for record in (*findings, *failures) if record), None)
