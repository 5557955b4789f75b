"""The checksums of a scan's files."""

import hashlib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from oldfilm.pipeline.opening import AnyScan
from oldfilm.schemas.manifest import Manifest, Source, SourceFile, digest


def checksum(path: Path) -> SourceFile:
    with path.open("rb") as file:
        sha256 = hashlib.file_digest(file, "sha256").hexdigest()
        return SourceFile(name=path.name, size=file.tell(), sha256=sha256)


def stamp(scan: AnyScan) -> str:
    """Changes whenever a file does. Copying can keep the modification time, but not `ctime`."""
    stats = ((path, path.stat()) for path in (*scan.files, *scan.sidecars))
    return digest([(str(path), s.st_size, s.st_mtime_ns, s.st_ctime_ns) for path, s in stats])


def identify(scan: AnyScan, known: Source | None) -> Source:
    """The scan's checksums, which are `known` if its files have not been touched since."""
    current = stamp(scan)
    if known and known.stamp == current:
        return known
    with ThreadPoolExecutor(4) as pool:
        files, sidecars = (
            tuple(pool.map(checksum, paths)) for paths in (scan.files, scan.sidecars)
        )
    return Source(files=files, sidecars=sidecars, stamp=current)


def ingest_fingerprint(source: Source, manifest: Manifest) -> str:
    """All that the scan's layers depend on."""
    reading = manifest.recipe.cubes.model_dump(mode="json") if manifest.info.cubes else None
    return digest(source.identity, reading, manifest.calibration)
