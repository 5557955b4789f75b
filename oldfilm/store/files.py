"""What pathlib lacks, or does otherwise on a disk than in S3.

Nothing here globs: a reel's name may hold brackets, and a glob takes an outage for an empty folder.
"""

import os
import shutil
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from platformdirs import user_cache_path
from upath import UPath

from oldfilm.imaging.threads import in_parallel
from oldfilm.schemas.location import Location

REQUESTS = 16
"""How many are made to S3 at once."""


def scratch(*names: str) -> Path:
    """This machine's room for what passes to and from S3."""
    return Path(os.environ.get("OLDFILM_SCRATCH") or user_cache_path("oldfilm"), *names).absolute()


def names_in(folder: Location) -> list[str]:
    try:
        if isinstance(folder, Path):
            return os.listdir(folder)  # noqa: PTH208 - a reel has thousands of receipts
        keys = folder.fs.ls(folder.path, detail=False)
    except (FileNotFoundError, NotADirectoryError):
        return []
    return list(filter(None, (key[len(folder.path) :].strip("/") for key in keys)))


def sizes_under(folder: Location) -> dict[str, int]:
    """Every file at any depth, by its path within the folder."""
    if isinstance(folder, Path):
        files = (os.path.join(top, n) for top, _, names in os.walk(folder) for n in names)  # noqa: PTH118
        return {file[len(str(folder)) + 1 :]: os.lstat(file).st_size for file in files}
    return {name: facts["size"] for name, facts in objects_under(folder).items() if name[-1] != "/"}


def objects_under(folder: UPath) -> dict[str, dict[str, Any]]:
    """Some servers list an empty folder as an object of its own, which is left out."""
    prefix = f"{folder.path.rstrip('/')}/"
    found = folder.fs.find(folder.path, detail=True).items()
    return {
        k.removeprefix(prefix): facts for k, facts in found if k.startswith(prefix) and k != prefix
    }


def remove(folder: Location) -> None:
    """A folder and all that it holds, if it is there."""
    if isinstance(folder, Path):
        with suppress(FileNotFoundError):
            shutil.rmtree(folder)
    else:
        list(in_parallel(lambda name: discard(folder / name), sizes_under(folder), REQUESTS))


def discard(file: Location) -> None:
    """One file, if it is there."""
    if isinstance(file, Path):
        file.unlink(missing_ok=True)
    else:
        file.fs.rm_file(file.path)


def copy(source: Location, target: Location) -> None:
    """One file, to or from a disk. The copy appears whole."""
    if not isinstance(target, Path):
        target.fs.put_file(str(source), target.path)
        return
    with replacing(target) as part:
        if isinstance(source, Path):
            shutil.copyfile(source, part)
        else:
            source.fs.get_file(source.path, str(part))


@contextmanager
def naming(place: Location) -> Iterator[None]:
    """A write that fails, as on a full disk, does not say by itself where it was going."""
    try:
        yield
    except OSError as error:
        if error.strerror and not error.filename:
            raise OSError(error.errno, error.strerror, str(place)) from error
        raise


@contextmanager
def replacing(target: Path) -> Iterator[Path]:
    """A hidden file that takes the target's place if the block succeeds."""
    target.parent.mkdir(parents=True, exist_ok=True)
    part = target.with_name(f".{uuid.uuid4().hex}.part")
    try:
        with naming(target):
            yield part
        part.replace(target)
    finally:
        part.unlink(missing_ok=True)


@contextmanager
def temporary_folder(parent: Path) -> Iterator[Path]:
    parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=parent, ignore_cleanup_errors=True) as folder:
        yield Path(folder)


@contextmanager
def written_locally(target: Location) -> Iterator[Path]:
    """A path for a library that knows only disks. What it writes there, if anything, is kept."""
    if isinstance(target, Path):
        target.parent.mkdir(parents=True, exist_ok=True)
        yield target
        return
    with temporary_folder(scratch()) as folder:
        yield folder / target.name
        if (folder / target.name).exists():
            copy(folder / target.name, target)
