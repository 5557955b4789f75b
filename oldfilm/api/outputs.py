"""Outputs that appear whole or not at all, and never replace anything."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from oldfilm.errors import OldfilmError
from oldfilm.store import paths


@contextmanager
def drafting(target: Path, *inputs: Path) -> Iterator[Path]:
    """A path to write, in a scratch folder beside `target`. It becomes `target` on success.

    Files written beside it go along, unless they are hidden.
    """
    _check_free(target)
    for kept in inputs:
        paths.check_apart(target, kept)
    paths.check_writable(target.parent)
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(
        prefix=".oldfilm-", dir=target.parent, ignore_cleanup_errors=True
    ) as scratch:
        draft = Path(scratch, target.name)
        yield draft
        companions = [path for path in Path(scratch).glob("[!.]*") if path != draft]
        for path in (*companions, draft):
            _check_free(target.with_name(path.name))
        for path in (*companions, draft):
            path.rename(target.with_name(path.name))


def _check_free(target: Path) -> None:
    is_empty_folder = target.is_dir() and not target.is_symlink() and not any(target.iterdir())
    if os.path.lexists(target) and not is_empty_folder:
        raise OldfilmError(f"{target} already exists: remove it, or give another name.")
