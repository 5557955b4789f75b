"""Looking over a hot folder: which reels are new, which are not ready, and which are done."""

import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from oldfilm import media
from oldfilm.errors import OldfilmError, ScanError, plain_s3_faults, sentence
from oldfilm.imaging.threads import in_parallel
from oldfilm.media.discovery.listing import Listing, entries, list_reel, one_look, suffix_of
from oldfilm.media.discovery.numbering import folded
from oldfilm.pipeline.intake.recipes import recipe_at
from oldfilm.pipeline.intake.request import RunRequest, stated
from oldfilm.pipeline.intake.source import stamp, supplied_for
from oldfilm.reel.state import already_archived, record_sighting, state_of
from oldfilm.schemas.location import Location
from oldfilm.schemas.manifest import Manifest, Source
from oldfilm.schemas.night import Outcome
from oldfilm.schemas.recipe import Recipe
from oldfilm.store import paths
from oldfilm.store.files import REQUESTS
from oldfilm.store.paths import Place
from oldfilm.store.reel import Reel
from oldfilm.store.s3_cache import View, viewing

SETTLE_SECONDS = 600

_RECIPE = "yaml", "yml"


@dataclass(frozen=True)
class InboxScan:
    orders: list[RunRequest]
    """The reels to work on, in their turn."""
    outcomes: list[Outcome]
    """Of all the others."""
    strays: list[str]


@dataclass(frozen=True)
class _Sighting:
    """What the inbox alone says of a reel."""

    name: str
    scan: Location
    recipe: Location | None
    stamp: str | None
    hindrance: Outcome | None


