"""One owner at a time for a folder, and workers that stop when their owner is gone."""

import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from oldfilm.errors import Busy, OldfilmError
from oldfilm.schemas.location import Location
from oldfilm.store import s3_lease
from oldfilm.store.durable import write_whole

_LOCK, _TOKEN = "lease.lock", "lease.token"


@dataclass(frozen=True)
class Lease:
    """The right to write in a folder. It can be handed to workers in other processes."""

    folder: Location
    token: str

    def holds(self) -> bool:
        """Whether the run that took this lease is alive and still has it."""
        if isinstance(self.folder, Path):
            return is_leased(self.folder) and (self.folder / _TOKEN).read_text() == self.token
        return s3_lease.owner(self.folder) == self.token

    def check(self) -> None:
        if not self.holds():
            raise OldfilmError(f"The run that worked in {self.folder} has ended: run it again.")


def is_leased(folder: Location) -> bool:
    if not isinstance(folder, Path):
        return s3_lease.owner(folder) is not None
    try:
        if (folder / _LOCK).exists():
            with FileLock(folder / _LOCK, blocking=False):
                pass
    except Timeout:
        return True
    return False


@contextmanager
def take_lease(folder: Location) -> Iterator[Lease]:
    """Raises Busy if another run has it."""
    with _locked(folder) if isinstance(folder, Path) else s3_lease.held(folder) as token:
        yield Lease(folder, token)


@contextmanager
def _locked(folder: Path) -> Iterator[str]:
    """The system frees the lock when its owner dies, however that happens."""
    folder.mkdir(parents=True, exist_ok=True)
    # The wait outlasts the instant for which an orphan's `check` holds the lock.
    lock = FileLock(folder / _LOCK, timeout=0.5)
    try:
        lock.acquire()
    except Timeout:
        raise Busy(f"Another run is working in {folder}: wait for it to end.") from None
    try:
        token = uuid.uuid4().hex
        write_whole(folder / _TOKEN, token)
        yield token
    finally:
        lock.release()
