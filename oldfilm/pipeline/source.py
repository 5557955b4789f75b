"""The checksums of a scan's files."""

from collections.abc import Sequence
from pathlib import Path

from oldfilm import media
from oldfilm.imaging.threads import in_parallel
from oldfilm.media.checksums import Checksum
from oldfilm.pipeline.opening import AnyScan
from oldfilm.schemas.manifest import Manifest, Source, SourceFile, digest


def checksum(path: Path, supplied: Sequence[Checksum] = ()) -> SourceFile:
    """Raises ScanError unless the file matches what was `supplied` for it."""
    sha256, size = media.verified_sha256(path, supplied), path.stat().st_size
    return SourceFile(name=path.name, size=size, sha256=sha256, supplied=_spelt(supplied))


def _spelt(supplied: Sequence[Checksum]) -> tuple[str, ...]:
    return tuple(sorted({f"{each.algorithm}:{each.digest}" for each in supplied}))


def stamp(scan: AnyScan) -> str:
    """Changes whenever a file does. Copying can keep the modification time, but not `ctime`."""
    stats = ((path, path.stat()) for path in (*scan.files, *scan.sidecars))
    return digest([(str(path), s.st_size, s.st_mtime_ns, s.st_ctime_ns) for path, s in stats])


def identify(scan: AnyScan, known: Source | None) -> Source:
    """The scan's checksums, which are `known` if its files have not been touched since."""
    current = stamp(scan)
    supplied = media.supplied_checksums(scan) if isinstance(scan, media.Scan) else {}
    paths = [*scan.files, *scan.sidecars]
    if known and known.stamp == current:
        checked = zip(paths, (*known.files, *known.sidecars), strict=True)
        if all(file.supplied == _spelt(supplied.get(path, ())) for path, file in checked):
            return known
    sums = tuple(in_parallel(lambda path: checksum(path, supplied.get(path, ())), paths))
    return Source(files=sums[: len(scan.files)], sidecars=sums[len(scan.files) :], stamp=current)


def ingest_fingerprint(source: Source, manifest: Manifest) -> str:
    """All that the scan's layers depend on."""
    reading = manifest.recipe.cubes.model_dump(mode="json") if manifest.info.cubes else None
    return digest(source.identity, reading, manifest.calibration)
