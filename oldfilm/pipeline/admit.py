"""Taking a reel in: its name, its lease, its recipe, and whether it is already archived."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from oldfilm.errors import OldfilmError
from oldfilm.media.cube_scan import CubeScan
from oldfilm.pipeline import places
from oldfilm.pipeline.bag import is_complete
from oldfilm.pipeline.opening import AnyScan, check_recipe, extent, open_any
from oldfilm.pipeline.places import Place
from oldfilm.pipeline.source import checksum, identify, ingest_fingerprint
from oldfilm.schemas.manifest import SCAN, Delivery, Manifest, Source
from oldfilm.schemas.provenance import Provenance
from oldfilm.schemas.recipe import Recipe
from oldfilm.store.lease import take_lease
from oldfilm.store.reel import Reel
from oldfilm.store.shelf import Shelf, provenance


@dataclass(frozen=True)
class Order:
    """A request to take one scan to the archive."""

    scan: Place
    archive: Place
    work: Place | None = None
    name: str | None = None
    recipe: Recipe = field(default_factory=Recipe)
    supersede: bool = False


@contextmanager
def admitted(order: Order) -> Iterator[Reel]:
    """Check an order, and hold its reel's lease with the manifest brought up to date."""
    # Whether gaps are allowed may be something that the reel remembers, which needs its name.
    scan = open_any(places.local(order.scan), Recipe(cubes=order.recipe.cubes, allow_gaps=True))
    name = places.reel_name(scan.name if order.name is None else order.name)
    archive = places.local(order.archive)
    folder, shelf = places.work_folder(order.work) / name, Shelf(archive / name)
    for written in (folder, shelf.folder):
        places.check_apart(written, extent(scan))
        places.check_writable(written)
    places.check_apart(shelf.folder, folder)
    places.check_apart(folder, shelf.folder)
    _check_ours(folder)
    for file in (*scan.sidecars, *(scan.headers if isinstance(scan, CubeScan) else ())):
        places.check_packable(file)
    places.check_text(scan.files[0])
    with take_lease(folder) as lease:
        reel = Reel(folder, lease)
        known, archived = reel.get(Source), shelf.last_record()
        remembered = reel.get(Manifest) or archived
        recipe = order.recipe.over(remembered.recipe if remembered else Recipe()).resolved()
        if scan.info.gaps:
            open_any(scan.path, recipe)
        source = identify(scan, known)
        in_store = known is not None and known.identity == source.identity
        # A name is in use once its scan has been ingested whole, or archived. The rest of a
        # stalled copy, or a sidecar that came late, does not make it another scan.
        clash = (known and reel.length and not source.completes(known, more_frames=True)) or (
            archived and not source.completes(archived.source, more_frames=False)
        )
        if clash and not order.supersede:
            raise OldfilmError(
                f"{scan.path} and its sidecars are not those that the reel {name} was made from: "
                "give it another --name, or add --supersede to make it the next version."
            )
        manifest = _manifest(scan, archive, recipe, remembered)
        # Checked before it is remembered, so that a mistyped codebook does not stick.
        if not _holds(shelf.latest(), source, manifest, reel.get(Delivery)):
            check_recipe(recipe, scan.path, manifest.info)
        fingerprints = [receipt.fingerprint for receipt in reel.receipts(SCAN)]
        if not in_store or fingerprints not in ([], [ingest_fingerprint(source, manifest)]):
            reel.forget_scan()
        reel.put(manifest)
        reel.put(source)
        yield reel


def _manifest(
    scan: AnyScan, archive: Path, recipe: Recipe, earlier: Manifest | Provenance | None
) -> Manifest:
    calibration = {}
    if isinstance(scan, CubeScan):
        scan = CubeScan(scan.path, recipe.cubes)
        calibration = {file.name: checksum(file).sha256 for file in scan.calibration}
        if recipe.fps:
            scan.check_unbroken()
    elif not (recipe.fps or scan.info.fps):
        raise OldfilmError(f"{scan.path} states no frame rate: give one, as in --fps 18.")
    return Manifest(
        scan=scan.path,
        destination=archive,
        recipe=recipe,
        info=scan.info,
        codebooks=_hashes(recipe.codebooks, earlier.codebooks if earlier else {}),
        files=_hashes(recipe.files, earlier.files if earlier else {}),
        calibration=calibration,
    )


def _hashes(paths: list[Path], known: dict[str, str]) -> dict[str, str]:
    """An archived reel stays archived when a file that it was made with has since moved away."""
    moved = {str(path): known[str(path)] for path in paths if str(path) in known}
    return moved | {str(path): checksum(path).sha256 for path in paths if path.is_file()}


def _check_ours(folder: Path) -> None:
    """A work folder gets cleared, so it must not be one that the user keeps other things in."""
    if folder.exists() and any(folder.iterdir()) and not any(folder.glob("lease.*")):
        raise OldfilmError(f"{folder} holds files that are not oldfilm's: give another --work.")


def shelf_of(reel: Reel) -> Shelf:
    return Shelf(reel.need(Manifest).destination / reel.name)


def already_archived(reel: Reel) -> Path | None:
    """The latest package, if it is whole and was made from this scan by this recipe.

    Weights and stage versions are left out on purpose: an upgrade reprocesses nothing unasked.
    """
    package = shelf_of(reel).latest()
    records = reel.need(Source), reel.need(Manifest), reel.get(Delivery)
    return package if _holds(package, *records) else None


def _holds(
    package: Path | None, source: Source, manifest: Manifest, delivery: Delivery | None
) -> bool:
    if package is None or (record := provenance(package)) is None:
        return False
    origins: list[Provenance | Delivery] = [record]
    if delivery and delivery.result == record.result:
        origins.append(delivery)
    asked = manifest.recipe, manifest.codebooks, manifest.calibration, manifest.files
    same_recipe = any((o.recipe, o.codebooks, o.calibration, o.files) == asked for o in origins)
    return record.source.identity == source.identity and same_recipe and is_complete(package)
