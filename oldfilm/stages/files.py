"""The files that a stage's settings name."""

from functools import lru_cache
from pathlib import Path

from oldfilm.errors import OldfilmError
from oldfilm.hashing import sha256_of


def sha256(path: Path, kind: str) -> str:
    """A file's hash, computed again only when it changes, which a long-lived worker must notice."""
    if not path.is_file():
        raise OldfilmError(f"There is no {kind} at {path}: check the path.")
    status = path.stat()
    return _sha256(path, (status.st_ino, status.st_size, status.st_mtime_ns))


@lru_cache(1024)
def _sha256(path: Path, stamp: tuple[int, ...]) -> str:
    return sha256_of(path)
