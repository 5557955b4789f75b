"""Taking a reel in: its name, its lease, its recipe, and whether it is already archived."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from oldfilm.errors import OldfilmError, ScanError
from oldfilm.media.envi.cube_scan import CubeScan
from oldfilm.pipeline.intake.disk_space import check_disk_space
from oldfilm.pipeline.intake.preflight import check_recipe, extent
from oldfilm.pipeline.intake.request import Memory, RunRequest
from oldfilm.pipeline.intake.source import (
    Listed,
    checksum,
    identify,
    ingest_fingerprint,
    list_in,
    open_in,
    stamp,
    viewing_scan,
)
from oldfilm.schemas.location import Location
from oldfilm.schemas.manifest import SCAN, Delivery, Manifest, Pause, Source, digest
from oldfilm.schemas.provenance import Provenance
from oldfilm.schemas.recipe import Recipe
from oldfilm.schemas.scan import ScanInfo
from oldfilm.store import paths
from oldfilm.store.bag import is_complete
from oldfilm.store.files import names_in
from oldfilm.store.lease import take_lease
from oldfilm.store.reel import Reel
from oldfilm.store.s3_cache import S3Cache, View, drop_downloads
from oldfilm.store.versions import ArchiveVersions, provenance


@contextmanager
def registered(order: RunRequest, *, ahead: bool = False) -> Iterator[Reel]:
    """Check an order, and hold its reel's lease with the manifest brought up to date.

    `ahead` says that the reel's flow will follow, and can use what was downloaded of the scan.
    """
    place = paths.resolve_location(order.scan)
    # Whether gaps are allowed may be something that the reel remembers, which needs its name.
    lenient = Recipe(cubes=order.recipe.cubes, allow_gaps=True)
    with ExitStack() as stack:
        try:
            with viewing_scan(place) as view:
                scan = list_in(view, lenient)
                folder = _check_places(order, scan, view)
                info, frames = _facts(Reel(folder), scan, view, lenient)
                reel = Reel(folder, stack.enter_context(take_lease(folder)))
                _remember(reel, order, scan, view, info, frames)
        except ScanError:
            drop_downloads(place)
            raise
        try:
            yield reel
        finally:
            if not ahead or already_archived(reel) or pending_hold(reel):
                drop_downloads(place)


def _check_places(order: RunRequest, scan: Listed, view: View) -> Location:
    """Returns the reel's work folder."""
    name = paths.reel_name(scan.name if order.name is None else order.name)
    folder = paths.inside(paths.work_folder(order.work), name)
    archived_versions = paths.inside(paths.resolve_location(order.archive), name)
    for written in (folder, archived_versions):
        paths.check_apart(written, view.place(extent(scan)))
        paths.check_writable(written)
    paths.check_apart(archived_versions, folder)
    paths.check_apart(folder, archived_versions)
    # A work folder gets cleared, so it must not be one that the user keeps other things in.
    names = names_in(folder)
    if names and not any(n.startswith("lease.") or n == "manifest.json" for n in names):
        raise OldfilmError(f"{folder} holds files that are not oldfilm's: give another --work.")
    for file in (*scan.sidecars, *(scan.headers if isinstance(scan, CubeScan) else ())):
        paths.check_packable(file)
        for written in (folder, archived_versions):
            paths.inside(written, file.name)
    paths.check_text(scan.files[0])
    return folder


def _facts(reel: Reel, scan: Listed, view: View, recipe: Recipe) -> tuple[ScanInfo, int]:
    """What the scan is, and its length. One in S3 is not downloaded again to learn that."""
    known = reel.get(Source) if isinstance(view, S3Cache) else None
    if known and known.stamp == stamp(scan, view) and (earlier := reel.get(Manifest)):
        return earlier.info, reel.length or len(scan.files)
    opened = open_in(view, recipe)
    return opened.info, opened.expected_frames or 0


