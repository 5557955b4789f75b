"""One run of a registered reel: its steps, its package, and the state that it ends in."""

from functools import partial

from oldfilm.errors import ReelWaiting, ScanError, StoreDamaged, sentence
from oldfilm.pipeline.passes import undone
from oldfilm.pipeline.pending import reopen
from oldfilm.pipeline.publish.archive import archive, provenance_of, same_package
from oldfilm.pipeline.publish.pieces import begin_encoding
from oldfilm.pipeline.qc.pieces import forget_measurements, measure_jobs
from oldfilm.pipeline.qc.validate import validate
from oldfilm.pipeline.steps import Executor, treat
from oldfilm.progress import log
from oldfilm.reel.plan import ReelPlan, Step
from oldfilm.reel.state import already_archived, record_state, state_of
from oldfilm.schemas.location import Location
from oldfilm.schemas.manifest import SCAN
from oldfilm.stages import STAGES
from oldfilm.store.layer import FrameLost
from oldfilm.store.reel import Reel


def run_reel(reel: Reel, executor: Executor) -> Location:
    """Do what is missing, failed or outdated, and return the package.

    Each layer and video file may turn out to be damaged once, and is made again in the same run.
    """
    if package := already_archived(reel):
        return package
    for _ in range(3 + len(STAGES)):
        try:
            return _attempt(reel, executor)
        except StoreDamaged, FrameLost:
            forget_measurements(reel)
            log.warning("%s: its store was damaged, and what was lost is made again", reel.name)
    return _attempt(reel, executor)


def _attempt(reel: Reel, executor: Executor) -> Location:
    before = state_of(reel)
    reopen(reel, before.redo if before else ())
    record_state(reel, "running", redo=())
    try:
        package = publish(treat(reel, executor, partial(check_layer, executor)), executor)
    except Exception as error:
        _record_stop(reel, error)
        raise
    record_state(reel, "archived")
    return package


def check_layer(executor: Executor, plan: ReelPlan, step: Step | None) -> None:
    """Measure and judge the layer that `step` made, or the scan. Raises ReelHeld if it fails."""
    name, layer = plan.reel.name, step.layer if step else SCAN
    left = executor.call(f"{name}: list {layer} pieces", lambda: undone(measure_jobs(plan, step)))
    executor.process(left)
    executor.call(f"{name}: check {layer}", partial(validate, plan, step))


def publish(plan: ReelPlan, executor: Executor) -> Location:
    """Encode and archive a checked reel, unless its latest package holds this very result."""
    name = plan.reel.name
    record = executor.call(f"{name}: gather provenance", partial(provenance_of, plan))
    comparison = partial(same_package, plan, record)
    if package := executor.call(f"{name}: compare with the archive", comparison):
        return package
    pieces, left = executor.call(f"{name}: list pieces to encode", partial(begin_encoding, plan))
    executor.process(left)
    return executor.call(f"{name}: archive", partial(archive, plan, record, pieces))


def _record_stop(reel: Reel, error: Exception) -> None:
    """Record why a run ended early, unless the step that held it has done so."""
    ends: dict[type, str] = {ReelWaiting: "waiting", ScanError: "refused"}
    try:
        if (state := state_of(reel)) and state.state == "running":
            record_state(reel, ends.get(type(error), "running"), sentence(error))
    except Exception as fault:  # A full disk or an outage, which the first error reports.
        log.debug("%s: its state was not recorded: %s", reel.name, sentence(fault))
