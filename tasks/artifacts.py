"""What a run shows in the Prefect UI, and the events that automations can act on."""

import base64
import json
import os
import re
import shlex
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any
from urllib.parse import quote

from prefect import artifacts, get_client
from prefect.events import emit_event
from prefect.exceptions import ObjectNotFound

from oldfilm.errors import sentence
from oldfilm.pipeline.status import ReelStatus, reel_status
from oldfilm.progress import log
from oldfilm.reel.actions import REVIEW_URL, NextStep
from oldfilm.report.thumbnails import thumbnails
from oldfilm.schemas.manifest import digest
from oldfilm.schemas.night import Night, Outcome
from oldfilm.store.reel import Reel
from oldfilm.tasks.remedies import in_form_terms

_MOST_ROWS, _MOST_PICTURES = 500, 3
_SECONDS_BETWEEN_UPDATES = 2


@contextmanager
def _optional() -> Iterator[None]:
    """Make an artifact, whose failure must not fail a reel, nor hide why one failed."""
    try:
        yield
    except Exception as error:
        log.debug("An artifact was not made: %s", sentence(error))


def _text(given: object) -> str:
    """Markdown that shows a value letter for letter."""
    return re.sub(r"[^\w ,.:/-]|_|(?<=www)\.|:(?=//)", lambda m: f"&#{ord(m[0])};", str(given))


def _message(text: str) -> str:
    return _text(in_form_terms(text))


def _code(text: str) -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}\n{text}\n{fence}"


def _table(rows: list[dict[str, Any]]) -> str:
    lines = [list(rows[0]), ["---"] * len(rows[0]), *(map(_message, row.values()) for row in rows)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _key(reel: str, what: str) -> str:
    """The key under which the UI lists every run's version. It allows few characters."""
    plain = "-".join(re.findall("[a-z0-9]+", reel.lower()))[:60]
    return "-".join(filter(None, [plain, "" if plain == reel else digest(reel)[:6], what]))


def announce(kind: str, name: str, state: str, detail: str) -> None:
    """Emit an event such as `oldfilm.reel.held`."""
    resource = {"prefect.resource.id": f"oldfilm.{kind}.{name}", "prefect.resource.name": name}
    emit_event(f"oldfilm.{kind}.{state}", resource, payload={"detail": in_form_terms(detail)})


def announce_reel(outcome: Outcome) -> None:
    announce("reel", outcome.reel, outcome.state, outcome.detail)


class Progress:
    """A progress bar in the UI."""

    def __init__(self, reel: str, layer: str, total: int) -> None:
        self._total, self._shown, self._artifact = total, time.monotonic(), None
        with _optional():
            key, about = _key(reel, re.sub("[_ ]", "-", layer)), _text(f"{reel}: {layer}")
            self._artifact = artifacts.create_progress_artifact(0, key, about)

    def show(self, done: int, *, last: bool = False) -> None:
        if self._artifact and (last or time.monotonic() > self._shown + _SECONDS_BETWEEN_UPDATES):
            self._shown = time.monotonic()
            with _optional():
                share = min(100 * done / self._total, 100)
                artifacts.update_progress_artifact(self._artifact, share)  # type: ignore[arg-type]


def present(outcome: Outcome, reel: Reel | None) -> None:
    """Show a reel's verdict and what to do about it, its shots, and frames before and after."""
    status = None
    with _optional():
        status = reel_status(reel) if reel else None
    with _optional():
        verdict = _verdict(outcome, status)
        artifacts.create_markdown_artifact(verdict, _key(outcome.reel, "verdict"), "Verdict")
    if not (reel and status and status.shots):
        return
    with _optional():
        shots = sorted(status.shots, key=lambda shot: shot.state == "done")[:_MOST_ROWS]
        rows = [
            {"shot": s.shot, "frames": f"{s.start}-{s.stop - 1}", "state": s.state}
            | {"reason": in_form_terms(s.reason or "")}
            for s in shots
        ]
        about = f"{len(rows)} of {len(status.shots)} shots, unfinished ones first"
        artifacts.create_table_artifact(rows, _key(reel.name, "shots"), about)
        if pictures := thumbnails(reel, _MOST_PICTURES):
            _show_pictures(pictures, _key(reel.name, "pictures"), "Before and after")


def present_codebook(book: Path) -> None:
    """Show how each pair of a new codebook lies on each other."""
    with _optional():
        picture = base64.b64encode(book.with_name(f"{book.name}.png").read_bytes()).decode()
        caption = (
            "Left: each pair as a chequerboard, in which no edge should break. "
            "Right: the faded frame, with what was left out in blue."
        )
        pictures = [(caption, f"data:image/png;base64,{picture}")]
        _show_pictures(pictures, _key(book.name, "overlay"), "Overlay")


def _show_pictures(pictures: list[tuple[str, str]], key: str, about: str) -> None:
    """Show captions and URLs in Markdown, since an image artifact also prints its whole URL."""
    parts = (f"{_text(caption)}\n\n![{about}]({url})" for caption, url in pictures)
    artifacts.create_markdown_artifact("\n\n".join(parts), key, about)


def _verdict(outcome: Outcome, status: ReelStatus | None) -> str:
    parts = [f"# {_text(outcome.reel)}: {outcome.state}", _message(outcome.detail)]
    if status and (app := os.environ.get(REVIEW_URL, "").split()):
        parts.append(f"[Open it in the review app]({app[0]}/#reel={quote(status.reel, safe='')})")
    elif status and status.store:
        command = shlex.join(["oldfilm", "review", "--work", str(status.store.parent.parent)])
        parts.append(f"To watch it, start the review app:\n\n{_code(command)}")
    if status and status.report:
        parts.append(f"Report: {_text(status.report)}")
    if status and outcome.state == "held":
        parts += [f"- {_message(finding)}" for finding in status.findings[:_MOST_ROWS]]
    for step in status.next_steps if status else ():
        parts += [f"## {_text(step.purpose)}", _form_for(step)]
    return "\n\n".join(parts)


def _form_for(step: NextStep) -> str:
    """The values that take this step, after a link to their form if it is deployed."""
    values = json.loads(step.parameters)
    lead = f"Run the **{step.deployment}** deployment with:"
    with suppress(ObjectNotFound), get_client(sync_client=True) as client:
        found = client.read_deployment_by_name(f"{step.deployment}/{step.deployment}")
        query = quote(json.dumps(found.parameters | values), safe="")
        form = f"/deployments/deployment/{found.id}/run?parameters={query}"
        lead = f"[Open the {step.deployment} form]({form}), with these filled in:"
    return f"{lead}\n\n{_code(json.dumps(values, indent=1, ensure_ascii=False))}"


def summarise(night: Night, *, stopped: bool = False) -> None:
    """Show how a night left each reel. One that was `stopped` early has not completed."""
    title = f"Stopped early: {night}" if stopped else str(night)
    announce("night", "nightly", "failed" if night.troubled or stopped else "completed", title)
    parts = [f"# {title}"]
    if news := sorted(night.news, key=lambda outcome: outcome.state == "archived"):
        parts.append(_table([o.model_dump(exclude={"earlier"}) for o in news[:_MOST_ROWS]]))
    parts += [
        f"- {_message(f'{stray} {night.reasons[stray]}')}" for stray in night.strays[:_MOST_ROWS]
    ]
    if night.cleared:
        parts.append(f"Work stores cleared: {len(night.cleared)}")
    with _optional():
        artifacts.create_markdown_artifact("\n\n".join(parts), "nightly-summary", "Summary")
