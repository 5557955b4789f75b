"""Looking over a hot folder: which reels are new, which are not ready, and which are done."""

import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from oldfilm import media
from oldfilm.errors import OldfilmError, ScanError, plain_s3_faults
from oldfilm.imaging.threads import in_parallel
from oldfilm.media.discovery.checksums import checksum_lists
from oldfilm.media.discovery.folders import cached, entries, folder_cache
from oldfilm.media.discovery.listing import RECIPES, Listing, list_reel
from oldfilm.media.discovery.numbering import folded
from oldfilm.media.discovery.reels import Found
from oldfilm.media.edl import ENDINGS
from oldfilm.media.header import ordinary_size
from oldfilm.pipeline.intake.names import Named, Names
from oldfilm.pipeline.intake.recipes import recipe_at, recipes_within
from oldfilm.pipeline.intake.request import RunRequest, stated
from oldfilm.pipeline.intake.source import sidecar_names, stamp
from oldfilm.pipeline.intake.strays import LATE_LIST, explain
from oldfilm.reel.state import already_archived, forget_unseen, record_sighting, state_of
from oldfilm.schemas.location import Location
from oldfilm.schemas.manifest import Manifest, Source
from oldfilm.schemas.night import Outcome, outcome_of
from oldfilm.schemas.recipe import Recipe
from oldfilm.store import paths
from oldfilm.store.files import REQUESTS
from oldfilm.store.paths import Place
from oldfilm.store.reel import Reel
from oldfilm.store.s3_cache import FileTree, file_tree

SETTLE_SECONDS = 600


@dataclass(frozen=True)
class InboxScan:
    orders: list[RunRequest]
    """The reels to work on, in their turn."""
    outcomes: list[Outcome]
    """The outcomes of all the other reels."""
    reasons: dict[str, str]
    """Each stray's path, and the rest of a sentence on why it was passed over."""

    @property
    def strays(self) -> list[str]:
        return list(self.reasons)


