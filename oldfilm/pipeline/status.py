"""The state of the reels in a work folder, shot by shot."""

from collections import defaultdict
from itertools import chain
from pathlib import Path
from typing import Literal

from oldfilm.errors import OldfilmError
from oldfilm.pipeline import places
from oldfilm.pipeline.admit import already_archived
from oldfilm.pipeline.places import Place
from oldfilm.pipeline.plan import jobs, layers, steps
from oldfilm.pipeline.process import Job
from oldfilm.pipeline.shots import shots_of
from oldfilm.schemas.manifest import Failure, Finding, Manifest, Record, Shot, Verdict
from oldfilm.store.lease import is_leased
from oldfilm.store.reel import Reel


class ShotStatus(Shot):
    shot: int
    state: Literal["done", "failed", "pending"]
    reason: str | None = None


class ReelStatus(Record):
    reel: str
    state: Literal["archived", "running", "held", "unfinished"]
    scan: Path
    store: Path | None
    package: Path | None
    report: Path | None
    findings: list[str]
    shots: list[ShotStatus]


def status(reel: str | None = None, work: Place | None = None) -> list[ReelStatus]:
    """One reel's state, or that of every reel in the work folder."""
    folder = places.work_folder(work)
    folders = [folder / places.reel_name(reel)] if reel else sorted(folder.glob("*/"))
    known = [found for found in map(Reel, folders) if found.get(Manifest)]
    if reel and not known:
        raise OldfilmError(f"There is no reel {reel} in {folder}: check its name, and --work.")
    return [_status(found) for found in known]


def _status(reel: Reel) -> ReelStatus:
    package = already_archived(reel)
    verdicts = [] if package else [reel.get(Verdict, layer) for layer in layers(reel)]
    findings = [finding for verdict in verdicts if verdict for finding in verdict.findings]
    planned, problems = [], [str(finding) for finding in findings]
    try:
        planned = [] if package else [jobs(reel, step) for step in steps(reel)]
    except OldfilmError as error:  # Its codebook has gone, which must not hide the other reels.
        problems.append(str(error))
    shots, waiting = [], defaultdict[int, list[Job]](list)
    for job in chain.from_iterable(planned):
        waiting[job.number] += [] if job.is_done() else [job]
    for number, shot in enumerate(shots_of(reel)):
        undone = waiting[number]
        reason = _reason(undone, [finding for finding in findings if finding.shot == number])
        state = (
            "failed" if reason else "pending" if undone or (problems and not planned) else "done"
        )
        shots.append(ShotStatus(shot=number, state=state, reason=reason, **dict(shot)))  # type: ignore[arg-type]
    held = "held" if problems else "unfinished"
    report = package / "data" / "report.html" if package else reel.report
    return ReelStatus(
        reel=reel.name,
        state="archived" if package else "running" if is_leased(reel.folder) else held,  # type: ignore[arg-type]
        scan=reel.need(Manifest).scan,
        store=reel.store if reel.length else None,
        package=package,
        report=report if report.exists() else None,
        findings=problems,
        shots=shots,
    )


def _reason(undone: list[Job], findings: list[Finding]) -> str | None:
    failures = (job.reel.get(Failure, job.step.layer, job.shot) for job in undone)
    return next((record.reason for record in (*findings, *failures) if record), None)
