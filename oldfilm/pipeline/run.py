"""One run of a registered reel: its steps, its package, and the state that it ends in."""

from functools import partial

from oldfilm.errors import ReelWaiting, ScanError, StoreDamaged, sentence
from oldfilm.pipeline.pending import reopen
from oldfilm.pipeline.publish.archive import archive
from oldfilm.pipeline.qc.validate import validate
from oldfilm.pipeline.steps import Executor, treat
from oldfilm.progress import log
from oldfilm.reel.state import already_archived, record_state, state_of
from oldfilm.schemas.location import Location
from oldfilm.stages import STAGES
from oldfilm.store.reel import Reel


def run_reel(reel: Reel, executor: Executor) -> Location:
    """Do what is missing, failed or outdated, and return the package.

    Each layer may turn out to have lost frames once. They are made again in the same run.
    """
    if package := already_archived(reel):
        return package
    for _ in range(1 + len(STAGES)):
        try:
            return _attempt(reel, executor)
        except StoreDamaged:
            log.warning("%s: its store was damaged, and what was lost is made again", reel.name)
    return _attempt(reel, executor)


def _attempt(reel: Reel, executor: Executor) -> Location:
    before = state_of(reel)
    reopen(reel, before.redo if before else ())
    record_state(reel, "running", redo=())
    try:
        plan = treat(reel, executor, validate)
        package = executor.call(f"{reel.name}: archive", partial(archive, plan))
    except Exception as error:
        _record_stop(reel, error)
        raise
    record_state(reel, "archived")
    return package


def _record_stop(reel: Reel, error: Exception) -> None:
    """Record why a run ended early, unless the step that held it has done so."""
    ends: dict[type, str] = {ReelWaiting: "waiting", ScanError: "refused"}
    try:
        if (state := state_of(reel)) and state.state == "running":
            record_state(reel, ends.get(type(error), "running"), sentence(error))
    except Exception as fault:  # A full disk or an outage, which the first error reports.
        log.debug("%s: its state was not recorded: %s", reel.name, sentence(fault))
