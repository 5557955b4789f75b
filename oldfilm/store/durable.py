"""Writes that survive a crash or a power cut. In S3 every write does."""

import os
import shutil
from collections.abc import Iterable
from pathlib import Path

from oldfilm.schemas.location import Location
from oldfilm.store.files import replacing


def sync(paths: Iterable[Location]) -> None:
    """Force files, or a folder's list of names, out to the disk."""
    for path in paths:
        if isinstance(path, Path):
            descriptor = os.open(path, os.O_RDONLY)
            try:
                os.fsync(descriptor)
            finally:
                os.close(descriptor)


def write_whole(path: Location, text: str | bytes) -> None:
    """Write a file so that a reader finds the old text or the new, never a part."""
    content = text.encode() if isinstance(text, str) else text
    if not isinstance(path, Path):
        path.fs.pipe_file(path.path, content)
        return
    with replacing(path) as part:
        part.write_bytes(content)
        sync([part])
    sync([path.parent])


def share(source: Location, target: Location) -> None:
    """Give a file a second name, which on most disks takes no room. Neither may be written into."""
    if not isinstance(target, Path):
        target.fs.cp_file(str(source), target.path)
        return
    with replacing(target) as part:
        try:
            part.hardlink_to(str(source))
        except OSError:  # Some network shares have no links.
            shutil.copyfile(str(source), part)
