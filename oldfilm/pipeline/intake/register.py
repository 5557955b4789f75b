"""Taking a reel in: its name, its lease, its recipe and its state."""

import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from oldfilm.errors import Busy, OldfilmError, S3Fault, ScanError
from oldfilm.media.discovery.listing import list_pictures
from oldfilm.media.envi.cube_scan import CubeScan
from oldfilm.pipeline.intake.disk_space import check_disk_space
from oldfilm.pipeline.intake.edit_lists import with_list_beside
from oldfilm.pipeline.intake.preflight import check_recipe, extent, is_picture
from oldfilm.pipeline.intake.recipes import recipe_by
from oldfilm.pipeline.intake.request import RunRequest
from oldfilm.pipeline.intake.source import (
    Listed,
    archived_source,
    checksum,
    identify,
    ingest_fingerprint,
    left_out,
    list_in,
    open_in,
    scan_tree,
    stamp,
)
from oldfilm.pipeline.shots import check_cuts
from oldfilm.progress import log
from oldfilm.reel.revision import check_revision
from oldfilm.reel.state import (
    already_archived,
    package_holding,
    pending_hold,
    record_sighting,
    record_state,
    remembered,
    state_of,
)
from oldfilm.schemas.location import Location
from oldfilm.schemas.manifest import SCAN, Manifest, Source
from oldfilm.schemas.recipe import Recipe
from oldfilm.schemas.scan import ScanInfo
from oldfilm.store import paths
from oldfilm.store.durable import write_whole
from oldfilm.store.files import names_in
from oldfilm.store.lease import take_lease
from oldfilm.store.reel import Reel
from oldfilm.store.s3_cache import FileTree, S3Cache, drop_downloads
from oldfilm.store.versions import ArchiveVersions

_MARKER = ".oldfilm-reel"
_LEASE_FILES = re.compile(r"lease\.(lock|token|[0-9]+)|\.[0-9a-f]{32}\.part")


@contextmanager
def registered(request: RunRequest, *, ahead: bool = False) -> Iterator[Reel]:
    """Check a request, and hold its reel's lease with the manifest and state brought up to date.

    `ahead` says that the reel's flow will follow, and can use what was downloaded of the scan.
    """
    place = paths.resolve_location(request.scan)
    # Whether gaps are allowed may be something that the reel remembers, which needs its name.
    lenient = Recipe(cubes=request.recipe.cubes, allow_gaps=True)
    with ExitStack() as stack:
        try:
            with ExitStack() as looking:
                with _refusal_recorded(request, request.name):
                    tree = looking.enter_context(scan_tree(place))
                    archive = paths.resolve_location(request.archive)
                    kept = (
                        None if request.supersede else archived_source(tree, archive, request.name)
                    )
                    scan = list_in(tree, lenient, kept)
                folder = _check_places(request, scan, tree)
                with _refusal_recorded(request, folder.name), ExitStack() as leasing:
                    info, frames = _facts(Reel(folder), scan, tree, lenient, kept)
                    _claim(folder)
                    reel = Reel(folder, leasing.enter_context(take_lease(folder)))
                    check_revision(reel, request.seen)
                    _remember(reel, request, scan, tree, info, frames)
                    stack.enter_context(leasing.pop_all())
        except ScanError:
            drop_downloads(place)
            raise
        try:
            yield reel
        finally:
            if not ahead or already_archived(reel) or pending_hold(reel):
                drop_downloads(place)


@contextmanager
def _refusal_recorded(request: RunRequest, name: str | None) -> Iterator[None]:
    """Have `status` list a scan that is refused. A path that leads nowhere is no reel."""
    try:
        yield
    except Busy, S3Fault:
        raise
    except OldfilmError as error:
        with suppress(OldfilmError, OSError):
            scan, work = paths.resolve_location(request.scan), paths.work_folder(request.work)
            whole = scan.parent if is_picture(Path(scan.name)) else scan
            paths.check_apart(work, whole)
            name = paths.reel_name(name or (whole.stem if whole.is_file() else whole.name))
            if scan.exists():
                places = scan, paths.resolve_location(request.archive)
                record_sighting(Reel(paths.inside(work, name)), "refused", str(error), *places)
        raise


def _check_places(request: RunRequest, scan: Listed, tree: FileTree) -> Location:
    """Returns the reel's work folder."""
    name = paths.reel_name(scan.name if request.name is None else request.name)
    folder = paths.inside(paths.work_folder(request.work), name)
    versions = paths.inside(paths.resolve_location(request.archive), name)
    for written in (folder, versions):
        paths.check_apart(written, tree.place(extent(scan)))
        paths.check_writable(written)
    paths.check_apart(versions, folder)
    paths.check_apart(folder, versions)
    if not _is_ours(folder):
        raise OldfilmError(f"{folder} holds files that are not oldfilm's: give another --work.")
    with _refusal_recorded(request, name):
        for file in (*scan.sidecars, *(scan.headers if isinstance(scan, CubeScan) else ())):
            paths.check_packable(file)
            for written in (folder, versions):
                paths.inside(written, file.name)
        paths.check_text(scan.files[0])
    return folder


