"""What a run shows in the Prefect UI, and the events that automations can act on."""

import re
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from prefect import artifacts
from prefect.events import emit_event

from oldfilm.errors import sentence
from oldfilm.pipeline.status import ReelStatus, reel_status
from oldfilm.progress import log
from oldfilm.report.thumbnails import thumbnails
from oldfilm.schemas.manifest import digest
from oldfilm.schemas.night import Night, Outcome
from oldfilm.store.reel import Reel

_MOST_ROWS, _MOST_PICTURES = 500, 3
_SECONDS_BETWEEN_UPDATES = 2


@contextmanager
def _for_show() -> Iterator[None]:
    """A picture that cannot be shown must not fail a reel, nor hide why one failed."""
    try:
        yield
    except Exception as error:
        log.debug("An artifact was not made: %s", sentence(error))


def _text(given: object) -> str:
    """As Markdown that shows it letter for letter."""
    return re.sub(r"[^\w ,.:/-]|_|(?<=www)\.|:(?=//)", lambda m: f"&#{ord(m[0])};", str(given))


def _code(text: str) -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}\n{text}\n{fence}"


def _table(rows: list[dict[str, Any]]) -> str:
    lines = [list(rows[0]), ["---"] * len(rows[0]), *(map(_text, row.values()) for row in rows)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _key(reel: str, what: str) -> str:
    """Under a key the UI lists every run's version. It allows few characters, hence the hash."""
    plain = "-".join(re.findall("[a-z0-9]+", reel.lower()))[:60]
    return "-".join(filter(None, [plain, "" if plain == reel else digest(reel)[:6], what]))


def announce(kind: str, name: str, state: str, detail: str) -> None:
    """An event such as `oldfilm.reel.held`."""
    resource = {"prefect.resource.id": f"oldfilm.{kind}.{name}", "prefect.resource.name": name}
    emit_event(f"oldfilm.{kind}.{state}", resource, payload={"detail": detail})


def announce_reel(outcome: Outcome) -> None:
    announce("reel", outcome.reel, outcome.state, outcome.detail)


class Progress:
    """A bar in the UI."""

    def __init__(self, reel: str, layer: str, total: int) -> None:
        self._total, self._shown, self._artifact = total, time.monotonic(), None
        with _for_show():
            key, about = _key(reel, layer.replace("_", "-")), _text(f"{reel}: {layer}")
            self._artifact = artifacts.create_progress_artifact(0, key, about)

    def show(self, done: int, *, last: bool = False) -> None:
        if self._artifact and (last or time.monotonic() > self._shown + _SECONDS_BETWEEN_UPDATES):
            self._shown = time.monotonic()
            with _for_show():
                share = min(100 * done / self._total, 100)
                artifacts.update_progress_artifact(self._artifact, share)  # type: ignore[arg-type]


def present(reel: Reel, outcome: Outcome) -> None:
    """The verdict and what to do about it, the shots, and some frames before and after."""
    with _for_show():
        status = reel_status(reel)
        verdict = _verdict(reel, outcome, status)
        artifacts.create_markdown_artifact(verdict, _key(reel.name, "verdict"), "Verdict")
        shots = sorted(status.shots, key=lambda shot: shot.state == "done")[:_MOST_ROWS]
        rows = [
            {"shot": s.shot, "frames": f"{s.start}-{s.stop - 1}", "state": s.state}
            | {"reason": s.reason or ""}
            for s in shots
        ]
        about = f"{len(rows)} of {len(status.shots)} shots, unfinished ones first"
        artifacts.create_table_artifact(rows, _key(reel.name, "shots"), about)
        for number, (caption, picture) in enumerate(thumbnails(reel, _MOST_PICTURES), 1):
            artifacts.create_image_artifact(picture, _key(reel.name, f"picture-{number}"), caption)


def _verdict(reel: Reel, outcome: Outcome, status: ReelStatus) -> str:
    parts = [f"# {_text(reel.name)}: {outcome.state}", _text(outcome.detail)]
    if status.report:
        parts.append(f"Report: {_text(status.report)}")
    if outcome.state == "held":
        parts += [f"- {_text(finding)}" for finding in status.findings[:_MOST_ROWS]]
    for step in status.next_steps:
        parts += [f"## {_text(step.purpose)}", _code(step.command)]
        parts += [f"Or run the **{step.deployment}** deployment with:", _code(step.parameters)]
    return "\n\n".join(parts)


def summarise(night: Night) -> None:
    announce("night", "nightly", "failed" if night.troubled else "completed", str(night))
    parts = [f"# {night}"]
    if news := sorted(night.news, key=lambda outcome: outcome.state == "archived"):
        parts.append(_table([o.model_dump(exclude={"earlier"}) for o in news[:_MOST_ROWS]]))
    parts += [
        f"- {_text(f'{stray} {night.reasons[stray]}')}" for stray in night.strays[:_MOST_ROWS]
    ]
    if night.cleared:
        parts.append(f"Work stores cleared: {len(night.cleared)}")
    with _for_show():
        artifacts.create_markdown_artifact("\n\n".join(parts), "nightly-summary", "Summary")
