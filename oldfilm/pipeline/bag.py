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

_ALGORITHMS = ["md5", "sha256"]
_TAG_FILES = ["bagit.txt", "bag-info.txt"] + [
    f"{kind}-{algorithm}.txt" for kind in ("manifest", "tagmanifest") for algorithm in _ALGORITHMS
]


def make_bag(folder: Path, name: str) -> None:
    """Move the folder's files into `data/`, and add manifests."""
    about = {
        "External-Identifier": name,
        "External-Description": NOTICE,
        "Bag-Software-Agent": f"oldfilm {version('oldfilm')}",
    }
    bagit.make_bag(str(folder), about, checksums=_ALGORITHMS)


def _open(package: Path) -> bagit.Bag:
    try:
        return bagit.Bag(str(package))
    except (bagit.BagError, ValueError) as error:
        raise OldfilmError(
            f"{package} is not a readable package ({error}): give a version's folder, like REEL/v1."
        ) from error


def is_complete(package: Path) -> bool:
    """Whether every listed file is there, at the right size in all. It reads none, so is quick."""
    try:
        bag = _open(package)
        sizes = [(package / name).stat().st_size for name in bag.payload_entries()]
    except (OldfilmError, FileNotFoundError):
        return False
    return bag.info.get("Payload-Oxum") == f"{sum(sizes)}.{len(sizes)}"


def verify(package: Place) -> list[str]:
    """Check every file of a package against its checksums, and list what is wrong, if anything."""
    folder = local(package)
    bag = _open(folder)
    absent, extra = bag.compare_manifests_with_fs()
    absent += [name for name in _TAG_FILES if not (folder / name).exists()]
    extra += {path.name for path in folder.iterdir()} - {"data", *_TAG_FILES}
    changed = []
    try:
        # `validate` stops at the first kind of fault, and names no file if the total size is off.
        bag._validate_entries(processes=1)
    except bagit.BagValidationError as error:
        changed = [detail.path for detail in error.details]
    problems = dict.fromkeys(changed, "has changed") | dict.fromkeys(absent, "is missing")
    problems |= dict.fromkeys(extra, "is not part of the package")
    return [f"{name} {problem}" for name, problem in sorted(problems.items())]
