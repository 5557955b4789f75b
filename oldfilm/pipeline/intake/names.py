"""Naming the reels of an inbox, so that each keeps its name whatever comes or goes beside it."""

import unicodedata
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from oldfilm.errors import OldfilmError
from oldfilm.imaging.threads import in_parallel
from oldfilm.media.discovery.companions import is_video
from oldfilm.media.discovery.listing import list_reel, sequence_of
from oldfilm.media.discovery.reels import Found
from oldfilm.pipeline.intake.source import checksum, stamp
from oldfilm.reel.state import state_of
from oldfilm.schemas.location import Location
from oldfilm.schemas.manifest import Source
from oldfilm.store import paths
from oldfilm.store.reel import Reel
from oldfilm.store.s3_cache import FileTree
from oldfilm.store.versions import ArchiveVersions


class Named(NamedTuple):
    place: str
    """The path in the inbox that gives the reel its name, its recipe and its marker."""
    path: Path
    untouched: bool = False
    """Whether its files are just as its work store last saw them."""
    error: Exception | None = None
    """Why it cannot be given a name."""

    @property
    def name(self) -> str:
        return _name(self.place)


def _name(place: str) -> str:
    return unicodedata.normalize("NFC", place.replace("/", "--")).strip()


@dataclass(frozen=True)
class Names:
    """What the work folder, or else the archive, remembers of the reels in a tree."""

    tree: FileTree
    work: Location
    archive: Location

    def assign(self, found: Found, threads: int) -> list[Named]:
        """Give each reel any name that it has had, or else the first of its own that is free."""
        stored = zip(found.reels, in_parallel(self._stored, found.reels, threads), strict=True)
        recalled = {place: self._recall(found, place, source) for place, source in stored}
        named: dict[str, Named] = {}
        unnamed = []
        for place, former in sorted(recalled.items(), key=lambda each: _precedence(*each)):
            path, spare = found.reels[place], next(iter(found.other_places[place]))
            options = [*filter(None, [former]), Named(place, path), Named(spare, path)]
            if free := next((each for each in options if each.name not in named), None):
                named[free.name] = free
            else:
                other = self.tree.place(named[_name(place)].path)
                clash = f"{self.tree.place(path)} would share its name with {other}: rename it."
                unnamed.append(Named(f"{spare} (again)", path, error=OldfilmError(clash)))
        return sorted([*named.values(), *unnamed], key=lambda each: each.place)

    def archived(self, place: str) -> Source | None:
        """The scan of the latest package under a place's name."""
        folder = _folder(self.archive, place)
        record = folder and ArchiveVersions(folder).last_record()
        return record.source if record else None

    def _recall(self, found: Found, usual: str, usual_source: Source | None) -> Named | None:
        picture, places = found.pictures[usual], {usual: found.reels[usual]}
        places |= found.other_places[usual]
        try:
            for place, path in places.items():
                stored = usual_source if place == usual else self._stored(place)
                if stored and stored.stamp == self._stamp(path):
                    return Named(place, path, untouched=True)
                if (source := stored or self.archived(place)) and self._is_of(source, picture):
                    return Named(place, path)
            for place in places if is_video(picture) else ():
                if self._last_seen(place) == self.tree.place(picture):
                    return Named(place, picture)
        except Exception as error:  # Under another name it might be archived a second time.
            return Named(usual, found.reels[usual], error=error)
        return None

    def _stamp(self, path: Path) -> str | None:
        with suppress(OldfilmError, OSError):
            return stamp(list_reel(path, allow_gaps=True), self.tree)
        return None

    def _stored(self, place: str) -> Source | None:
        with suppress(Exception):  # A record that cannot be read fails its own reel, later.
            if folder := _folder(self.work, place):
                return Reel(folder).get(Source)
        return None

    def _last_seen(self, place: str) -> Location | None:
        state = (folder := _folder(self.work, place)) and state_of(Reel(folder))
        return state.scan if state else None

    def _is_of(self, source: Source, picture: Path) -> bool:
        """Whether a record is of this video, or of this sequence, going by three of its frames."""
        frames = {path.name: path for _, path in sequence_of(picture)}
        pairs = [(frames[file.name], file) for file in source.files if file.name in frames]
        if (
            is_video(picture) and not pairs
        ):  # It may have been found through a link of another name.
            pairs = [(picture, source.files[0])]
        pairs = [pairs[at] for at in {0, len(pairs) // 2, len(pairs) - 1} if pairs]
        if not pairs or any(self.tree.marks(path)[0] != file.size for path, file in pairs):
            return False
        if is_video(picture) and picture.name == source.files[0].name:
            return True
        self.tree.fetch(path for path, _ in pairs)
        return all(checksum(path).sha256 == file.sha256 for path, file in pairs)


def _folder(top: Location, place: str) -> Location | None:
    """A reel's folder in the work folder or the archive, if a reel can have that name."""
    with suppress(OldfilmError):
        return paths.inside(top, paths.reel_name(_name(place)))
    return None


def _precedence(place: str, former: Named | None) -> tuple[bool, ...]:
    """The order in which reels choose: the surest of their names first, and new ones last."""
    return (not former.untouched, former.place != place) if former else (True, True, True)
