"""What a scan is."""

from typing import Any

from oldfilm import media
from oldfilm.pipeline.places import Place, local


def inspect(scan: Place) -> dict[str, Any]:
    """Size, channels, depth, frames, rate and first frame's hash. A file stands alone."""
    return media.describe(local(scan))
