"""What a scan is."""

from pathlib import Path
from typing import Any

from oldfilm import media
from oldfilm.media.discovery.companions import is_sound
from oldfilm.media.envi.cube_listing import find_cubes
from oldfilm.store.paths import Place, local


def inspect(scan: Place) -> dict[str, Any]:
    """Size, channels, depth, frames, rate, first hash and picture area. A file stands alone.

    A sound file gives its codec, sample rate, channels and samples.
    """
    path = local(scan)
    if not path.is_dir() and is_sound(path):
        return media.describe_sound(path)
    return media.describe_cube(path) if find_cubes(path) else media.describe(path) | _area(path)


def _area(path: Path) -> dict[str, Any]:
    """The picture area, from a few frames. A run looks at more."""
    from oldfilm.imaging import overscan  # Deferred: sound and cubes need no OpenCV.
    from oldfilm.imaging.colour import thumbnail

    frames, picture = media.sample_frames(path)
    small = [thumbnail(frame, picture, overscan.SIDE) for frame in frames]
    rectangle, surround, _ = overscan.find_picture(small, picture.width, picture.height)
    return {
        "picture": None if surround == "unclear" else [*map(int, rectangle)],
        "surround": surround,
    }
