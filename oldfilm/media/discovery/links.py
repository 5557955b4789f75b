"""Which of a reel's files are links that lead out of it.

A reel may be a link as a whole, or a link for each file to the same file of one real reel.
"""

import os
from collections.abc import Sequence
from pathlib import Path

from oldfilm.errors import ScanError
from oldfilm.media.discovery.folders import link_names, real


def refuse_foreign_frames(frames: Sequence[Path], folder: Path | None) -> None:
    """Raise ScanError unless the frames lie within the reel, or all in one folder elsewhere."""
    names = link_names(frames[0].parent)
    targets = {path: real(path) for path in frames if path.name in names}
    if len(targets) == len(frames) and len({target.parent for target in targets.values()}) == 1:
        return
    own = real(frames[0].parent), real(folder or frames[0].parent)
    for path, target in targets.items():
        if not any(map(target.is_relative_to, own)):
            raise ScanError(
                f"{path} is a link that leads out of its reel: put a copy in its place."
            )


def leaves_reel(sidecar: Path, picture: Path, folder: Path | None) -> bool:
    """Whether a sidecar really lies elsewhere than in or beside its reel, or the reel's original.

    `picture` is the video or the first frame, and `folder` any that the reel has to itself.
    """
    target, around, original = real(sidecar), (folder or picture).parent, real(picture)
    if folder and target.is_relative_to(real(folder)):
        return False
    unlinked = real(around) / os.path.relpath(sidecar, around)
    twin = original.parent / os.path.relpath(sidecar, picture.parent)
    renamed = twin.with_name(original.stem + twin.name.removeprefix(picture.stem))
    return str(target) not in map(os.path.normpath, (unlinked, twin, renamed))
