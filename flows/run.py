"""The public functions that go through Prefect."""

from pathlib import Path

from oldfilm.flows.session import prefect_session
from oldfilm.pipeline.admit import Order, admitted, already_archived
from oldfilm.pipeline.demo import make_demo_reel
from oldfilm.pipeline.places import Place, local, work_folder
from oldfilm.pipeline.progress import log
from oldfilm.schemas.recipe import Recipe


def run(
    scan: Place,
    archive: Place,
    *,
    work: Place | None = None,
    name: str | None = None,
    recipe: Recipe | None = None,
    supersede: bool = False,
) -> Path:
    """Take a scan through the reel flow to `archive`, and return its package.

    Raises ReelHeld if a shot or a check fails. Workers are new processes, so a script must call
    this under `if __name__ == "__main__":`.
    """
    # Bad input, and a reel with nothing to do, are answered without waiting for a server.
    with admitted(Order(scan, archive, work, name, recipe or Recipe(), supersede)) as reel:
        if package := already_archived(reel):
            log.info("%s: already archived, so nothing was done", reel.name)
            return package
    with prefect_session("oldfilm.flows.reel"):
        from oldfilm.flows.reel import reel_flow

        scan, archive, work = str(local(scan)), str(local(archive)), str(work_folder(work))
        return reel_flow(scan, archive, work, reel.name, recipe, supersede)


def demo(out: Place = "demo") -> Path:
    """Make a small damaged, faded reel in `out`, and archive it there. Returns the package."""
    folder = local(out)
    scan, recipe = make_demo_reel(folder)
    return run(scan, folder / "archive", work=folder / "work", recipe=recipe)
