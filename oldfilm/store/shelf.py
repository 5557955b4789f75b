"""A reel's versions in the archive. They are added whole, and never changed."""

import json
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from oldfilm.errors import OldfilmError
from oldfilm.schemas.provenance import Provenance
from oldfilm.store.durable import sync
from oldfilm.store.lease import take_lease
from oldfilm.store.reel import read_record

PROVENANCE = "provenance.json"


def provenance(package: Path) -> Provenance | None:
    """None if it is lost or is no longer JSON. One from a newer oldfilm is an error."""
    path = package / "data" / PROVENANCE
    try:
        json.loads(path.read_bytes())
    except (FileNotFoundError, ValueError):
        return None
    return read_record(path, Provenance)


@dataclass(frozen=True)
class Shelf:
    folder: Path

    def versions(self) -> list[int]:
        names = (path.name for path in self.folder.glob("v*"))
        return sorted(int(name[1:]) for name in names if re.fullmatch("v[1-9][0-9]*", name))

    def package(self, version: int) -> Path:
        return self.folder / f"v{version}"

    def latest(self) -> Path | None:
        return self.package(versions[-1]) if (versions := self.versions()) else None

    def last_record(self) -> Provenance | None:
        """Of the newest version that still has one."""
        records = (provenance(self.package(version)) for version in reversed(self.versions()))
        return next(filter(None, records), None)

    @contextmanager
    def publishing(self, version: int) -> Iterator[Path]:
        """Claim a version, and give a hidden folder that becomes it if the block succeeds."""
        claim, package = self.folder / f".v{version}.claim", self.package(version)
        draft = claim / "draft"
        with take_lease(claim):
            try:
                if package.exists():
                    raise OldfilmError(f"Another run has just published {package}: run again.")
                shutil.rmtree(draft, ignore_errors=True)  # What a killed run left.
                draft.mkdir()
                yield draft
                sync([*draft.rglob("*"), draft])
                draft.rename(package)
                sync([self.folder, self.folder.parent])
            finally:
                shutil.rmtree(claim, ignore_errors=True)
                with suppress(OSError):
                    self.folder.rmdir()  # Succeeds only if nothing was ever published.
