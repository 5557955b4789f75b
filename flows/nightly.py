"""Every settled reel in a hot folder."""

from collections.abc import Callable
from datetime import datetime
from functools import partial
from typing import Annotated

from prefect import State
from prefect.runtime import flow_run
from prefect.states import Completed
from pydantic import Field

from oldfilm.compute.cluster import local_settings
from oldfilm.errors import Busy, NightFailed
from oldfilm.flows.decorator import oldfilm_flow
from oldfilm.flows.overlap import current_turn, overlapped
from oldfilm.flows.reel import deadline_of, recipe_of, reel_flow
from oldfilm.pipeline.intake.inbox import SETTLE_SECONDS, Inbox
from oldfilm.pipeline.intake.register import registered
from oldfilm.pipeline.intake.request import RunRequest
from oldfilm.pipeline.publish.retention import retire
from oldfilm.progress import log
from oldfilm.reel.state import already_archived, pending_hold
from oldfilm.schemas.forms import (
    EMPTY,
    DaysOrBlank,
    Gpu,
    PlaceOrBlank,
    PlaceText,
    RecipeGiven,
    TextOrBlank,
)
from oldfilm.schemas.night import Night, Outcome, is_past, outcome_of
from oldfilm.store.paths import resolve_location
from oldfilm.tasks.artifacts import announce_reel, summarise
from oldfilm.tasks.states import result_of

_STOPPED = "The night was stopped before this reel was finished: the next run goes on."


def _run_name() -> str:
    return f"night of {flow_run.scheduled_start_time.astimezone():%Y-%m-%d %H:%M}"


@oldfilm_flow("nightly", _run_name)
def nightly_flow(
    inbox: PlaceText,
    archive: PlaceText,
    work: PlaceOrBlank = "",
    settle: Annotated[float, Field(ge=0)] = SETTLE_SECONDS,
    recipe: RecipeGiven = EMPTY,
    marker: TextOrBlank = "",
    require_checksums: bool = False,
    deadline: TextOrBlank = "",
    keep_days: DaysOrBlank = None,
    review: bool = False,
    scheduler: TextOrBlank = "",
    gpu: Gpu = "auto",
) -> State:
    """Take every settled reel of a hot folder to the archive. One's failure stops no other.

    Args:
        inbox: The folder that scans arrive in: a whole path, or s3://.
        archive: Where packages are published: a whole path, or s3://.
        work: Where each reel's store is kept between runs, if not in the usual folder.
        settle: The seconds for which a reel's files must have lain unchanged.
        recipe: Settings for reels that are new. REEL.yaml beside a reel overrides them.
        marker: Wait for a file with this ending beside each reel: done, for REEL.done.
        require_checksums: Wait until a checksum list names all of a reel's picture files.
        deadline: When to start no more shots: a time such as 06:30, or a length such as 8h.
        keep_days: Clear a work store this long after its reel was archived. If empty, never.
        review: Have each reel wait for approval before it is published.
        scheduler: An existing Dask scheduler, such as tcp://dask:8786.
        gpu: auto uses GPUs where there are any, require fails without one, and off uses none.
    """
    end, cleared = deadline_of(deadline), list[str]()
    box = Inbox(inbox, archive, work, settle, recipe_of(recipe), marker, require_checksums, review)
    run = partial(reel_flow, scheduler=scheduler, gpu=gpu, deadline=end and end.isoformat())
    tidy = partial(_tidy, box, keep_days, end, cleared)
    survey = box.survey()
    for outcome in survey.outcomes:
        if outcome.state == "failed":
            announce_reel(outcome)
    unreached = [
        Outcome(reel=r.name or "", state="waiting", detail=_STOPPED) for r in survey.orders
    ]
    outcomes = [*survey.outcomes, *unreached]

    def take(number: int, request: RunRequest) -> None:
        outcome, turn = _take(box, request, run, end), current_turn.get()
        if outcome.state == "archived" or not (turn and turn.cancelled.is_set()):
            outcomes[number] = outcome
            outcomes[number] = tidy(outcome)

    log.info("Reels in the inbox: %d. To be worked on: %d.", len(outcomes), len(unreached))
    try:
        for number, outcome in enumerate(survey.outcomes):  # First, to free space for the others.
            outcomes[number] = tidy(outcome)
        with local_settings():
            orders = enumerate(survey.orders, len(survey.outcomes))
            overlapped(partial(take, *order) for order in orders)
    finally:  # A night that is cancelled has a summary too.
        reels = sorted(outcomes, key=lambda outcome: outcome.reel)
        night = Night(reels=reels, reasons=survey.reasons, cleared=cleared)  # type: ignore[arg-type]
        summarise(night, stopped=any(outcome.detail == _STOPPED for outcome in outcomes))
    if night.troubled:
        raise NightFailed(night)
    return Completed(message=str(night), data=night)


def _take(inbox: Inbox, request: RunRequest, run: Callable, end: datetime | None) -> Outcome:
    """Take one reel on. It gets a run of its own only if there is something to do for it."""
    name = request.name or ""
    if is_past(end):
        outcome = Outcome(reel=name, state="waiting", detail="The deadline came before its turn.")
        inbox.record(outcome, resolve_location(request.scan))
        return outcome
    try:
        with registered(request, ahead=True) as reel:
            if package := already_archived(reel):
                return Outcome(reel=name, state="archived", detail=str(package), earlier=True)
            if hold := pending_hold(reel):
                return Outcome(
                    reel=name, state="waiting" if hold.result else "held", detail=hold.reason
                )
    except Exception as error:
        announce_reel(outcome := outcome_of(name, error))
        return outcome
    try:
        package = result_of(
            run(request.scan, request.archive, request.work, name, return_state=True)
        )
    except Exception as error:
        return outcome_of(name, error)
    return Outcome(reel=name, state="archived", detail=str(package))


def _tidy(
    inbox: Inbox, days: float | None, end: datetime | None, cleared: list[str], outcome: Outcome
) -> Outcome:
    try:
        due = days is not None and outcome.state == "archived" and not is_past(end)
        if due and retire(inbox.reel(outcome.reel), days or 0):
            cleared.append(outcome.reel)
    except Busy as error:
        log.info("%s: its work store was kept. %s", outcome.reel, error)
    except Exception as error:
        announce_reel(outcome := outcome_of(outcome.reel, error))
    return outcome
