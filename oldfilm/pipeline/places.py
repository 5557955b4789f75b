"""Checks on the names and folders that a user gives, made before any work."""

import os
import re
import tempfile
import unicodedata
from pathlib import Path

from platformdirs import user_data_path

from oldfilm.errors import OldfilmError

Place = str | os.PathLike[str]

_LONGEST_NAME = 200
"""Bytes. File systems allow 255, and the package adds suffixes."""

# A bag's manifest drops spaces at the end of a name, and reads %0A and %0D as line breaks.
_UNSAFE = re.compile(r"^\.|^$|\s$|[/\\\x00-\x1f\x85\u2028\u2029\ud800-\udfff]|%0[AaDd]")


def local(place: Place) -> Path:
    if re.match(r"[A-Za-z][A-Za-z0-9+]+://", str(place)):
        raise OldfilmError(f"{place} is a URL, and this release works on disks: give a path.")
    path = Path(os.path.expanduser(place)).absolute()  # noqa: PTH111 - pathlib raises on ~nobody
    check_text(path)
    return path


def check_text(path: Path) -> None:
    if re.search("[\\ud800-\\udfff]", str(path)):
        raise OldfilmError(f"{os.fsencode(path)!r} has a name that is not UTF-8: rename it.")


def work_folder(work: Place | None) -> Path:
    return local(work or os.environ.get("OLDFILM_WORK") or user_data_path("oldfilm") / "work")


def reel_name(name: str) -> str:
    """One spelling for a name, however its accents were typed."""
    name = unicodedata.normalize("NFC", name).strip()
    if _UNSAFE.search(name) or len(name.encode()) > _LONGEST_NAME:
        raise OldfilmError(
            f"{name!r} cannot name a reel: give a --name of up to {_LONGEST_NAME} bytes, "
            "with no slash, control character or leading dot."
        )
    return name


def check_packable(file: Path) -> None:
    if _UNSAFE.search(file.name):
        raise OldfilmError(f"{str(file)!r} has a name that a BagIt package cannot list: rename it.")


def check_writable(folder: Path) -> None:
    """Prove that `folder` could be made and written, leaving nothing behind."""
    try:
        existing = next(path for path in (folder, *folder.parents) if os.path.lexists(path))
        tempfile.TemporaryFile(dir=existing).close()
    except OSError as error:
        raise OldfilmError(
            f"{folder} cannot be written ({error.strerror}): give a folder that you can write to."
        ) from error


def check_apart(written: Path, kept: Path) -> None:
    if written.resolve().is_relative_to(kept.resolve()):
        raise OldfilmError(f"{written} would be written inside {kept}: give a place outside it.")
