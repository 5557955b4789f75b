"""Reading folders, each only once however many reels share it."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import wraps
from pathlib import Path
from typing import Any

from oldfilm.media.header import readable

type Paths = tuple[Path, ...]

_JUNK = {"thumbs.db", "desktop.ini", "__macosx", "@eadir"}

_cache: ContextVar[dict[Any, Any] | None] = ContextVar("folder_cache", default=None)


@contextmanager
def folder_cache() -> Iterator[None]:
    """A block in which `cached` functions run once for the same arguments."""
    token = _cache.set({} if _cache.get() is None else _cache.get())
    try:
        yield
    finally:
        _cache.reset(token)


def cached[**P, R](read: Callable[P, R]) -> Callable[P, R]:
    """A function whose results are kept until the enclosing `folder_cache` ends."""

    @wraps(read, updated=())
    def lookup(*arguments: P.args, **named: P.kwargs) -> R:
        if (cache := _cache.get()) is None:
            return read(*arguments, **named)
        if (key := (read, *arguments, *named.items())) not in cache:
            cache[key] = read(*arguments, **named)
        return cache[key]

    return lookup


def suffix_of(path: Path) -> str:
    return path.suffix.lower()


def is_junk(name: str) -> bool:
    return name.startswith(".") or name.lower() in _JUNK


def real(path: Path) -> Path:
    """A path with its links followed. `Path.resolve` raises on a loop."""
    return Path(os.path.realpath(path))


@cached
def _listed(folder: Path) -> list[tuple[str, bool, bool]]:
    """Each visible name, whether it leads to a folder, and whether it is a link."""
    with readable(folder), os.scandir(folder) as found:
        # `DirEntry.is_dir` raises on a link that loops, or that leads where we may not look.
        return sorted(
            (entry.name, os.path.isdir(entry) if link else entry.is_dir(), link)  # noqa: PTH112
            for entry in found
            for link in [entry.is_symlink()]
            if not is_junk(entry.name)
        )


@cached
def entries(folder: Path) -> tuple[Paths, Paths]:
    """A folder's visible files and subfolders. Broken links and special files count as files."""
    listed = _listed(folder)
    files = tuple(folder / name for name, is_folder, _ in listed if not is_folder)
    return files, tuple(folder / name for name, is_folder, _ in listed if is_folder)


def entries_if_allowed(folder: Path) -> tuple[Paths, Paths]:
    """The entries of a folder above or beside a scan, which its owner need not let us list."""
    return entries(folder) if os.access(folder, os.R_OK, effective_ids=True) else ((), ())


@cached
def link_names(folder: Path) -> frozenset[str]:
    return frozenset(name for name, _, is_link in _listed(folder) if is_link)