@dataclass
class _Candidate:
    """What the inbox alone says of a reel."""

    name: str
    scan: Location
    recipe: Location | None = None
    edl: Path | None = None
    stamp: str | None = None
    unready: Outcome | None = None
    """Why it cannot be taken tonight, which does not matter if it is archived already."""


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
        for written in (self._archive, self._work):
            paths.check_apart(written, folder)
            paths.check_writable(written / "reel")
        if isinstance(folder, Path) and not folder.is_dir():
            raise OldfilmError(f"{folder} is not a folder: give the one that scans arrive in.")
        if self.marker and not self.marker.strip(". ").isalnum():
            raise OldfilmError(f"'{self.marker}' cannot be a marker: give an ending, such as done.")

    @plain_s3_faults()
    def survey(self) -> InboxScan:
        """Account for everything in the inbox. Whatever goes wrong with one reel fails it alone."""
        self.check()
        on_disks = [place for place in (self._work, self._archive) if isinstance(place, Path)]
        threads = 0 if len(on_disks) == 2 else REQUESTS
        with file_tree(paths.resolve_location(self.folder), self._work) as tree, folder_cache():
            tree.path.mkdir(parents=True, exist_ok=True)  # S3 has no empty folders.
            found = media.find_reels(tree.path, avoid=on_disks)
            names, used = Names(tree, self._work, self._archive), set[Path]()
            named = names.assign(found, threads)
            candidates = [self._examine(names, each, used) for each in named]
            strays = {*found.strays, *_sidecars_given_up(found, named)}
        results = list(in_parallel(lambda each: self._judge(each, used), candidates, threads))
        late = {c.edl: LATE_LIST.format(c.name) for c in candidates if c.edl}
        told = explain(sorted(strays - used), found.reasons | late)
        reasons = {str(tree.place(path)): reason for path, reason in told.items()}
        for result, candidate in zip(results, candidates, strict=True):
            if isinstance(result, Outcome):
                self.record(result, candidate.scan)
        with suppress(Exception):
            forget_unseen(
                self._work, paths.resolve_location(self.folder), {c.name for c in candidates}
            )
        turns = sorted((each for each in results if isinstance(each, tuple)), key=lambda t: t[0])
        outcomes = [each for each in results if isinstance(each, Outcome)]
        return InboxScan([request for _, request in turns], outcomes, reasons)

    @property
    def _work(self) -> Location:
        return paths.work_folder(self.work)

    @property
    def _archive(self) -> Location:
        return paths.resolve_location(self.archive)

    def reel(self, name: str) -> Reel:
        return Reel(paths.inside(self._work, paths.reel_name(name)))

    def _examine(self, names: Names, named: Named, used: set[Path]) -> _Candidate:
        """Look at a reel's files, and add those that are read for it to `used`."""
        tree, name, path = names.tree, named.name, named.path
        place, candidate = tree.path / named.place, _Candidate(name, tree.place(path))
        try:
            used.update(recipes := _beside([place], *RECIPES))
            used.update(lists := _beside([place, path], *ENDINGS))
            candidate.edl = lists[0] if lists else None
            ending = f".{(self.marker or '').strip('. ')}"
            markers = _beside([place, path, path / place.name], ending) if self.marker else []
            used.update(markers)
            if named.error:
                raise named.error
            paths.check_text(path)
            listing = None
            recorded = None if named.untouched else sidecar_names(names.archived(named.place))
            with suppress(ScanError):  # It may still be arriving. If not, its run says why.
                listing = list_reel(path, allow_gaps=True, recorded=recorded)
            if listing:
                used.update(listing.sidecars, checksum_lists(listing, tree.fetch))
            for recipe in recipes:
                ordinary_size(recipe)
            candidate.recipe = tree.place(recipes[0]) if recipes else None
            candidate.stamp = stamp(listing, tree) if listing else None
            quiet = time.time() - _last_change(tree, path, listing, [*recipes, *lists])
            if self.settle and quiet < self.settle:
                reason = (
                    f"It changed {max(quiet, 0):.0f} s ago, and must lie still for "
                    f"{self.settle:g} s (--settle)."
                )
            elif self.marker and not markers:
                reason = f"Its marker, {place.name}{ending}, has not come."
            elif unread := [*recipes[1:], *recipes_within(listing)]:
                raise OldfilmError(
                    f"{tree.place(unread[0])} would not be read as a recipe: keep the reel's "
                    f"settings in {tree.place(place)}.yaml alone."
                )
            elif self.require_checksums and (unlisted := _first_unlisted(listing, tree)):
                reason = f"No checksum list names {unlisted.name}."
            else:
                return candidate
            candidate.unready = Outcome(reel=name, state="waiting", detail=reason)
        except Exception as error:
            candidate.unready = outcome_of(name, error)
        return candidate

    def _judge(self, seen: _Candidate, used: set[Path]) -> tuple[int, RunRequest] | Outcome:
        """A reel's turn and request, or its outcome. An archived one is known by its records."""
        if seen.unready and not seen.stamp:
            return seen.unready
        try:
            reel = self.reel(seen.name)
            manifest, source = reel.get(Manifest), reel.get(Source)
            beside = recipe_at(seen.recipe) if seen.recipe else Recipe()
            used.update(beside.files)
            asked = seen.scan, self._archive, stated(beside)
            same = manifest and (manifest.scan, manifest.destination, manifest.beside) == asked
            untouched = same and source and source.stamp == seen.stamp
            if untouched and (package := already_archived(reel)):
                if seen.edl and manifest and not manifest.recipe.edl:
                    used.discard(seen.edl)
                return Outcome(reel=reel.name, state="archived", detail=str(package), earlier=True)
            return seen.unready or (
                self._turn(reel),
                RunRequest(
                    *(str(seen.scan), str(self._archive), str(self._work), reel.name),
                    review=self.review or None,
                    default=self.recipe,
                    beside=beside,
                ),
            )
        except Exception as error:
            return seen.unready or outcome_of(seen.name, error)

    def _turn(self, reel: Reel) -> int:
        """What a deadline stopped goes first. What broke off, and may do so again, goes last."""
        state = state_of(reel)
        return 1 if not reel.is_registered else 0 if state and state.state == "waiting" else 2

    def record(self, outcome: Outcome, scan: Location) -> None:
        """Have `status` know of a reel that gets no run tonight."""
        state: Any = "refused" if outcome.state == "failed" else outcome.state
        reason = "" if state == "archived" else outcome.detail
        with suppress(Exception):  # The night's summary still has it.
            record_sighting(self.reel(outcome.reel), state, reason, scan, self._archive)


def _sidecars_given_up(found: Found, named: list[Named]) -> Iterator[Path]:
    """The sidecars that reels would have had, if their old names did not give them other paths."""
    for path in {*found.reels.values()} - {each.path for each in named}:
        with suppress(ScanError):
            yield from list_reel(path, allow_gaps=True).sidecars


def _first_unlisted(listing: Listing | None, tree: FileTree) -> Path | None:
    """A picture file that no checksum list names. The reel's run verifies the checksums."""
    with suppress(ScanError):  # Its run fails too, and says why.
        if listing:
            supplied = media.supplied_checksums(listing, tree.fetch)
            return next((file for file in listing.files if file not in supplied), None)
    return None


def _last_change(tree: FileTree, path: Path, listing: Listing | None, recipes: list[Path]) -> float:
    """When a reel last changed, or its whole folder if the reel cannot be listed."""
    if listing:
        return max(map(tree.changed, (path, *listing.files, *listing.sidecars, *recipes)))
    around = _last_change_in(tree, path if path.is_dir() else path.parent, deep=path.is_dir())
    return max(around, *map(tree.changed, (path, *recipes)))


@cached
def _last_change_in(tree: FileTree, folder: Path, deep: bool) -> float:
    files = folder.rglob("*") if deep else entries(folder)[0]
    return max((tree.changed(file) for file in files if not file.is_symlink()), default=0)


def _beside(places: list[Path], *endings: str) -> list[Path]:
    """The files named as one of these places with an ending, however cased or composed."""
    found = (_by_name(p.parent).get(folded(p.name + ending)) for p in places for ending in endings)
    return list(filter(None, found))


@cached
def _by_name(folder: Path) -> dict[str, Path]:
    return {folded(file.name): file for file in entries(folder)[0]} if folder.is_dir() else {}
