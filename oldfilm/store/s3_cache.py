"""Scans in S3 under local names, so that they are listed and read as those on a disk are."""

import json
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from upath import UPath

from oldfilm.errors import OldfilmError
from oldfilm.imaging.threads import in_parallel
from oldfilm.schemas.location import S3, Location, location
from oldfilm.schemas.manifest import digest
from oldfilm.store.durable import write_whole
from oldfilm.store.files import (
    copy,
    download,
    objects_under,
    remove,
    replacing,
    scratch,
    temporary_folder,
)
from oldfilm.store.space import require_space


@dataclass(frozen=True)
class FileHandle:
    """One of a scan's files, as a worker on any machine is told of it."""

    place: Location
    local: Path
    """Where the flow's machine has it."""
    marks: tuple[int, int]

    @classmethod
    def of(cls, place: Location, local: Path) -> FileHandle:
        status = local.stat()
        return cls(place, local, (status.st_size, status.st_mtime_ns))

    def _is_here(self) -> bool:
        with suppress(OSError):
            return self == self.of(self.place, self.local)
        return False

    def is_within_reach(self) -> bool:
        return not isinstance(self.place, Path) or self._is_here()

    @contextmanager
    def readable(self) -> Iterator[Path]:
        """The file on this machine, under its own name."""
        if isinstance(self.place, Path):
            yield self.place
            return
        with (
            temporary_folder(scratch("scans")) as folder,
            _renamed(folder, f"{self.place.parent}/"),
        ):
            if self._is_here():
                (folder / self.place.name).hardlink_to(self.local)
            else:
                copy(self.place, folder / self.place.name)
            yield folder / self.place.name


class FileTree:
    """A file or folder, `path`, and what lies around it. On a disk everything is itself."""

    def __init__(self, path: Path) -> None:
        self.path = path

    def place(self, path: Path) -> Location:
        """Where a file really lies."""
        return path

    def marks(self, path: Path) -> tuple[Any, ...]:
        """Values that change whenever a file does. Copying can keep `mtime`, but not `ctime`."""
        status = path.stat()
        return status.st_size, status.st_mtime_ns, status.st_ctime_ns

    def changed(self, path: Path) -> float:
        return path.stat().st_ctime

    def fetch(self, paths: Iterable[Path]) -> None:
        """Make these files readable."""

    def handle(self, path: Path) -> FileHandle:
        """A fetched file's handle, which outlasts this tree."""
        return FileHandle.of(path, path)


class S3Cache(FileTree):
    """A local mirror of S3, in which each listed object is an empty file until it is fetched."""

    def __init__(self, place: UPath, root: Path, records: Location) -> None:
        super().__init__(root / place.path)
        self._fs, self._root, self._downloads = place.fs, root, _downloads(place)
        self._arrivals = records / ".arrivals" / f"{digest(str(place))}.json"
        self._objects: dict[Path, dict[str, Any]] = {}
        for entry in objects_under(place).values():
            self._add(entry)

    def list(self, folder: Path) -> None:
        """Add a folder's own files and subfolders, if its owner lets us list it."""
        with suppress(FileNotFoundError, PermissionError):
            for entry in self._fs.ls(folder.relative_to(self._root).as_posix(), detail=True):
                self._add(entry)

    def _add(self, entry: dict[str, Any]) -> None:
        name = entry["name"].rstrip("/")
        if {"", ".", ".."} & set(name.split("/")):  # No file can have such a path.
            return
        path = self._root / name
        if entry["type"] == "directory" or name != entry["name"]:
            path.mkdir(parents=True, exist_ok=True)
        elif path not in self._objects:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.touch()
            self._objects[path] = entry

    def holds(self, path: Path) -> bool:
        return path != self._root and path.is_relative_to(self._root)

    def place(self, path: Path) -> Location:
        return location(S3 + path.relative_to(self._root).as_posix())

    def marks(self, path: Path) -> tuple[Any, ...]:
        return self._objects[path]["size"], self._objects[path]["ETag"].strip('"')

    def changed(self, path: Path) -> float:
        if path not in self._objects:
            return 0
        return self._first_seen.get(self._id(path), self._objects[path]["LastModified"].timestamp())

    def handle(self, path: Path) -> FileHandle:
        return FileHandle.of(self.place(path), self._downloads / self._id(path))

    def _id(self, path: Path) -> str:
        return digest(self._objects[path]["name"], *self.marks(path))

    @cached_property
    def _first_seen(self) -> dict[str, float]:
        """When each multipart object was first listed. S3 dates it from its upload's start."""
        known = {}
        with suppress(FileNotFoundError, ValueError):
            known = json.loads(self._arrivals.read_bytes())
        ids = (self._id(path) for path, entry in self._objects.items() if "-" in entry["ETag"])
        if (seen := {each: known.get(each, time.time()) for each in ids}) != known:
            write_whole(self._arrivals, json.dumps(seen))
        return seen

    def fetch(self, paths: Iterable[Path]) -> None:
        """Download these files. They outlast the mirror, so that a run needs each only once."""
        kept = {path: self._downloads / self._id(path) for path in paths}
        wanted = [path for path, file in kept.items() if not file.exists()]
        require_space([(self._downloads, sum(self.marks(path)[0] for path in wanted))], "download")

        def fetch_one(path: Path) -> None:
            with replacing(kept[path]) as part:
                download(self._fs, self._objects[path], part)

        for _ in in_parallel(fetch_one, wanted):
            pass
        for path, file in kept.items():
            path.unlink()
            path.hardlink_to(file)


def _downloads(place: Location) -> Path:
    return scratch("scans", digest(str(place)))


def drop_downloads(place: Location) -> None:
    if not isinstance(place, Path):
        remove(_downloads(place))


@contextmanager
def file_tree(place: Location, work: Location | None = None) -> Iterator[FileTree]:
    """All that lies under a place, as it is now. `work` remembers when objects arrived in S3."""
    if isinstance(place, Path):
        yield FileTree(place)
        return
    with temporary_folder(_downloads(place)) as folder, _renamed(root := folder.resolve(), S3):
        yield S3Cache(place, root, work or scratch())


@contextmanager
def _renamed(folder: Path, prefix: str) -> Iterator[None]:
    """Have an error name a downloaded file by where it came from."""
    try:
        yield
    except OldfilmError as error:
        error.args = (str(error).replace(f"{folder}/", prefix),)
        raise
