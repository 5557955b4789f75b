"""BagIt bags (RFC 8493): making them, and checking their fixity on a disk or in S3."""

import logging
import re
import unicodedata
from collections import defaultdict
from importlib.metadata import version
from pathlib import Path

import bagit

from oldfilm.errors import OldfilmError
from oldfilm.hashing import digests_of
from oldfilm.imaging.threads import in_parallel
from oldfilm.schemas.location import Location
from oldfilm.schemas.provenance import NOTICE
from oldfilm.store.files import sizes_under
from oldfilm.store.paths import Place, resolve_location
from oldfilm.store.versions import DECLARATION

logging.getLogger("bagit").setLevel(logging.CRITICAL)

_ALGORITHMS = ["md5", "sha256"]
_MANIFESTS = {
    f"{kind}-{algorithm}.txt": algorithm
    for kind in ("manifest", "tagmanifest")
    for algorithm in _ALGORITHMS
}
_ABOUT = "bag-info.txt"
_TAG_FILES = [DECLARATION, _ABOUT, *_MANIFESTS]


def make_bag(folder: Path, name: str) -> None:
    """Move the folder's files into `data/`, and add manifests."""
    about = {
        "External-Identifier": name,
        "External-Description": NOTICE,
        "Bag-Software-Agent": f"oldfilm {version('oldfilm')}",
    }
    bagit.make_bag(str(folder), about, checksums=_ALGORITHMS)


def _composed(name: str) -> str:
    """Some file systems spell accents their own way."""
    return unicodedata.normalize("NFC", name)


def _text(file: Location) -> str:
    return file.read_bytes().decode(errors="replace")


def _listed(manifest: Location) -> dict[str, str]:
    lines = re.findall(r"^(\S+)[ \t]+(.+?)\r?$", _text(manifest), re.MULTILINE)
    return {_composed(name): value.lower() for value, name in lines}


def is_complete(package: Location) -> bool:
    """Whether every listed file is there, at the right size in all. It reads none, so is quick."""
    found = {_composed(name): size for name, size in sizes_under(package).items()}
    if not found.keys() >= set(_TAG_FILES):
        return False
    listed = _listed(package / "manifest-sha256.txt")
    total = f"Payload-Oxum: {sum(found.get(name, 0) for name in listed)}.{len(listed)}"
    return found.keys() >= listed.keys() and total in _text(package / _ABOUT).splitlines()


def verify(package: Place) -> list[str]:
    """Check every file of a package against its checksums, and list what is wrong, if anything."""
    folder = resolve_location(package)
    if not (folder / DECLARATION).exists():
        raise OldfilmError(
            f"{folder} is not a readable package, as it has no {DECLARATION}: "
            "give a version's folder, like REEL/v1."
        )
    found = {_composed(name): name for name in sizes_under(folder)}
    expected = defaultdict[str, dict[str, str]](dict, {name: {} for name in _TAG_FILES})
    for manifest in _MANIFESTS.keys() & found:
        for name, value in _listed(folder / manifest).items():
            expected[name][_MANIFESTS[manifest]] = value

    def problem(name: str) -> str | None:
        if name not in expected:
            return f"{name} is not part of the package"
        if name not in found:
            return f"{name} is missing"
        intact = digests_of(folder / found[name], list(expected[name])) == expected[name]
        return None if intact else f"{name} has changed"

    return list(filter(None, in_parallel(problem, sorted({*found, *expected}))))
