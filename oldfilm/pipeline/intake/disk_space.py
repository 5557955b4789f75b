"""The disk space that a reel needs, checked before it starts."""

from pathlib import Path

import numpy as np

from oldfilm.schemas.manifest import SCAN, Manifest
from oldfilm.store.files import scratch
from oldfilm.store.reel import Reel
from oldfilm.store.space import require_space

_PACKED = 0.6
"""Of its raw size, what grainy film takes in the store or in FFV1."""


def check_disk_space(reel: Reel, manifest: Manifest, frames: int) -> None:
    """Refuse a reel whose unwritten frames and package would not fit. S3 is taken to have space."""
    info, recipe = manifest.info, manifest.recipe
    raw = int(np.prod(info.picture.shape)) * info.picture.dtype.itemsize
    packed = raw if info.picture.floating else _PACKED * raw
    if info.cubes:
        packed += 4 * info.picture.width * info.picture.height * len(info.cubes.wavelengths)
    layers = {SCAN, *(stage.layer for stage in recipe.stages)}
    stored = sum(len(shot.frames) for layer in layers for shot in reel.receipted(layer))
    draft = manifest.destination if isinstance(manifest.destination, Path) else scratch()
    needs = [(draft, int(frames * (packed + raw * len(recipe.deliverables))))]
    if isinstance(reel.folder, Path):
        # A frame that is yet to be made is also to be encoded, and waits there to be joined.
        unmade = max(frames * len(layers) - stored, 0)
        needs.append((reel.folder, int((unmade + min(unmade, frames)) * packed)))
    require_space(needs, f"reel {reel.name}")
