"""The checksums of a scan's files."""

import hashlib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from oldfilm.media import Scan
from oldfilm.schemas.manifest import Source, SourceFile, digest


def checksum(path: Path) -> SourceFile:
    with path.open("rb") as file:
        sha256 = hashlib.file_digest(file, "sha256").hexdigest()
        return SourceFile(name=path.name, size=file.tell(), sha256=sha256)


def stamp(scan: Scan) -> str:
    """Changes whenever a file does. Copying can keep the modification time, but not `ctime`."""
    stats = ((path, path.stat()) for path in (*scan.files, *scan.sidecars))
    return digest([(str(path), s.st_size, s.st_mtime_ns, s.st_ctime_ns) for path, s in stats])


def identify(scan: Scan, known: Source | None) -> Source:
    """The scan's checksums, which are `known` if its files have not been touched since."""
    current = stamp(scan)
    if known and known.stamp == current:
        return known
    with ThreadPoolExecutor(4) as pool:
        files, sidecars = (
            tuple(pool.map(checksum, paths)) for paths in (scan.files, scan.sidecars)
        )
    return Source(files=files, sidecars=sidecars, stamp=current)
