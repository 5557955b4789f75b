"""A lease in S3, which has no locks: an object that its owner keeps fresh.

Each taking creates the next of `lease.1`, `lease.2` and so on, which S3 lets only one run do.
The highest is the lease, so an owner that was given up for dead finds that it has lost it.
"""

import re
import threading
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from email.utils import parsedate_to_datetime
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock, Timeout
from upath import UPath

from oldfilm.errors import Busy
from oldfilm.store.files import discard, scratch

LAPSE_SECONDS = 120
_RENEWALS = 12


class _Holder(NamedTuple):
    number: int
    token: str
    age: float


def _numbers(folder: UPath) -> list[int]:
    bucket, key, _ = folder.fs.split_path((folder / "lease.").path)
    listed = folder.fs.call_s3("list_objects_v2", Bucket=bucket, Prefix=key)
    endings = (entry["Key"].removeprefix(key) for entry in listed.get("Contents", ()))
    return sorted(int(ending) for ending in endings if re.fullmatch("[0-9]+", ending))


def _holder(folder: UPath) -> _Holder | None:
    """The newest lease. Its age is by the server's clock alone, so clocks need not agree."""
    if not (numbers := _numbers(folder)):
        return None
    bucket, key, _ = folder.fs.split_path((folder / f"lease.{numbers[-1]}").path)
    try:
        head = folder.fs.call_s3("head_object", Bucket=bucket, Key=key)
    except FileNotFoundError:
        return None
    now = parsedate_to_datetime(head["ResponseMetadata"]["HTTPHeaders"]["date"])
    token = {name.lower(): value for name, value in head["Metadata"].items()}.get("token", "")
    return _Holder(numbers[-1], token, (now - head["LastModified"]).total_seconds())


def _local_lock(token: str) -> Path:
    """A file that an owner also locks, so that its own machine knows at once when it has died."""
    return scratch("leases", f"{token.encode().hex()}.lock")


def _lives(holder: _Holder) -> bool:
    if holder.age > LAPSE_SECONDS:
        return False
    if not _local_lock(holder.token).exists():
        return True
    try:
        with FileLock(_local_lock(holder.token), blocking=False):
            return False
    except Timeout:
        return True


def owner(folder: UPath) -> str | None:
    """The token of the run that holds the lease, if one does."""
    holder = _holder(folder)
    return holder.token if holder and _lives(holder) else None


@contextmanager
def held(folder: UPath) -> Iterator[str]:
    token, earlier = uuid.uuid4().hex, _holder(folder)
    busy = Busy(
        f"Another run is working in {folder}: wait for it to end, or for {LAPSE_SECONDS} seconds "
        "if it was killed on another machine."
    )
    if earlier and _lives(earlier):
        raise busy
    number = earlier.number + 1 if earlier else 1
    file, ending = folder / f"lease.{number}", threading.Event()

    def write(mode: str) -> None:
        file.fs.pipe_file(file.path, b"", mode=mode, Metadata={"token": token})

    def is_ours() -> bool:
        holder = _holder(folder)
        return holder is not None and holder.token == token

    def renew() -> None:
        while not ending.wait(LAPSE_SECONDS / _RENEWALS):
            with suppress(Exception):  # An outage. The lease lapses only if it lasts.
                if is_ours():
                    write("overwrite")

    with FileLock(_local_lock(token)):
        try:
            write("create")
        except OSError as error:  # Servers differ in what they answer the loser.
            if number in _numbers(folder):
                raise busy from error
            raise
        renewing = threading.Thread(target=renew, daemon=True)
        renewing.start()
        try:
            if not is_ours():
                raise busy
            for old in _numbers(folder):
                if old < number:
                    discard(folder / f"lease.{old}")
            yield token
        finally:
            ending.set()
            renewing.join()
            # In an outage the file stays, and tells the next run here that this one has ended.
            with suppress(Exception):
                if is_ours():
                    discard(file)
                _local_lock(token).unlink()
