"""Build a codebook as a recorded Prefect run."""

from pathlib import Path, PurePath
from typing import Annotated

from prefect import flow
from prefect.runtime import flow_run
from pydantic import Field, PositiveInt

from oldfilm.schemas.forms import (
    EMPTY,
    NO_ITEMS,
    CubesGiven,
    PlaceOrBlank,
    PlacesOrBlank,
    PlaceText,
    filled_in,
)
from oldfilm.schemas.recipe import make_recipe
from oldfilm.tasks.codebook import build

Pair = Annotated[list[PlaceText], Field(min_length=2, max_length=2)]


def _run_name() -> str:
    return PurePath(flow_run.parameters["book"]).name


@flow(name="codebook", flow_run_name=_run_name, persist_result=False)
def codebook_flow(
    book: PlaceText,
    pairs: list[Pair],
    masks: PlacesOrBlank = NO_ITEMS,
    extend: PlaceOrBlank = "",
    compact: PositiveInt | None = None,
    stride: PositiveInt | None = None,
    cubes: CubesGiven = EMPTY,
) -> Path:
    """Learn how a film has faded from pairs of good and faded frames.

    Args:
        book: The codebook to write: a whole path.
        pairs: A good and a faded frame, cube or reel of the same picture, in that order.
        masks: For each pair, a picture that is white where the faded frame is to be left out.
        extend: A codebook to start from.
        compact: The count of centroids to end with.
        stride: Take codewords from one column in this many.
        cubes: How cubes are calibrated, cropped and binned.
    """
    return build(
        book,
        [(good, faded) for good, faded in pairs],
        masks=masks or (),
        extend=extend,
        compact=compact,
        stride=stride,
        cubes=make_recipe(cubes=filled_in(cubes)).cubes,
    )
