"""BagIt bags (RFC 8493): making them, and checking their fixity."""

import logging
from importlib.metadata import version
from pathlib import Path

import bagit

from oldfilm.errors import OldfilmError
from oldfilm.pipeline.places import Place, local
from oldfilm.schemas.provenance import NOTICE

# What it logs of a damaged bag, `verify` returns.
logging.getLogger("bagit").setLevel(logging.CRITICAL)

_PROBLEMS = {
    bagit.ChecksumMismatch: "has changed",
    bagit.FileMissing: "is missing",
    bagit.UnexpectedFile: "is not part of the package",
}


def make_bag(folder: Path, name: str) -> None:
    """Move the folder's files into `data/`, and add manifests."""
    about = {
        "External-Identifier": name,
        "External-Description": NOTICE,
        "Bag-Software-Agent": f"oldfilm {version('oldfilm')}",
    }
    bagit.make_bag(str(folder), about, checksums=["md5", "sha256"])


def _open(package: Path) -> bagit.Bag:
    try:
        return bagit.Bag(str(package))
    except (bagit.BagError, ValueError) as error:
        raise OldfilmError(
            f"{package} is not a readable package ({error}): give a version's folder, like REEL/v1."
        ) from error


def is_complete(package: Path) -> bool:
    """Whether every file is there at its size. This is quick, because it reads none."""
    try:
        bag = _open(package)
        return bag.is_valid(completeness_only=True)
    except OldfilmError:
        return False


def verify(package: Place) -> list[str]:
    """Check every file of a package against its checksums, and list what is wrong, if anything."""
    folder = local(package)
    bag = _open(folder)
    problems = {f"{name} is missing" for name in _TAG_FILES if not (folder / name).exists()}
    strays = {path.name for path in folder.iterdir()} - {"data", *_TAG_FILES}
    problems |= {f"{name} is not part of the package" for name in strays}
    # With the total size in hand, the library reports only that, and names no file.
    bag.info.pop("Payload-Oxum", None)
    try:
        bag.validate()
    except bagit.BagError as error:
        details = getattr(error, "details", [])
        problems |= {f"{d.path} {_PROBLEMS[type(d)]}" for d in details} or {str(error)}
    return sorted(problems)


_TAG_FILES = ["bagit.txt", "bag-info.txt"] + [
    f"{kind}-{algorithm}.txt"
    for kind in ("manifest", "tagmanifest")
    for algorithm in ("md5", "sha256")
]
