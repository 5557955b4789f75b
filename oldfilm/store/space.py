"""Whether the disks have enough free space."""

import shutil
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from oldfilm.errors import OldfilmError


def require_space(needs: Iterable[tuple[Path, int]], purpose: str) -> None:
    """Refuse work that will not fit. A need is a folder and its bytes, which add up by disk."""
    totals = Counter[int]()
    for folder, size in needs:
        existing = next(path for path in (folder, *folder.parents) if path.exists())
        disk, free = existing.stat().st_dev, shutil.disk_usage(existing).free
        totals[disk] += size
        if totals[disk] > free:
            raise OldfilmError(
                f"The disk of {folder} has {_amount(free)} free, and the {purpose} needs about "
                f"{_amount(totals[disk])} there: make room, or give a folder on another disk."
            )


def _amount(size: int) -> str:
    return f"{size / 1e9:,.1f} GB" if size >= 1e9 else f"{size / 1e6:.1f} MB"
