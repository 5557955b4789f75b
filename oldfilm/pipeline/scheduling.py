"""What a job tells an executor about how it is to be run."""

from collections.abc import Sequence
from typing import ClassVar

from oldfilm.store.s3_cache import FileHandle


class Scheduled:
    """The base of every job. Its defaults are those of a stage's jobs."""

    unit: ClassVar[str] = "frames"
    stops_at_deadline: ClassVar[bool] = True
    failure_ends_run: ClassVar[bool] = False
    """Otherwise the job's failure is recorded, and holds the reel when its layer is checked."""
    dismisses_idle_workers: ClassVar[bool] = True
    """A stage needs their memory, or must keep to its GPUs."""
    lets_next_reel_start: ClassVar[bool] = False

    @property
    def scan_files(self) -> Sequence[FileHandle]:
        """What it reads from outside the store."""
        return ()
