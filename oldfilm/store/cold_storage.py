"""Packages in S3's Glacier classes, which can be listed but not read until they are restored.

To know that a reel is archived, oldfilm reads three small files of its package. It keeps a copy of
each in the scratch folder, and has S3 restore them if it has none.
"""

import gzip
import zlib
from contextlib import suppress
from pathlib import Path

from upath import UPath

from oldfilm.errors import ColdStorage
from oldfilm.schemas.location import Location
from oldfilm.schemas.manifest import digest
from oldfilm.store.files import naming_cold, replacing, s3_code, scratch

RECORDS = "data/provenance.json", "manifest-sha256.txt", "bag-info.txt"
_RESTORED_DAYS = 7


def read_from_package(package: Location, name: str) -> bytes:
    """A small file of a package. A copy is found by ETag, so it never stands for another file."""
    if isinstance(package, Path) or name not in RECORDS:
        return (package / name).read_bytes()
    file = package / name
    copy = scratch("records", digest(str(file), package.fs.info(file.path).get("ETag")))
    with suppress(OSError, EOFError, zlib.error):
        return gzip.decompress(copy.read_bytes())
    try:
        with naming_cold(file):
            data = file.read_bytes()
    except ColdStorage:
        raise ColdStorage(
            f"{package} is in cold storage, and this machine has no copy of its records. "
            + _restore_records(package)
        ) from None
    with suppress(OSError), replacing(copy) as part:
        part.write_bytes(gzip.compress(data, 1))
    return data


def keep_records(package: UPath) -> None:
    """Copy a new package's records, before a lifecycle rule can move them."""
    for name in RECORDS:
        with suppress(Exception):  # It is published, whatever becomes of this.
            read_from_package(package, name)


def _restore_records(package: UPath) -> str:
    """Ask S3 to make a package's records readable, and say in a sentence what happens next."""
    for name in RECORDS:
        bucket, key, _ = package.fs.split_path(path := (package / name).path)
        storage = package.fs.info(path)["StorageClass"]
        days = {} if storage == "INTELLIGENT_TIERING" else {"Days": _RESTORED_DAYS}
        try:
            package.fs.call_s3("restore_object", Bucket=bucket, Key=key, RestoreRequest=days)
        except OSError as error:  # It may be readable already, or on its way.
            if s3_code(error) not in ("InvalidObjectState", "RestoreAlreadyInProgress"):
                return f"Allow s3:RestoreObject, or restore {', '.join(RECORDS)} yourself."
    return "S3 has been asked to restore them, which takes hours: a later run goes on."
