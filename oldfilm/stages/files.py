"""The files that a stage's settings name."""

import hashlib
from functools import lru_cache
from pathlib import Path

from oldfilm.errors import OldfilmError


def sha256(path: Path, kind: str) -> str:
    """Read again only when the file changes, which a long-lived worker must notice."""
    if not path.is_file():
        raise OldfilmError(f"There is no {kind} at {path}: check the path.")
    status = path.stat()
    return _sha256(path, (status.st_ino, status.st_size, status.st_mtime_ns))


@lru_cache(1024)
def _sha256(path: Path, stamp: tuple[int, ...]) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