@dataclass(frozen=True)
class Inbox:
    folder: Place
    archive: Place
    work: Place | None = None
    settle: float = SETTLE_SECONDS
    recipe: Recipe = field(default_factory=Recipe)
    marker: str | None = None
    require_checksums: bool = False
    review: bool = False

    def check(self) -> None:
        folder = paths.resolve_location(self.folder)
        for written in (paths.resolve_location(self.archive), paths.work_folder(self.work)):
            paths.check_apart(written, folder)
            paths.check_writable(written / "reel")
        if isinstance(folder, Path) and not folder.is_dir():
            raise OldfilmError(f"{folder} is not a folder: give the one that scans arrive in.")
        if self.marker and not self.marker.strip(". ").isalnum():
            raise OldfilmError(f"'{self.marker}' cannot be a marker: give an ending, such as done.")

    @plain_s3_faults()
    def survey(self) -> InboxScan:
        self.check()
        folder = paths.resolve_location(self.folder)
        with viewing(folder) as view, one_look():
            view.path.mkdir(parents=True, exist_ok=True)  # S3 has no empty folders.
            found = media.find_reels(view.path)
            around = _Neighbours()
            sightings = {
                name: self._sight(view, view.path / name, path, around)
                for name, path in found.reels.items()
            }
            beside = (
                f for n in {(view.path / n).parent for n in found.reels} for f in entries(n)[0]
            )
            recipes = {view.place(file) for file in beside if suffix_of(file)[1:] in _RECIPE}
            unused = recipes - {sighting.recipe for sighting in sightings.values()}
            strays = sorted(map(str, [*map(view.place, found.strays), *unused]))
            on_disks = all(
                isinstance(p, Path) for p in (self._work, paths.resolve_location(self.archive))
            )
            judged = list(in_parallel(self._judge, sightings.values(), 0 if on_disks else REQUESTS))
            results = [
                self._checked(result, view, path) if isinstance(result, RunRequest) else result
                for result, path in zip(judged, found.reels.values(), strict=True)
            ]
        for result, sighting in zip(results, sightings.values(), strict=True):
            if isinstance(result, Outcome):
                self.record(result, sighting.scan)
        orders = sorted((each for each in results if isinstance(each, RunRequest)), key=self._turn)
        return InboxScan(orders, [each for each in results if isinstance(each, Outcome)], strays)

    @property
    def _work(self) -> Location:
        return paths.work_folder(self.work)

    def reel(self, name: str) -> Reel:
        return Reel(paths.inside(self._work, paths.reel_name(name)))

    def _sight(self, view: View, place: Path, path: Path, around: "_Neighbours") -> _Sighting:
        name = "--".join(place.relative_to(view.path).parts)
        recipes = [file for ending in _RECIPE if (file := around.beside(place, ending))]
        try:
            listing: Listing | ScanError = list_reel(path, allow_gaps=True)
        except ScanError as error:
            listing = error
        current, hindrance = None, None
        try:
            files = [*_files(listing, path), *recipes]
            quiet = time.time() - max(map(view.changed, files), default=0)
            current = stamp(listing, view) if isinstance(listing, Listing) else None
        except OSError as error:  # A file went away in mid-look, or is a broken link.
            hindrance = Outcome(reel=name, state="failed", detail=sentence(error))
        else:
            if reason := self._unready(place, path, quiet, around):
                hindrance = Outcome(reel=name, state="waiting", detail=reason)
            elif unread := [*recipes[1:], *_recipes_within(listing)]:
                detail = (
                    f"{view.place(unread[0])} would not be read as a recipe: keep the reel's "
                    f"settings in {view.place(place)}.yaml alone."
                )
                hindrance = Outcome(reel=name, state="failed", detail=detail)
        recipe = view.place(recipes[0]) if recipes else None
        return _Sighting(name, view.place(path), recipe, current, hindrance)

    def _unready(self, place: Path, path: Path, quiet: float, around: "_Neighbours") -> str | None:
        if self.settle and quiet < self.settle:
            return (
                f"It changed {max(quiet, 0):.0f} s ago, and must lie still for {self.settle:g} s "
                "(--settle)."
            )
        ending = (self.marker or "").strip(". ")
        if ending and not any(around.beside(p, ending) for p in (place, path, path / place.name)):
            return f"Its marker, {place.name}.{ending}, has not come."
        return None

    def _judge(self, seen: _Sighting) -> RunRequest | Outcome:
        """An untouched, archived reel is known by its records, without opening its scan."""
        try:
            reel, archive = self.reel(seen.name), paths.resolve_location(self.archive)
            manifest, source = reel.get(Manifest), reel.get(Source)
            # A folder's only sequence took the folder's name, and keeps it when others join it.
            if not manifest and (outer := seen.name.rpartition("--")[0]):
                first, known = self.reel(outer), self.reel(outer).get(Source)
                if known and known.stamp == seen.stamp and (package := already_archived(first)):
                    return Outcome(reel=outer, state="archived", detail=str(package), earlier=True)
            beside = recipe_at(seen.recipe) if seen.recipe else Recipe()
            same = manifest and (manifest.destination, manifest.beside) == (archive, stated(beside))
            untouched = same and source and source.stamp == seen.stamp
            if untouched and (package := already_archived(reel)):
                return Outcome(reel=reel.name, state="archived", detail=str(package), earlier=True)
        except Exception as error:
            return seen.hindrance or Outcome(reel=seen.name, state="failed", detail=sentence(error))
        return seen.hindrance or RunRequest(
            *(str(seen.scan), str(archive), str(self._work), reel.name),
            review=self.review or None,
            default=self.recipe,
            beside=beside,
        )

    def _checked(self, request: RunRequest, view: View, path: Path) -> RunRequest | Outcome:
        """The checksums themselves are verified as the reel is admitted."""
        if not self.require_checksums:
            return request
        try:
            listing = list_reel(path, allow_gaps=True)
            supplied = supplied_for(listing, view)
        except ScanError:
            return request  # Admitting it will fail, and say why.
        if unlisted := [file for file in listing.files if file not in supplied]:
            detail = f"No checksum list names {unlisted[0].name}."
            return Outcome(reel=request.name or "", state="waiting", detail=detail)
        return request

    def _turn(self, request: RunRequest) -> int:
        """What a deadline stopped goes first. What broke off, and may do so again, goes last."""
        reel = self.reel(request.name or "")
        state = state_of(reel)
        return 1 if not reel.is_registered else 0 if state and state.state == "waiting" else 2

    def record(self, outcome: Outcome, scan: Location) -> None:
        """Have `status` know of a reel that gets no run tonight."""
        state: Any = "refused" if outcome.state == "failed" else outcome.state
        reason = "" if state == "archived" else outcome.detail
        with suppress(OldfilmError, OSError):  # The night's summary still has it.
            archive = paths.resolve_location(self.archive)
            record_sighting(self.reel(outcome.reel), state, reason, scan, archive)


def _files(listing: Listing | ScanError, path: Path) -> Iterator[Path]:
    """Those whose change means that a reel is still arriving, which may be all its fault."""
    yield path
    if isinstance(listing, Listing):
        yield from (*listing.files, *listing.sidecars)
    else:
        yield from path.rglob("*") if path.is_dir() else entries(path.parent)[0]


def _recipes_within(listing: Listing | ScanError) -> list[Path]:
    """In a reel's own folder a file is a sidecar, which is archived and must never change."""
    if isinstance(listing, ScanError):
        return []
    stems = {folded(name) for name in ("recipe", listing.name, listing.files[0].parent.name)}
    return [f for f in listing.sidecars if suffix_of(f)[1:] in _RECIPE and folded(f.stem) in stems]


class _Neighbours(dict[Path, dict[str, Path]]):
    """The files of each folder, however their names are cased or composed."""

    def __missing__(self, folder: Path) -> dict[str, Path]:
        files = entries(folder)[0] if folder.is_dir() else []
        return self.setdefault(folder, {folded(file.name): file for file in files})

    def beside(self, place: Path, ending: str) -> Path | None:
        return self[place.parent].get(folded(f"{place.name}.{ending}"))
