"""The public functions that go through Prefect.

Workers are new processes, so a script must call these under `if __name__ == "__main__":`.
"""

import getpass
from collections.abc import Sequence
from datetime import UTC, datetime
from importlib import import_module
from typing import Any

from oldfilm.errors import NightFailed
from oldfilm.pipeline.intake.inbox import SETTLE_SECONDS, Inbox
from oldfilm.pipeline.intake.register import registered
from oldfilm.pipeline.intake.request import RunRequest
from oldfilm.pipeline.intake.rerun import Rerun, approving, forecast
from oldfilm.pipeline.status import find_reel, reel_status
from oldfilm.progress import log
from oldfilm.reel.state import already_archived
from oldfilm.schemas.forms import Gpu
from oldfilm.schemas.location import Location
from oldfilm.schemas.night import Night, read_deadline
from oldfilm.schemas.recipe import Recipe
from oldfilm.schemas.regions import signed
from oldfilm.server.session import prefect_session
from oldfilm.store.paths import Place, local, resolve_location, work_folder


def _through(module: str, flow: str, *given: Any, **named: Any) -> Location:
    with prefect_session(f"oldfilm.flows.{module}"):
        from oldfilm.tasks.states import result_of

        called = getattr(import_module(f"oldfilm.flows.{module}"), flow)
        return result_of(called(*given, **named, return_state=True))


def run(
    scan: Place,
    archive: Place,
    *,
    work: Place | None = None,
    name: str | None = None,
    recipe: Recipe | None = None,
    supersede: bool = False,
    review: bool | None = None,
    scheduler: str | None = None,
    gpu: Gpu = "auto",
) -> Location:
    """Take a scan through the reel flow to `archive`, and return its package.

    Raises ReelHeld if a shot or a check fails, and ReelWaiting if the reel waits for review.
    """
    if recipe and recipe.regions:
        recipe = Recipe(regions=signed(recipe.regions, getpass.getuser())).over(recipe)
    request = RunRequest(scan, archive, work, name, recipe or Recipe(), supersede, review)
    # Bad input, and a reel with nothing to do, are answered without waiting for a server.
    with registered(request, ahead=True) as reel:
        if package := already_archived(reel):
            log.info("%s: already archived, so nothing was done", reel.name)
            return package
    places = str(resolve_location(scan)), str(resolve_location(archive)), str(work_folder(work))
    options = {"scheduler": scheduler, "gpu": gpu, "review": bool(review)}
    return _through("reel", "reel_flow", *places, reel.name, recipe, supersede, **options)


def rerun(
    reel: str,
    *,
    work: Place | None = None,
    shots: str | Sequence[int] | None = None,
    recipe: Recipe | None = None,
    keep: bool = False,
    waive: Sequence[str] = (),
    reason: str = "",
    by: str | None = None,
    review: bool | None = None,
    remove_regions: Sequence[int] = (),
    scheduler: str | None = None,
    gpu: Gpu = "auto",
) -> Location:
    """Redo a reel's failed shots, or chosen ones, and go on to the archive as `run` does.

    Those of the recipe's settings that a range can have go to those shots, and the others to the
    reel. `keep` keeps the shots as scanned. `waive` names quality checks, and needs a `reason`.
    The recipe's `regions` join the reel's, and `remove_regions` takes some of those back.
    """
    waive = [waive] if isinstance(waive, str) else list(waive)
    asked = Rerun(
        reel, work, shots, recipe or Recipe(), keep, waive, reason, by, review, remove_regions
    )
    # The reel records the decisions at once, so that they outlast a kill while Prefect starts.
    with registered(asked.request(), ahead=True) as found:
        places = found.name, str(found.folder.parent)
    return _through("rerun", "rerun_flow", *places, scheduler=scheduler, gpu=gpu)


def plan_rerun(reel: str, *, recipe: Recipe | None = None, **choices: Any) -> list[str]:
    """What `rerun` would do with the same choices, in lines. Nothing is changed."""
    return forecast(Rerun(reel, recipe=recipe or Recipe(), **choices).request())


def approve(
    reel: str,
    *,
    work: Place | None = None,
    by: str | None = None,
    note: str = "",
    result: str | None = None,
) -> Location:
    """Publish a reel that waits for review, and return its package.

    `result` is the hash that its report shows. With it, any other result is refused.
    """
    request = approving(reel, work, by, note, result)
    if package := reel_status(find_reel(reel, work)).package:
        return package
    return _through("rerun", "approve_flow", request.name, request.work, by, note, result)


def nightly(
    inbox: Place,
    archive: Place,
    *,
    work: Place | None = None,
    settle: float = SETTLE_SECONDS,
    recipe: Recipe | None = None,
    marker: str | None = None,
    require_checksums: bool = False,
    deadline: str | None = None,
    keep_days: float | None = None,
    review: bool = False,
    scheduler: str | None = None,
    gpu: Gpu = "auto",
) -> Night:
    """Take every settled reel of a hot folder to `archive`, and return how each was left."""
    Inbox(inbox, archive, work, marker=marker).check()
    end = deadline and read_deadline(deadline, datetime.now(UTC)).isoformat()
    places = str(resolve_location(inbox)), str(resolve_location(archive)), str(work_folder(work))
    given: list[Any] = [*places, settle, recipe, marker, require_checksums, end, keep_days]
    given += review, scheduler, gpu
    with prefect_session("oldfilm.flows.nightly"):
        from oldfilm.flows.nightly import nightly_flow

        try:
            return nightly_flow(*given)
        except NightFailed as failure:
            return failure.args[0]


def demo(out: Place = "demo") -> Location:
    """Make a small unsteady, dirty, faded reel in `out`, restore it, and return its package."""
    from oldfilm.api.demo import make_demo_reel  # Deferred: a run needs none of it.

    folder = local(out)
    scan, recipe = make_demo_reel(folder)
    return run(scan, folder / "archive", work=folder / "work", recipe=recipe)
