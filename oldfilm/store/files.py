"""What pathlib lacks, or does otherwise on a disk than in S3.

Nothing here globs: a reel's name may hold brackets, and a glob takes an outage for an empty folder.
"""

import errno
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

from oldfilm.errors import ColdStorage, S3Fault
from oldfilm.imaging.threads import in_parallel
from oldfilm.progress import log
from oldfilm.schemas.location import S3, Location

REQUESTS = 16
"""How many requests are made to S3 at once."""
_PART_BYTES = 8 << 20


def scratch(*names: str) -> Path:
    """This machine's folder for what passes to and from S3."""
    return Path(os.environ.get("OLDFILM_SCRATCH") or user_cache_path("oldfilm"), *names).absolute()


def threads_for(place: Location) -> int:
    """The threads with which to read many small files. A disk is quickest with none."""
    return 0 if isinstance(place, Path) else REQUESTS


def names_in(folder: Location) -> list[str]:
    try:
        if isinstance(folder, Path):
            return os.listdir(folder)  # noqa: PTH208 - a reel has thousands of receipts
        keys = folder.fs.ls(folder.path, detail=False)
    except FileNotFoundError, NotADirectoryError:
        return []
    except PermissionError as error:  # s3fs gives S3's words, and not the place.
        cause = error.strerror or str(error).rstrip(".")
        raise PermissionError(errno.EACCES, cause, str(folder)) from None
    return list(filter(None, (key[len(folder.path) :].strip("/") for key in keys)))


def sizes_under(folder: Location) -> dict[str, int]:
    """Every file at any depth, by its path within the folder."""
    if isinstance(folder, Path):
        files = (os.path.join(top, n) for top, _, names in os.walk(folder) for n in names)  # noqa: PTH118
        return {file[len(str(folder)) + 1 :]: os.lstat(file).st_size for file in files}
    return {name: facts["size"] for name, facts in objects_under(folder).items() if name[-1] != "/"}


def stamps_under(folder: Location) -> dict[str, str]:
    """For each of a folder's files, text that changes whenever the file is written."""
    if not isinstance(folder, Path):
        return {name: facts["ETag"] for name, facts in objects_under(folder).items()}
    found = {}
    for name in names_in(folder):
        with suppress(FileNotFoundError):
            status = (folder / name).stat()
            found[name] = f"{status.st_size} {status.st_mtime_ns} {status.st_ino}"
    return found


def objects_under(folder: UPath) -> dict[str, dict[str, Any]]:
    """The listing of every object under a folder, less the one that some servers give for it."""
    prefix = f"{folder.path.rstrip('/')}/"
    found = folder.fs.find(folder.path, detail=True).items()
    return {
        k.removeprefix(prefix): facts for k, facts in found if k.startswith(prefix) and k != prefix
    }


def remove(folder: Location, *, old_versions: bool = False) -> None:
    """Remove a folder and all that it holds, if it is there.

    A bucket with versioning only hides what is deleted. `old_versions` frees that space too.
    """
    if isinstance(folder, Path):
        with suppress(FileNotFoundError):
            shutil.rmtree(folder)
        return
    if old_versions:
        with suppress(OSError):  # Not every server, nor every key, can list and delete versions.
            _delete_versions(folder)
    answers = list(in_parallel(lambda name: _delete(folder / name), sizes_under(folder), REQUESTS))
    if old_versions and any(answer.get("DeleteMarker") for answer in answers):
        log.warning(
            "The bucket still keeps what was in %s: allow s3:ListBucketVersions and "
            "s3:DeleteObjectVersion there, or have a lifecycle rule expire old versions.",
            folder,
        )


def _delete_versions(folder: UPath) -> None:
    bucket, key, _ = folder.fs.split_path(folder.path)
    asked, found = {"Bucket": bucket, "Prefix": f"{key}/"}, list[dict[str, Any]]()
    while True:
        page = folder.fs.call_s3("list_object_versions", **asked)
        found += *page.get("Versions", ()), *page.get("DeleteMarkers", ())
        if not page.get("IsTruncated"):
            break
        asked |= {name: page[f"Next{name}"] for name in ("KeyMarker", "VersionIdMarker")}

    def delete(version: dict[str, Any]) -> None:
        which = {name: version[name] for name in ("Key", "VersionId")}
        folder.fs.call_s3("delete_object", Bucket=bucket, **which)

    if any(version["VersionId"] != "null" for version in found):
        for latest in (False, True):  # In the other order, an old version would come back.
            list(in_parallel(delete, (v for v in found if v["IsLatest"] == latest), REQUESTS))


def _delete(file: UPath) -> dict[str, Any]:
    bucket, key, _ = file.fs.split_path(file.path)
    return file.fs.call_s3("delete_object", Bucket=bucket, Key=key)


def discard(file: Location) -> None:
    """Remove one file, if it is there."""
    if isinstance(file, Path):
        file.unlink(missing_ok=True)
    else:
        _delete(file)


def copy(source: Location, target: Location) -> None:
    """Copy one file, to or from a disk. The copy appears whole."""
    if not isinstance(target, Path):
        target.fs.put_file(str(source), target.path)
        return
    with replacing(target) as part:
        if isinstance(source, Path):
            shutil.copyfile(source, part)
        else:
            download(source.fs, source.fs.info(source.path), part)


def download(s3: Any, listed: dict[str, Any], target: Path) -> None:
    """Fetch an object as it was listed, in parts that are each asked for again if they break off.

    s3fs gives up a large object at the first connection that drops.
    """
    name, size = listed["name"], listed["size"]

    def part(start: int) -> bytes:
        return s3.cat_file(name, start=start, end=min(start + _PART_BYTES, size))

    with naming_cold(S3 + name):
        if size <= _PART_BYTES:
            return s3.get_file(name, str(target))
        with target.open("wb") as stream:
            stream.writelines(in_parallel(part, range(0, size, _PART_BYTES), REQUESTS // 2))
    if s3.info(name)["ETag"] != listed["ETag"]:
        raise S3Fault(f"{S3}{name} changed while it was downloaded: run it again.")


@contextmanager
def naming(place: Location) -> Iterator[None]:
    """Add a place to an OSError that has none, as that of a full disk."""
    try:
        yield
    except OSError as error:
        if error.strerror and not error.filename:
            raise OSError(error.errno, error.strerror, str(place)) from error
        raise


def s3_code(error: OSError) -> str | None:
    """The code with which S3 refused a request, which s3fs turns into a plain OSError."""
    return getattr(error.__cause__, "response", {}).get("Error", {}).get("Code")


@contextmanager
def naming_cold(place: Location | str) -> Iterator[None]:
    """Raise ColdStorage for a read that a Glacier class refuses."""
    try:
        yield
    except PermissionError as error:
        if s3_code(error) != "InvalidObjectState":
            raise
        raise ColdStorage(f"{place} is in cold storage: have S3 restore it, to read it.") from None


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
