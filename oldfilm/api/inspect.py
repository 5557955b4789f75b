"""What a scan is."""

from typing import Any

from oldfilm import media
from oldfilm.media.discovery.listing import SOUND, suffix_of
from oldfilm.media.envi.cube_listing import find_cubes
from oldfilm.store.paths import Place, local


def inspect(scan: Place) -> dict[str, Any]:
    """Size, channels, depth, frames, rate and first frame's hash. A file stands alone.

    A sound file gives its codec, sample rate, channels and samples.
    """
    path = local(scan)
    if suffix_of(path) in SOUND and not path.is_dir():
        return media.describe_sound(path)
    return media.describe_cube(path) if find_cubes(path) else media.describe(path)