def _remember(
    reel: Reel, order: RunRequest, scan: Listed, view: View, info: ScanInfo, frames: int
) -> None:
    archived_versions = ArchiveVersions(paths.resolve_location(order.archive) / reel.name)
    known, archived = reel.get(Source), archived_versions.last_record()
    memory = reel.get(Manifest) or archived
    recipe = order.recipe_for(memory, archived=archived is not None)
    if info.gaps:
        list_in(view, recipe)
    source = identify(scan, view, known)
    # A name is in use once its scan has been ingested whole, or archived. The rest of a
    # stalled copy, or a late or corrected sidecar, does not make it another scan.
    clash = (known and reel.length and not source.completes(known, archived=False)) or (
        archived and not source.completes(archived.source, archived=True)
    )
    if clash and not order.supersede:
        raise OldfilmError(
            f"{scan.path} and its sidecars are not those that the reel {reel.name} was made from: "
            "give `oldfilm run` another --name for it, or --supersede to make it the next version."
        )
    manifest = _manifest(order, scan, info, recipe, memory)
    latest, delivery = archived_versions.latest(), reel.get(Delivery)
    if order.beside is not None and memory:
        # Nobody asked for this run, so weights or a codebook that were replaced do not count.
        unmoved = manifest.model_copy(update={"codebooks": memory.codebooks, "files": memory.files})
        manifest = unmoved if _holds(latest, source, unmoved, delivery) else manifest
    # Checked before it is remembered, so that a mistyped codebook does not stick.
    is_done = not order.redo and _holds(latest, source, manifest, delivery)
    if not is_done:
        check_recipe(recipe, scan.path, manifest.info)
    fingerprints = [receipt.fingerprint for receipt in reel.receipts(SCAN)]
    in_store = known is not None and known.identity == source.identity
    if not in_store or fingerprints not in ([], [ingest_fingerprint(source, manifest)]):
        reel.forget_scan()
    if not is_done:
        check_disk_space(reel, manifest, frames)
    reel.put(manifest)
    reel.put(source)


def _manifest(
    order: RunRequest, scan: Listed, info: ScanInfo, recipe: Recipe, memory: Memory | None
) -> Manifest:
    calibration = {}
    if isinstance(scan, CubeScan):
        scan = CubeScan(scan.path, recipe.cubes)
        info = scan.info
        calibration = {file.name: checksum(file).sha256 for file in scan.calibration}
        if recipe.fps:
            scan.check_unbroken()
    elif not (recipe.fps or info.fps):
        raise OldfilmError(
            f"{scan.path} states no frame rate: give one, as in --fps 18, or `fps: 18` in a recipe."
        )
    return Manifest(
        scan=paths.resolve_location(order.scan),
        destination=paths.resolve_location(order.archive),
        recipe=recipe,
        info=info,
        codebooks=_hashes(recipe.codebooks, memory.codebooks if memory else {}),
        files=_hashes(recipe.files, memory.files if memory else {}),
        calibration=calibration,
        **order.decisions(memory),
    )


def _hashes(paths: list[Path], known: dict[str, str]) -> dict[str, str]:
    """An archived reel stays archived when a file that it was made with has since moved away."""
    moved = {str(path): known[str(path)] for path in paths if str(path) in known}
    return moved | {str(path): checksum(path).sha256 for path in paths if path.is_file()}


def asked_of(reel: Reel) -> str:
    """A hash of the scan, and of all that has been decided about it."""
    return digest(reel.need(Source).identity, reel.need(Manifest).model_dump(mode="json"))


def pending_hold(reel: Reel) -> Pause | None:
    """Why the reel needs a person, if it does and nothing has changed since."""
    pause = reel.get(Pause)
    return pause if pause and pause.asked == asked_of(reel) else None


def versions_of(reel: Reel) -> ArchiveVersions:
    return ArchiveVersions(reel.need(Manifest).destination / reel.name)


def already_archived(reel: Reel) -> Location | None:
    """The latest package, if it is whole and was made from this scan by this recipe.

    Weights and stage versions are left out on purpose: an upgrade reprocesses nothing unasked.
    """
    package, source = versions_of(reel).latest(), reel.get(Source)
    held = source and _holds(package, source, reel.need(Manifest), reel.get(Delivery))
    return package if held else None


def _holds(
    package: Location | None, source: Source, manifest: Manifest, delivery: Delivery | None
) -> bool:
    if package is None or (record := provenance(package)) is None:
        return False
    origins: list[Provenance | Delivery] = [record]
    if delivery and delivery.result == record.result:
        origins.append(delivery)
    asked = manifest.recipe, manifest.codebooks, manifest.calibration, manifest.files
    same_recipe = any((o.recipe, o.codebooks, o.calibration, o.files) == asked for o in origins)
    return record.source.identity == source.identity and same_recipe and is_complete(package)
