"""What a scan is."""

from typing import Any

from oldfilm import media
from oldfilm.media.cube import describe_cube, find_cubes
from oldfilm.pipeline.places import Place, local


def inspect(scan: Place) -> dict[str, Any]:
    """Size, channels, depth, frames, rate and first frame's hash. A file stands alone."""
    path = local(scan)
    return describe_cube(path) if find_cubes(path) else media.describe(path)
