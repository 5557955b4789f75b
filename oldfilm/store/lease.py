"""One owner at a time for a folder, and workers that stop when their owner is gone."""

import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from oldfilm.errors import OldfilmError
from oldfilm.store.durable import write_whole

_LOCK, _TOKEN = "lease.lock", "lease.token"


@dataclass(frozen=True)
class Lease:
    """The right to write in a folder. It can be handed to workers in other processes."""

    folder: Path
    token: str

    def check(self) -> None:
        """Raise unless the run that took this lease is alive and still holds it."""
        if not is_leased(self.folder) or (self.folder / _TOKEN).read_text() != self.token:
            raise OldfilmError(f"The run that worked in {self.folder} has ended: run it again.")


def is_leased(folder: Path) -> bool:
    try:
        if (folder / _LOCK).exists():
            with FileLock(folder / _LOCK, blocking=False):
                pass
    except Timeout:
        return True
    return False


@contextmanager
def take_lease(folder: Path) -> Iterator[Lease]:
    """The system frees the lock when its owner dies, however that happens."""
    folder.mkdir(parents=True, exist_ok=True)
    # The wait outlasts the instant for which an orphan's `check` holds the lock.
    lock = FileLock(folder / _LOCK, timeout=0.5)
    try:
        lock.acquire()
    except Timeout:
        raise OldfilmError(f"Another run is working in {folder}: wait for it to end.") from None
    try:
        lease = Lease(folder, uuid.uuid4().hex)
        write_whole(folder / _TOKEN, lease.token)
        yield lease
    finally:
        lock.release()
