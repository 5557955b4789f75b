"""A scan's files, wherever they lie: listing them, opening them, and their checksums."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import product
from pathlib import Path

from oldfilm import media
from oldfilm.errors import ScanError
from oldfilm.imaging.threads import in_parallel
from oldfilm.media.discovery.checksums import Checksum, checksum_lists
from oldfilm.media.discovery.listing import Listing, entries, list_reel, may_hold_sound, one_look
from oldfilm.media.envi.cube_listing import data_files, find_cubes, find_reference
from oldfilm.media.envi.cube_scan import CubeScan
from oldfilm.pipeline.intake.preflight import AnyScan, open_any
from oldfilm.schemas.location import Location
from oldfilm.schemas.manifest import Manifest, Source, SourceFile, digest
from oldfilm.schemas.recipe import Recipe
from oldfilm.store.s3_cache import S3Cache, View, viewing

Listed = Listing | CubeScan


@contextmanager
def viewing_scan(place: Location) -> Iterator[View]:
    """A scan, and the folders around it in which its frames, sound and checksums may lie."""
    with viewing(place) as view:
        if isinstance(view, S3Cache):
            own = view.path
            for above in filter(view.holds, view.path.parents[:3]):
                view.list(above)
                for inner in entries(above)[1] if above.exists() else ():
                    if inner != own and may_hold_sound(inner, own):
                        view.list(inner)
                own = above
        yield view


def list_in(view: View, recipe: Recipe, *, alone: bool = False) -> Listed:
    """A film is listed by names alone, and cubes by their headers."""
    if not (headers := find_cubes(view.path)):
        return list_reel(view.path, alone=alone, allow_gaps=recipe.allow_gaps)
    with one_look():
        for header, kind in product(headers, ("white", "dark")):
            with suppress(ScanError):  # Opening the cube says so, if it needs that reference.
                headers += filter(None, [find_reference(header, kind)])
        view.fetch(file for header in headers for file in (header, *data_files(header)))
    return CubeScan(view.path, recipe.cubes)


def open_in(view: View, recipe: Recipe, *, alone: bool = False) -> AnyScan:
    if isinstance(view, S3Cache):
        listed = list_in(view, recipe, alone=alone)
        view.fetch([*listed.files, *listed.sidecars])
    return open_any(view.path, recipe, alone=alone)


def checksum(path: Path, supplied: Sequence[Checksum] = ()) -> SourceFile:
    """Raises ScanError unless the file matches what was `supplied` for it."""
    sha256, size = media.verified_sha256(path, supplied), path.stat().st_size
    return SourceFile(name=path.name, size=size, sha256=sha256, supplied=_spelt(supplied))


def _spelt(supplied: Sequence[Checksum]) -> tuple[str, ...]:
    return tuple(sorted({f"{each.algorithm}:{each.digest}" for each in supplied}))


def stamp(scan: AnyScan | Listing, view: View | None = None) -> str:
    """Changes whenever one of the scan's files does."""
    view = view or View(scan.path)
    return digest([(str(view.place(p)), *view.marks(p)) for p in (*scan.files, *scan.sidecars)])


def supplied_for(scan: Listed, view: View) -> dict[Path, list[Checksum]]:
    if isinstance(scan, CubeScan):
        return {}
    view.fetch(checksum_lists(scan))
    return media.supplied_checksums(scan)


def identify(scan: Listed, view: View, known: Source | None) -> Source:
    """The scan's checksums, which are `known` if its files have not been touched since."""
    current, supplied = stamp(scan, view), supplied_for(scan, view)
    paths = [*scan.files, *scan.sidecars]
    if known and known.stamp == current:
        checked = zip(paths, (*known.files, *known.sidecars), strict=True)
        if all(file.supplied == _spelt(supplied.get(path, ())) for path, file in checked):
            return known
    view.fetch(paths)
    sums = tuple(in_parallel(lambda path: checksum(path, supplied.get(path, ())), paths))
    return Source(files=sums[: len(scan.files)], sidecars=sums[len(scan.files) :], stamp=current)


def ingest_fingerprint(source: Source, manifest: Manifest) -> str:
    """All that the scan's layers depend on."""
    reading = manifest.recipe.cubes.model_dump(mode="json") if manifest.info.cubes else None
    return digest(source.identity, reading, manifest.calibration)
