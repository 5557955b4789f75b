"""One reel, from scan to archive."""

from pathlib import PurePath

from prefect import State, flow
from prefect.runtime import flow_run

from oldfilm.flows.fan_out import Workers
from oldfilm.flows.journey import deadline_of, journey, recipe_of
from oldfilm.pipeline.intake.request import RunRequest
from oldfilm.schemas.forms import (
    EMPTY,
    Gpu,
    PlaceOrBlank,
    PlaceText,
    RecipeGiven,
    TextOrBlank,
)
from oldfilm.schemas.location import Location


def _run_name() -> str:
    return flow_run.parameters.get("name") or PurePath(flow_run.parameters["scan"]).stem


@flow(name="reel", flow_run_name=_run_name, persist_result=False)
def reel_flow(
    scan: PlaceText,
    archive: PlaceText,
    work: PlaceOrBlank = "",
    name: TextOrBlank = "",
    recipe: RecipeGiven = EMPTY,
    supersede: bool = False,
    review: bool = False,
    scheduler: TextOrBlank = "",
    gpu: Gpu = "auto",
    deadline: TextOrBlank = "",
) -> Location | State:
    """Restore a scan, check it, and archive it.

    Args:
        scan: A video, a folder of frames, a cube or a folder of cubes: a whole path, or s3://.
        archive: Where packages are published: a whole path, or s3://.
        work: Where each reel's store is kept between runs, if not in the usual folder.
        name: The reel's name, if not the scan's.
        recipe: Settings. Those left empty stay as the reel last had them.
        supersede: Accept a different scan under a name that is in use.
        review: Wait for approval before publishing.
        scheduler: An existing Dask scheduler, such as tcp://dask:8786.
        gpu: auto uses GPUs where there are any, require fails without one, and off uses none.
        deadline: When to start no more shots: a time such as 06:30, or a length such as 8h.
    """
    order = RunRequest(
        scan, archive, work, name or None, recipe_of(recipe), supersede, review or None
    )
    return journey(_run_name(), lambda: order, Workers(scheduler, gpu, deadline_of(deadline)))
