"""Taking a reel in: its name, its lease, its recipe, and whether it is already archived."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from oldfilm import media
from oldfilm.errors import OldfilmError
from oldfilm.pipeline import places
from oldfilm.pipeline.bag import is_complete
from oldfilm.pipeline.places import Place
from oldfilm.pipeline.source import identify
from oldfilm.schemas.manifest import Delivery, Manifest, Source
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
    scan = media.open_scan(places.local(order.scan))
    name = places.reel_name(scan.name if order.name is None else order.name)
    archive = places.local(order.archive)
    folder, shelf = places.work_folder(order.work) / name, Shelf(archive / name)
    for written in (folder, shelf.folder):
        places.check_apart(written, scan.path)
        places.check_writable(written)
    places.check_apart(shelf.folder, folder)
    places.check_apart(folder, shelf.folder)
    _check_ours(folder)
    with take_lease(folder) as lease:
        reel = Reel(folder, lease)
        known, earlier = reel.get(Source), reel.get(Manifest)
        source, archived = identify(scan, known), _provenance(shelf.latest())
        in_store = known is not None and known.identity == source.identity
        in_archive = archived is not None and archived.source.identity == source.identity
        # A name is in use once its scan has been ingested whole, or archived.
        clash = (reel.length and not in_store) or (archived and not in_archive)
        if clash and not order.supersede:
            raise OldfilmError(
                f"{scan.path} is not the scan that the reel {name} was made from: "
                "give it another --name, or add --supersede to make it the next version."
            )
        remembered = Recipe()
        if earlier and in_store:
            remembered = earlier.recipe
        elif archived and in_archive:
            remembered = archived.recipe
        recipe = order.recipe.over(remembered).resolved()
        if not (recipe.fps or scan.info.fps):
            raise OldfilmError(f"{scan.path} states no frame rate: give one, as in --fps 18.")
        if not in_store:
            reel.forget_scan()
        reel.put(Manifest(scan=scan.path, destination=archive, recipe=recipe, info=scan.info))
        reel.put(source)
        yield reel


def _check_ours(folder: Path) -> None:
    """A work folder gets cleared, so it must not be one that the user keeps other things in."""
    if folder.exists() and any(folder.iterdir()) and not any(folder.glob("lease.*")):
        raise OldfilmError(f"{folder} holds files that are not oldfilm's: give another --work.")


def _provenance(package: Path | None) -> Provenance | None:
    return provenance(package) if package else None


def shelf_of(reel: Reel) -> Shelf:
    return Shelf(reel.need(Manifest).destination / reel.name)


def already_archived(reel: Reel) -> Path | None:
    """The latest package, if it is whole and was made from this scan by this recipe.

    Weights and stage versions are left out on purpose: an upgrade reprocesses nothing unasked.
    """
    if (package := shelf_of(reel).latest()) is None:
        return None
    record, manifest, delivery = provenance(package), reel.need(Manifest), reel.get(Delivery)
    origins: list[Provenance | Delivery] = [record]
    if delivery and delivery.result == record.result:
        origins.append(delivery)
    same_scan = record.source.identity == reel.need(Source).identity
    same_recipe = any(
        (origin.recipe, origin.codebooks) == (manifest.recipe, manifest.codebooks)
        for origin in origins
    )
    return package if same_scan and same_recipe and is_complete(package) else None
