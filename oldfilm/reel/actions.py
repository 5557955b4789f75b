"""The exact runs that take a stopped reel on, or change some of its shots."""

import json
import shlex
from collections.abc import Iterable, Sequence
from typing import Any, TypedDict

from oldfilm.schemas.manifest import Finding, Record
from oldfilm.stages import Restore, Stage
from oldfilm.stages.checks import UNCLEAR_PICTURE
from oldfilm.store.reel import Reel

RESULT_DIGITS = 12
"""How much of a result's hash names it."""
REVIEW_URL = "OLDFILM_REVIEW_URL"
"""The variable that tells runs where the review app is. Behind a proxy, the user sets it."""


class NextStep(Record):
    purpose: str
    command: str
    deployment: str
    parameters: str
    """For that deployment, as JSON."""


class Command(TypedDict):
    purpose: str
    line: str


def shell_line(verb: str, reel: str, flags: Sequence[str], work: str | None) -> str:
    """A command for a POSIX shell. A name that would pass for an option goes last, after `--`."""
    options = [*flags, *(["--work", work] if work else [])]
    words = [*options, "--", reel] if reel.startswith("-") else [reel, *options]
    return shlex.join(["oldfilm", verb, *words])


def next_steps(reel: Reel, findings: Sequence[Finding], result: str | None) -> list[NextStep]:
    """Alternative runs that resume a stopped reel. `result` is one that waits for review."""
    work = str(reel.folder.parent)

    def step(purpose: str, verb: str, *flags: str, **parameters: Any) -> NextStep:
        return NextStep(
            purpose=purpose,
            command=shell_line(verb, reel.name, flags, work),
            deployment=verb,
            parameters=json.dumps(
                {"reel": reel.name, "work": work} | parameters, ensure_ascii=False
            ),
        )

    if result := result and result[:RESULT_DIGITS]:
        return [step("Publish it", "approve", "--result", result, result=result, by="")]
    if any(finding.check == UNCLEAR_PICTURE.name for finding in findings):
        areas = {
            "Treat this area, once you have filled it in": "LEFT,TOP,WIDTH,HEIGHT",
            "Treat the whole frame": "whole",
        }
        return [step(p, "rerun", "--picture", a, recipe={"picture": a}) for p, a in areas.items()]
    offered = []
    if not findings or not all(finding.waivable for finding in findings):
        offered.append(step("Redo what failed or is missing, then archive", "rerun"))
    if any(finding.shot is not None for finding in findings):
        offered.append(step("Keep the failed shots as scanned", "rerun", "--keep", keep=True))
    for check in sorted({finding.check for finding in findings if finding.waivable}):
        purpose = f"Waive {check}, once you have filled in your reason and your name"
        flags = "--waive", check, "--reason", "", "--by", ""
        offered.append(step(purpose, "rerun", *flags, waive=[check], reason="", by=""))
    return offered


def shot_commands(
    reel: str, shots: Sequence[int], work: str | None, treated_by: Iterable[type[Stage]]
) -> list[Command]:
    """Commands to repair some shots otherwise, and to switch off each stage that treated them.

    `work` is None for a package, which must not name a folder of the machine that made it.
    """
    these, kinds = (
        f"shot {shots[0]}" if len(shots) == 1 else f"these {len(shots)} shots",
        [*treated_by],
    )
    choices: dict[str, tuple[str, ...]] = {f"Repair {these}": ("--mode", "repair")}
    if Restore in kinds:
        choices = {
            f"Repair {these} {how}": ("--dirt", level, "--scratches", level)
            for how, level in (("more gently", "gentle"), ("harder", "strong"))
        }
    choices |= {kind.undo.format(these): kind.switch().off_flags for kind in kinds if kind.undo}
    chosen = "--shots", ",".join(map(str, shots))
    return [
        Command(purpose=purpose, line=shell_line("rerun", reel, [*chosen, *flags], work))
        for purpose, flags in choices.items()
    ]
