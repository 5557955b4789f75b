"""Finding the reels in a folder that holds several, and all that belongs to none."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from oldfilm.errors import ScanError
from oldfilm.media.discovery.companions import companions, is_format_name, is_video
from oldfilm.media.discovery.folders import entries, folder_cache, is_junk, real
from oldfilm.media.discovery.listing import (
    is_named_after_parent,
    list_reel,
    sequence_of,
    sequences_in,
)
from oldfilm.media.discovery.numbering import Numbered, is_numbered, rank, sequence_name

DEEPEST = 32
"""The levels of folders that are searched."""


@dataclass(frozen=True)
class Found:
    reels: dict[str, Path]
    """What to give `open_scan`, by the reel's place in the folder, such as `film/reel1`."""
    pictures: dict[str, Path]
    """Each reel's video or first frame."""
    other_places: dict[str, dict[str, Path]]
    """The places and paths that each reel would have among other neighbours. The first is spare."""
    strays: list[Path]
    """The visible files that no reel takes, and the folders that were not entered."""
    reasons: dict[Path, str]
    """Why a stray was passed over, and the remedy, where its kind of file does not say."""


class _Reel(NamedTuple):
    place: Path
    path: Path
    picture: Path
    """The video or the first frame. In a folder that cannot be read, it is `*`."""


@folder_cache()
def find_reels(folder: Path, avoid: Iterable[Path] = ()) -> Found:
    """Every video and frame sequence under a folder. A faulty one is refused only when opened.

    Links are followed, but not into the folders to `avoid`, and no file is found twice.
    """
    search = _Search(folder, avoid)
    found = list(search.walk(folder))
    # A real file goes before the links to it.
    found.sort(
        key=lambda reel: real(reel.picture) != search.root / reel.picture.relative_to(folder)
    )
    unique = [reel for reel in found if search.is_new(reel.path, real(reel.picture))]
    counts = Counter(place for reel in unique for place in {reel.place, reel.path})
    # `reel.mkv` and `reel.mov` share a place, and so keep their whole names.
    named = {search.name(r.place if counts[r.place] == 1 else r.path): r for r in unique}
    named = dict(sorted(named.items()))
    taken = {str(file) for reel in unique for file in search.files_of(reel)}
    left = (path for path in search.files if str(path) not in taken)
    strays = {*search.skipped, *(p for p in left if search.skipped.keys().isdisjoint(p.parents))}
    return Found(
        {name: reel.path for name, reel in named.items()},
        {name: reel.picture for name, reel in named.items()},
        {name: dict(search.other_places(reel)) for name, reel in named.items()},
        sorted(strays),
        search.left_out | search.skipped,
    )


