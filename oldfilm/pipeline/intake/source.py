"""A scan's files, wherever they lie: listing them, opening them, and their checksums."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import product
from pathlib import Path

from oldfilm import media
from oldfilm.errors import ScanError
from oldfilm.imaging.threads import in_parallel
from oldfilm.media.discovery.checksum_list import Checksum
from oldfilm.media.discovery.folders import entries, folder_cache
from oldfilm.media.discovery.listing import (
    Listing,
    Recorded,
    list_pictures,
    list_reel,
    may_hold_sound,
)
from oldfilm.media.envi.cube_listing import data_files, find_cubes, find_reference
from oldfilm.media.envi.cube_scan import CubeScan
from oldfilm.pipeline.intake.preflight import AnyScan, open_any
from oldfilm.schemas.location import Location
from oldfilm.schemas.manifest import Manifest, Source, SourceFile, digest
from oldfilm.schemas.recipe import Recipe
from oldfilm.store import paths
from oldfilm.store.s3_cache import FileTree, S3Cache, file_tree
from oldfilm.store.versions import ArchiveVersions

type Listed = Listing | CubeScan

_MOST_NAMED = 50


@contextmanager
def scan_tree(place: Location) -> Iterator[FileTree]:
    """A scan, and the folders around it in which its frames, sound and checksums may lie."""
    with file_tree(place) as tree:
        if isinstance(tree, S3Cache):
            own = tree.path
            for above in filter(tree.holds, tree.path.parents[:3]):
                tree.list(above)
                for inner in entries(above)[1] if above.exists() else ():
                    if inner != own and may_hold_sound(inner, own):
                        tree.list(inner)
                own = above
        yield tree


def sidecar_names(source: Source | None) -> Recorded:
    return tuple(file.name for file in source.sidecars) if source else None


def archived_source(tree: FileTree, archive: Location, name: str | None) -> Source | None:
    """The film that the latest package of this scan's reel was made from, if there is one."""
    if find_cubes(tree.path):
        return None
    name = paths.reel_name(list_pictures(tree.path, False, True).name if name is None else name)
    record = ArchiveVersions(paths.inside(archive, name)).last_record()
    return record.source if record else None


def list_in(tree: FileTree, recipe: Recipe, known: Source | None, *, alone: bool = False) -> Listed:
    """A film by its names alone, with any sidecars that are `known`, or cubes by their headers."""
    if not (headers := find_cubes(tree.path)):
        recorded = sidecar_names(known)
        return list_reel(tree.path, alone=alone, allow_gaps=recipe.allow_gaps, recorded=recorded)
    with folder_cache():
        for header, kind in product(headers, ("white", "dark")):
            with suppress(ScanError):  # Opening the cube says so, if it needs that reference.
                headers += filter(None, [find_reference(header, kind)])
        tree.fetch(file for header in headers for file in (header, *data_files(header)))
    return CubeScan(tree.path, recipe.cubes)


def open_in(
    tree: FileTree, recipe: Recipe, known: Source | None, *, alone: bool = False
) -> AnyScan:
    if isinstance(tree, S3Cache):
        listed = list_in(tree, recipe, known, alone=alone)
        tree.fetch([*listed.files, *listed.sidecars])
    return open_any(tree.path, recipe, alone=alone, recorded=sidecar_names(known))


def checksum(path: Path, supplied: Sequence[Checksum] = ()) -> SourceFile:
    """A file's record. Raises ScanError unless the file matches what was `supplied` for it."""
    sha256, size = media.verified_sha256(path, supplied), path.stat().st_size
    return SourceFile(name=path.name, size=size, sha256=sha256, supplied=_spelt(supplied))


def _spelt(supplied: Sequence[Checksum]) -> tuple[str, ...]:
    return tuple(sorted({f"{each.algorithm}:{each.digest}" for each in supplied}))


def stamp(scan: AnyScan | Listing, tree: FileTree | None = None) -> str:
    """A hash that changes whenever one of the scan's files does."""
    tree = tree or FileTree(scan.path)
    return digest([(str(tree.place(p)), *tree.marks(p)) for p in (*scan.files, *scan.sidecars)])


def identify(scan: Listed, tree: FileTree, known: Source | None) -> Source:
    """The scan's checksums, which are `known` if its files have not been touched since."""
    current, supplied = stamp(scan, tree), {}
    if isinstance(scan, Listing):
        supplied = media.supplied_checksums(scan, tree.fetch)
    files = [*scan.files, *scan.sidecars]
    if known and known.stamp == current:
        checked = zip(files, (*known.files, *known.sidecars), strict=True)
        if all(file.supplied == _spelt(supplied.get(path, ())) for path, file in checked):
            return known
    tree.fetch(files)
    sums = tuple(in_parallel(lambda path: checksum(path, supplied.get(path, ())), files))
    return Source(files=sums[: len(scan.files)], sidecars=sums[len(scan.files) :], stamp=current)


def left_out(scan: Listed, tree: FileTree, recipe: Recipe) -> tuple[str, ...]:
    """A sentence on each file that is passed over, unless it is empty, as a marker is."""
    notes, used = [], recipe.files
    for path, reason in scan.left_out.items():
        with suppress(OSError):
            if not tree.marks(path)[0] or path.resolve() in used:
                continue
        notes.append(f"{os.fsencode(path.name).decode(errors='replace')} {reason}")
    more = len(notes) - _MOST_NAMED
    return *notes[:_MOST_NAMED], *[f"{more} more files are not carried."] * (more > 0)


def ingest_fingerprint(source: Source, manifest: Manifest) -> str:
    """All that the scan's layers depend on."""
    reading = manifest.recipe.cubes.model_dump(mode="json") if manifest.info.cubes else None
    return digest(source.identity, reading, manifest.calibration)
