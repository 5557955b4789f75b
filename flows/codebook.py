"""Build a codebook as a recorded Prefect run."""

from pathlib import Path

from prefect import flow

from oldfilm.schemas.recipe import CubeSettings
from oldfilm.tasks.codebook import build


@flow(name="codebook")
def codebook_flow(
    book: str,
    pairs: list[tuple[str, str]],
    masks: list[str] | None = None,
    extend: str | None = None,
    compact: int | None = None,
    stride: int | None = None,
    cubes: CubeSettings | None = None,
) -> Path:
    """Learn how a film has faded from pairs of good and faded frames.

    Args:
        book: The codebook to write.
        pairs: A good and a faded frame, cube or reel of the same picture, in that order.
        masks: For each pair, a picture that is white where the faded frame is to be left out.
        extend: A codebook to start from.
        compact: The count of centroids to end with.
        stride: Take codewords from one column in this many.
        cubes: How cubes are calibrated, cropped and binned.
    """
    return build(
        book, pairs, masks=masks or (), extend=extend, compact=compact, stride=stride, cubes=cubes
    )
