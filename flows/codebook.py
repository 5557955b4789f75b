"""Build a codebook as a recorded Prefect run."""

from pathlib import PurePath

from prefect import State
from prefect.runtime import flow_run
from prefect.states import Completed

from oldfilm.flows.decorator import oldfilm_flow
from oldfilm.schemas.forms import (
    EMPTY,
    NO_ITEMS,
    CountOrBlank,
    CubesGiven,
    PairForm,
    PairGiven,
    PlaceOrBlank,
    PlacesOrBlank,
    PlaceText,
    filled_in,
)
from oldfilm.schemas.recipe import make_recipe
from oldfilm.tasks.artifacts import present_codebook
from oldfilm.tasks.codebook import build
from oldfilm.tasks.states import result_of


def _run_name() -> str:
    return PurePath(flow_run.parameters["book"]).name


@oldfilm_flow("codebook", _run_name)
def codebook_flow(
    book: PlaceText,
    pairs: list[PairGiven],
    masks: PlacesOrBlank = NO_ITEMS,
    extend: PlaceOrBlank = "",
    compact: CountOrBlank = None,
    stride: CountOrBlank = None,
    cubes: CubesGiven = EMPTY,
) -> State:
    """Learn how a film has faded from pairs of good and faded frames.

    Args:
        book: The codebook to write: a whole path.
        pairs: What to learn from. Add an item for each pair.
        masks: For each pair, a picture that is white where the faded frame is to be left out.
        extend: A codebook to start from.
        compact: The count of centroids to end with. If empty, every codeword is kept.
        stride: Take codewords from one column in this many. If empty, oldfilm chooses.
        cubes: How cubes are calibrated, cropped and binned.
    """
    frames = [(p.good, p.faded) if isinstance(p, PairForm) else (p[0], p[1]) for p in pairs]
    options = {"masks": masks or (), "extend": extend, "compact": compact, "stride": stride}
    options["cubes"] = make_recipe(cubes=filled_in(cubes)).cubes
    built = result_of(build(book, frames, options, return_state=True))
    present_codebook(built)
    return Completed(message=f"{built} was built: check its Overlay artifact.", data=built)
