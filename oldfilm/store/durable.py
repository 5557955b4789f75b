"""Writes that survive a crash or a power cut. In S3 every write does."""

import os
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


def write_whole(path: Location, text: str) -> None:
    """Write a file so that a reader finds the old text or the new, never a part."""
    if not isinstance(path, Path):
        path.fs.pipe_file(path.path, text.encode())
        return
    with replacing(path) as part:
        part.write_text(text, encoding="utf-8")
        sync([part])
    sync([path.parent])
