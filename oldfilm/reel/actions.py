"""The exact runs that take a stopped reel on."""

import json
from collections.abc import Sequence
from typing import Any

from oldfilm.report.commands import shell_line
from oldfilm.schemas.manifest import Finding, Record
from oldfilm.store.reel import Reel


class NextStep(Record):
    purpose: str
    command: str
    deployment: str
    parameters: str
    """For that deployment, as JSON."""


def command(reel: Reel, verb: str, *flags: str) -> str:
    return shell_line(verb, reel.name, flags, str(reel.folder.parent))


def next_steps(reel: Reel, findings: Sequence[Finding], *, reviewable: bool) -> list[NextStep]:
    """They are alternatives."""

    def step(purpose: str, verb: str, *flags: str, **parameters: Any) -> NextStep:
        given = {"reel": reel.name, "work": str(reel.folder.parent)} | parameters
        return NextStep(
            purpose=purpose,
            command=command(reel, verb, *flags),
            deployment=verb,
            parameters=json.dumps(given, ensure_ascii=False),
        )

    if reviewable:
        return [step("Publish it", "approve")]
    offered, why = [], "why it is acceptable"
    if not findings or not all(finding.waivable for finding in findings):
        offered.append(step("Redo what failed or is missing, then archive", "rerun"))
    if any(finding.shot is not None for finding in findings):
        offered.append(step("Keep the failed shots as scanned", "rerun", "--keep", keep=True))
    for check in sorted({finding.check for finding in findings if finding.waivable}):
        flags = "--waive", check, "--reason", why
        offered.append(step(f"Waive {check}", "rerun", *flags, waive=[check], reason=why))
    return offered