def _is_ours(folder: Location) -> bool:
    """Whether a folder is safe to work in and clear, as the user keeps nothing else there."""
    names = names_in(folder)
    if _MARKER in names or all(map(_LEASE_FILES.fullmatch, names)):
        return True
    with suppress(OldfilmError):  # Earlier releases left no marker.
        return Reel(folder).get(Manifest) is not None
    return False


def _claim(folder: Location) -> None:
    if not (folder / _MARKER).exists():
        write_whole(folder / _MARKER, "oldfilm keeps a reel's work here, and may clear it.\n")


def _facts(
    reel: Reel, scan: Listed, tree: FileTree, recipe: Recipe, kept: Source | None
) -> tuple[ScanInfo, int]:
    """What the scan is, and its length. One in S3 is not downloaded again to learn that."""
    known = reel.get(Source) if isinstance(tree, S3Cache) else None
    earlier = known and known.stamp == stamp(scan, tree) and reel.get(Manifest)
    if earlier and not earlier.recipe.transfer:  # Which hides the scan's own.
        return earlier.info, reel.length or len(scan.files)
    opened = open_in(tree, recipe, kept)
    return opened.info, opened.expected_frames or 0


def _remember(
    reel: Reel, request: RunRequest, scan: Listed, tree: FileTree, info: ScanInfo, frames: int
) -> None:
    place, destination = map(paths.resolve_location, (request.scan, request.archive))
    known, stored = reel.get(Source), reel.get(Manifest)
    archived = ArchiveVersions(destination / reel.name).last_record()
    memory = remembered(reel, place, destination)
    is_nightly = request.beside is not None
    if request.looks_beside and not is_nightly:
        # With no file, one that comes later is all edits. One that has gone takes nothing back.
        absent = None if memory and memory.beside else Recipe()
        request = replace(request, beside=recipe_by(scan, tree) or absent)
    recipe = request.recipe_for(memory, info, archived=archived is not None)
    if not (archived or info.cubes or request.recipe.edl):
        recipe = with_list_beside(recipe, place, scan.name)
    if info.gaps:
        list_pictures(tree.path, False, recipe.allow_gaps)
    source = identify(scan, tree, known)
    manifest = _manifest(request, scan, info, recipe, memory)
    manifest = manifest.model_copy(update={"left_out": left_out(scan, tree, recipe)})
    if request.supersede and archived:
        manifest = manifest.model_copy(update={"supersedes": archived.source.identity})
    # A name is in use once its scan has been ingested whole, or archived. The rest of a
    # stalled copy, or a late or corrected sidecar, does not make it another scan.
    in_use = known and reel.length and not source.completes(known, archived=False)
    if (in_use and not request.supersede) or (
        archived and not manifest.may_follow(source, archived.source)
    ):
        raise name_clash(scan.path, reel)
    if is_nightly and memory:
        # Nobody asked for this run, so weights or a codebook that were replaced do not count.
        unchanged = manifest.model_copy(update={"files": memory.files})
        manifest = unchanged if package_holding(reel, source, unchanged) else manifest

    before = state_of(reel) if stored else None
    redo = (*(before.redo if before else ()), *request.redo)
    redoing = bool(redo or (before and before.redoing))
    is_done = not redoing and package_holding(reel, source, manifest)
    if not is_done:  # Checked before it is remembered, so that a mistyped codebook does not stick.
        check_recipe(recipe, scan.path, manifest.info)
        if known and known.identity == source.identity and reel.length:
            check_cuts(place, recipe, manifest.info, reel.length)
    fingerprints = [receipt.fingerprint for receipt in reel.receipts(SCAN)]
    in_store = known is not None and known.identity == source.identity
    in_store = in_store and not (stored and stored.recipe.transfer != recipe.transfer)
    if not in_store or fingerprints not in ([], [ingest_fingerprint(source, manifest)]):
        reel.forget_scan()
    if not is_done:
        check_disk_space(reel, manifest, frames)

    # The state goes first, so that a kill can leave no hold on a reel that has since changed.
    places: dict[str, Any] = {"scan": place, "destination": destination}
    if is_done:
        record_state(reel, "archived", **places)
        for note in manifest.left_out:
            log.warning("note: %s: %s", reel.name, note)
    elif before and in_store and manifest == stored and not request.redo and before.needs_person:
        record_state(reel, **dict(before) | {"refusal": ""})
    else:
        record_state(
            reel, "waiting", "Its run has not begun.", redo=redo, redoing=redoing, **places
        )
    reel.put(manifest)
    reel.put(source)


def name_clash(scan: Location, reel: Reel) -> ScanError:
    return ScanError(
        f"{scan} and its sidecars are not those that the reel {reel.name} was made from: "
        "give `oldfilm run` another --name for it, or --supersede to make it the next version."
    )


def _manifest(
    request: RunRequest, scan: Listed, info: ScanInfo, recipe: Recipe, memory: Manifest | None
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
    # An archived reel stays archived when a file that it was made with has since moved away.
    known = memory.files if memory else {}
    files = {str(path): known[str(path)] for path in recipe.files if str(path) in known}
    for path in filter(Path.is_file, recipe.files):
        paths.check_packable(path)
        files[str(path)] = checksum(path).sha256
    return Manifest(
        scan=paths.resolve_location(request.scan),
        destination=paths.resolve_location(request.archive),
        recipe=recipe,
        info=recipe.reading(info),
        files=files,
        calibration=calibration,
        **request.decisions(memory),
    )
