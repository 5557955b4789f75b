"""Checks on the names and folders that a user gives, made before any work."""

import os
import re
import tempfile
import unicodedata
import uuid
from pathlib import Path
from typing import TYPE_CHECKING

from platformdirs import user_data_path

from oldfilm.errors import OldfilmError

if TYPE_CHECKING:  # Commands that read only disks start without the means to reach S3.
    from upath import UPath

    from oldfilm.schemas.location import Location

type Place = str | os.PathLike[str] | UPath

_LONGEST_NAME = 200
"""Bytes. File systems allow 255, and the package adds suffixes."""

# A bag's manifest drops spaces at the end of a name, and reads %0A and %0D as line breaks.
_UNSAFE = re.compile(r"^\.|^$|\s$|[/\\\x00-\x1f\x85\u2028\u2029\ud800-\udfff]|%0[AaDd]")


def local(place: Place) -> Path:
    # No message repeats a URL that is refused, because it may hold a password.
    if url := re.match(r"([A-Za-z][A-Za-z0-9+]+)://", str(place)):
        raise OldfilmError(
            f"A place is a URL ({url[1]}://), where a path is needed: only a reel's scan, "
            "work folder and archive can be s3://."
        )
    path = Path(os.path.expanduser(str(place))).absolute()  # noqa: PTH111 - pathlib raises on ~nobody
    check_text(path)
    return path


def resolve_location(place: Place) -> Location:
    """A place on a disk, or in S3."""
    if not str(place).startswith("s3://"):
        return local(place)
    url = re.fullmatch(r"(s3://[\w.-]+)(?:/(.*))?", str(place), re.DOTALL)
    parts = [part for part in (url[2] or "").split("/") if part] if url else []
    if not url or {".", ".."} & set(parts) or re.search(r"[?&](X-Amz-|Signature=)", url[0]):
        raise OldfilmError(
            "An S3 address is not of the form s3://BUCKET/FOLDER: correct it, and give any "
            "credentials in AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY."
        )
    from oldfilm.schemas.location import location

    return inside(location(url[1]), "/".join(parts))


def inside(folder: Location, name: str) -> Location:
    if "::" in name and not isinstance(folder, Path):  # To fsspec it joins two URLs.
        raise OldfilmError(f"{name!r} has '::' in it, which cannot be used in S3: rename it.")
    return folder / name if name else folder


def check_text(path: Path) -> None:
    if re.search("[\\ud800-\\udfff]", str(path)):
        raise OldfilmError(f"{os.fsencode(path)!r} has a name that is not UTF-8: rename it.")


def work_folder(work: Place | None) -> Location:
    return resolve_location(
        work or os.environ.get("OLDFILM_WORK") or user_data_path("oldfilm") / "work"
    )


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


def check_writable(folder: Location) -> None:
    """Prove that `folder` could be made and written, leaving nothing behind."""
    try:
        if isinstance(folder, Path):
            existing = next(path for path in (folder, *folder.parents) if os.path.lexists(path))
            tempfile.TemporaryFile(dir=existing).close()
        else:
            probe = (folder.parent / f".probe-{uuid.uuid4().hex}").path
            folder.fs.pipe_file(probe, b"")
            folder.fs.rm_file(probe)
    except OSError as error:
        raise OldfilmError(
            f"{folder} cannot be written ({error.strerror or error}): "
            "give a folder that you can write to."
        ) from error


def check_apart(written: Location, kept: Location) -> None:
    inner, outer = (
        f"{(os.path.realpath(place) if isinstance(place, Path) else str(place)).rstrip('/')}/"
        for place in (written, kept)
    )
    if inner.startswith(outer):
        raise OldfilmError(f"{written} would be written inside {kept}: give a place outside it.")
