"""One reel, from scan to archive."""

from pathlib import Path

from prefect import flow
from prefect.runtime import flow_run

from oldfilm.flows.workers import Workers
from oldfilm.pipeline.admit import Order, admitted, already_archived
from oldfilm.pipeline.plan import open_jobs, steps
from oldfilm.pipeline.tiles import open_tile_jobs
from oldfilm.schemas.recipe import Recipe
from oldfilm.tasks import reel as tasks


def _run_name() -> str:
    return flow_run.parameters["name"] or Path(flow_run.parameters["scan"]).stem


@flow(name="reel", flow_run_name=_run_name)
def reel_flow(
    scan: str,
    archive: str,
    work: str | None = None,
    name: str | None = None,
    recipe: Recipe | None = None,
    supersede: bool = False,
) -> Path:
    """Restore a scan, check it, and archive it. Returns the package.

    Args:
        scan: A video file, a folder of frames, a cube, or a folder of cubes.
        archive: The folder that packages are published in.
        work: The folder that keeps each reel's store between runs.
        name: The reel's name, if not the scan's.
        recipe: Settings. Those left out stay as the reel last had them.
        supersede: Accept a different scan under a name that is in use.
    """
    order = Order(scan, archive, work, name, recipe or Recipe(), supersede)
    with admitted(order) as reel:
        if package := already_archived(reel):
            return package
        tasks.ingest(reel)
        tasks.validate_scan(reel)
        tasks.find_shots(reel)
        with Workers() as workers:
            workers.process(open_tile_jobs(reel))
            for step in steps(reel):
                workers.process(open_jobs(reel, step))
                tasks.validate(reel, step)
        return tasks.archive(reel)