class _Search:
    """One walk through a folder."""

    def __init__(self, top: Path, avoid: Iterable[Path]) -> None:
        self.top, self.root, self.avoid = top, real(top), [real(folder) for folder in avoid]
        self.files: list[Path] = []
        self.skipped: dict[Path, str] = {}
        self.left_out: dict[Path, str] = {}
        self._first: dict[Path, Path] = {}
        self._links = defaultdict[Path, list[Path]](list)

    def name(self, place: Path) -> str:
        return place.relative_to(self.top).as_posix()

    def is_new(self, path: Path, target: Path) -> bool:
        """Whether a path is the one way by which its real `target` is taken. Others are noted."""
        first = self._first.setdefault(target, path)
        if first != path:
            self._links[first].append(path)
            self.skipped[path] = f"is the same as {self.name(first)}, by a link: remove the link."
        elif not target.is_relative_to(self.root) and any(map(target.is_relative_to, self.avoid)):
            self.skipped[path] = "leads into the archive or the work folder: remove the link."
        return path not in self.skipped

    def _enters(self, folder: Path) -> bool:
        target = real(folder)
        if any(inner.is_relative_to(target) for inner in (self.root, real(folder.parent))):
            self.skipped[folder] = "is a link to a folder above it: remove the link."
        elif len(folder.parts) - len(self.top.parts) > DEEPEST:
            self.skipped[folder] = f"lies over {DEEPEST} folders deep: move it up."
        elif target.is_relative_to(self.root):  # The walk comes to it by its own path too.
            inner = target.relative_to(self.root)
            if not any(map(is_junk, inner.parts)):
                self._first[target] = self.top / inner
        return folder not in self.skipped and self.is_new(folder, target)

    def walk(self, folder: Path) -> Iterator[_Reel]:
        try:
            files, subfolders = entries(folder)
        except ScanError:
            if folder == self.top:
                raise
            yield _Reel(folder, folder, folder / "*")
            return
        self.files += files
        inner = [reel for sub in subfolders if self._enters(sub) for reel in self.walk(sub)]
        videos = [*filter(is_video, files)]
        own = sequences_in(folder)
        if folder != self.top:
            own, inner = _without_proxies(folder, own, inner)
        # A lone picture is a poster, unless it has a number and a folder to itself.
        if inner or videos or len(own) != 1 or not is_numbered(own[0]):
            own = [frames for frames in own if len(frames) > 1]
        if folder != self.top:
            if len(own) == 1 and not inner:
                yield _Reel(folder, folder, own[0][0][1])
                return
            if not (own or videos) and len(inner) == 1 and _holds_frames(inner[0], folder):
                yield _Reel(folder, folder, inner[0].picture)
                return
        yield from inner
        yield from (_Reel(path.with_suffix(""), path, path) for path in videos)
        yield from (_Reel(folder / sequence_name(f), f[0][1], f[0][1]) for f in own)

    def files_of(self, reel: _Reel) -> Iterable[Path]:
        """The files that a reel accounts for, even if it is one that will be refused."""
        try:
            listing = list_reel(reel.path, allow_gaps=True)
        except ScanError, OSError:
            beside = companions(reel.place.name, reel.place.parent)
            if reel.path != reel.picture:
                return [*beside, *self._under(reel.path)]
            return [*beside, *(path for _, path in sequence_of(reel.picture))]
        self.left_out |= listing.left_out
        return [*listing.files, *listing.sidecars]

    def _under(self, folder: Path) -> Iterator[Path]:
        try:
            files, subfolders = entries(folder)
        except ScanError:
            return
        yield from files
        yield from (file for f in subfolders if f not in self.skipped for file in self._under(f))

    def other_places(self, reel: _Reel) -> Iterator[tuple[str, Path]]:
        """The places that a reel may have had on other nights, each with the path to open."""
        place, path, picture = reel
        places = {place.with_name(place.name + picture.suffix): path, place: path}
        if _is_frame(picture):
            folder = picture.parent
            alone = folder / sequence_name(sequence_of(picture))
            wider = {folder.parent: path, folder: folder if path == folder.parent else path}
            places |= {p: to for p, to in wider.items() if self.top in p.parents}
            places |= {alone: picture, picture: picture}
        for place, to in places.items():
            yield self.name(place), to
        for first in picture, *picture.parents:
            for link in self._links.get(first, ()):
                if first == picture:
                    yield from ((self.name(p), path) for p in (link.with_suffix(""), link))
                for place, to in places.items():
                    if place.is_relative_to(first):
                        yield self.name(link / place.relative_to(first)), to


def _holds_frames(reel: _Reel, folder: Path) -> bool:
    """Whether a reel is a subfolder of this folder, with the frames directly in it."""
    is_subfolder = reel.path == reel.picture.parent and reel.path.parent == folder
    return is_subfolder and _is_frame(reel.picture)


def _is_frame(picture: Path) -> bool:
    return picture.name != "*" and not is_video(picture)


def _without_proxies(
    folder: Path, own: list[Numbered], inner: list[_Reel]
) -> tuple[list[Numbered], list[_Reel]]:
    """A folder's sequences and inner reels, less any of a lesser format than the folder's own film.

    Its own film lies in it, or in a subfolder that is named for it or only for a format.
    """
    films = [frames[0][1] for frames in own if len(frames) > 1]
    for reel in inner:
        is_own = is_named_after_parent(reel.path) or is_format_name(reel.path.name)
        films += [reel.picture] * (is_own and _holds_frames(reel, folder))
    best = min(map(rank, films), default=3)
    return (
        [frames for frames in own if rank(frames[0][1]) <= best],
        [reel for reel in inner if not _is_frame(reel.picture) or rank(reel.picture) <= best],
    )
