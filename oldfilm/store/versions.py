"""A reel's versions in the archive. They are added whole, and never changed."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from pydantic import ValidationError
from upath import UPath

from oldfilm.errors import Busy, OldfilmError
from oldfilm.hashing import sha256_of
from oldfilm.imaging.threads import in_parallel
from oldfilm.schemas.location import Location
from oldfilm.schemas.manifest import digest
from oldfilm.schemas.provenance import Provenance
from oldfilm.store.cold_storage import keep_records, read_from_package
from oldfilm.store.durable import sync, write_whole
from oldfilm.store.files import names_in, naming, remove, scratch, sizes_under
from oldfilm.store.lease import Lease, take_lease
from oldfilm.store.reel import read_record

PROVENANCE = "provenance.json"
DECLARATION = "bagit.txt"
"""Without it a folder is no bag. S3 cannot rename, so there this file is the commit."""


def provenance(package: Location) -> Provenance | None:
    """A package's record, or None if it is lost or no longer JSON. A newer format is an error."""
    path = package / "data" / PROVENANCE
    if isinstance(path, Path) and not path.is_file():  # A pipe would be read for ever.
        return None
    try:
        text = read_from_package(package, f"data/{PROVENANCE}")
        with suppress(ValidationError):
            return Provenance.model_validate_json(text)
        json.loads(text)
    except FileNotFoundError, ValueError:
        return None
    return read_record(path, Provenance)


@dataclass(frozen=True)
class ArchiveVersions:
    folder: Location

    def versions(self) -> list[int]:
        """The published versions: a damaged package is one, and an unfinished upload is not."""
        names = (name for name in names_in(self.folder) if re.fullmatch("v[1-9][0-9]*", name))
        return sorted(filter(self._is_published, (int(name[1:]) for name in names)))

    def package(self, version: int) -> Location:
        return self.folder / f"v{version}"

    def latest(self) -> Location | None:
        return self.package(versions[-1]) if (versions := self.versions()) else None

    def last_record(self) -> Provenance | None:
        """The record of the newest version that still has one."""
        records = (provenance(self.package(version)) for version in reversed(self.versions()))
        return next(filter(None, records), None)

    def _claim(self, version: int) -> Location:
        return self.folder / f".v{version}.claim"

    def _is_published(self, version: int) -> bool:
        package = self.package(version)
        if isinstance(package, Path):
            return package.exists()
        if (package / DECLARATION).exists():
            return True
        return not (self._claim(version) / "uploading").exists() and bool(sizes_under(package))

    @contextmanager
    def publishing(self, version: int) -> Iterator[Path]:
        """Claim a version, and give a folder on a disk that becomes it if the block succeeds."""
        claim, package = self._claim(version), self.package(version)
        with take_lease(claim) as lease:
            # What is drafted for S3 stays on this machine, in a folder that only the claimant uses.
            draft = claim / "draft" if isinstance(claim, Path) else scratch(digest(str(package)))
            try:
                if self._is_published(version):
                    raise Busy(f"Another run has just published {package}: run again.")
                remove(draft)  # What a killed run left.
                draft.mkdir(parents=True)
                with naming(self.folder if isinstance(claim, Path) else draft):
                    yield draft
                if isinstance(package, Path):
                    sync([*draft.rglob("*"), draft])
                    draft.rename(package)
                    sync([self.folder, self.folder.parent])
                else:
                    write_whole(claim / "uploading", "")
                    _upload(draft, package, lease)
            finally:
                with suppress(Exception):  # The next claimant tidies what an outage prevents.
                    self._tidy(version, draft, lease)

    def _tidy(self, version: int, draft: Path, lease: Lease) -> None:
        remove(draft)
        lease.check()
        if not self._is_published(version):
            remove(self.package(version))
        remove(lease.folder)
        if isinstance(self.folder, Path):
            self.folder.rmdir()  # Succeeds only if nothing was ever published.


def _upload(draft: Path, package: UPath, lease: Lease) -> None:
    """Upload a package, reading each file back before the commit, and replacing nothing."""

    def send(name: str) -> None:
        lease.check()
        package.fs.put_file(str(draft / name), (package / name).path, mode="create")
        if sha256_of(package / name) != sha256_of(draft / name):
            raise OldfilmError(
                f"{package / name} read back unlike what was sent, so nothing was archived: "
                "check the S3 server, then run the reel again."
            )

    lease.check()
    remove(package)
    list(in_parallel(send, sorted(sizes_under(draft).keys() - {DECLARATION})))
    send(DECLARATION)
    keep_records(package)
