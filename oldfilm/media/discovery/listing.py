"""Which files make up a reel, going by their names alone."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from functools import wraps
from pathlib import Path
from typing import Any, TypeVar

from oldfilm.errors import ScanError
from oldfilm.media.discovery.numbering import Missing, Numbered, folded, gaps, sequences
from oldfilm.media.frames.sequence import FORMATS
from oldfilm.media.header import check_length, readable

SOUND = {".wav", ".bwf", ".rf64", ".w64", ".aif", ".aiff", ".flac", ".mka", ".m4a", ".mp3"}

_COMPANIONS = SOUND | {".srt", ".vtt", ".ass", ".ssa", ".stl", ".scc", ".ttml"}
VIDEO = {".mkv", ".mov", ".mp4", ".m4v", ".avi", ".mxf", ".mpg", ".mpeg", ".ts", ".webm", ".dv"}
_UNREAD = {".jpg": "JPEG", ".jpeg": "JPEG", ".bmp": "BMP"}
_UNFINISHED = {".part", ".partial", ".filepart", ".crdownload", ".tmp"}
_JUNK = {"thumbs.db", "desktop.ini", "__macosx", "@eadir"}

# As in FILM_01_DPX, which is the picture of FILM_01.
_FORMAT_ENDING = re.compile(r"[._ -]+(dpx|tiff?|exr|cin|png|frames|images?|picture)$")
_SOUND_FOLDERS = {"audio", "sound", "wav", "wavs"}


@dataclass(frozen=True)
class Listing:
    name: str
    is_video: bool
    files: list[Path]
    sidecars: list[Path]
    gaps: list[Missing] = field(default_factory=list)
    folder: Path | None = None
    """The folder that the reel has to itself, if it has one."""
    path: Path = Path()
    """What was given."""


_Facts = TypeVar("_Facts")
_seen: ContextVar[dict[Any, Any] | None] = ContextVar("seen", default=None)


@contextmanager
def one_look() -> Iterator[None]:
    """Within this, each folder is read once. Else a thousand reels read theirs a thousand times."""
    token = _seen.set({} if _seen.get() is None else _seen.get())
    try:
        yield
    finally:
        _seen.reset(token)


def once(look: Callable[[Path], _Facts]) -> Callable[[Path], _Facts]:
    """Have what is found in a folder remembered within `one_look`."""

    @wraps(look)
    def remembering(folder: Path) -> _Facts:
        if (seen := _seen.get()) is None:
            return look(folder)
        if (look, folder) not in seen:
            seen[look, folder] = look(folder)
        return seen[look, folder]

    return remembering


@one_look()
def list_reel(path: Path, *, alone: bool = False, allow_gaps: bool = False) -> Listing:
    return replace(_list(path, alone, allow_gaps), path=path)


def _list(path: Path, alone: bool, allow_gaps: bool) -> Listing:
    with readable(path):
        path.stat()
    if path.is_dir():
        return _list_folder(_reel_folder(path), allow_gaps)
    _refuse_unread([path])
    if suffix_of(path) == ".hdr":
        raise ScanError(f"{path} is a cube, which has no shots to restore: use `unfade` or `run`.")
    is_video = suffix_of(path) not in FORMATS
    if alone:
        return Listing(path.stem, is_video, [path], [])
    if is_video:
        return Listing(path.stem, True, [path], _named_after(path.stem, path.parent))
    return _list_around(path, allow_gaps)


def suffix_of(path: Path) -> str:
    return path.suffix.lower()


def _real(folder: Path) -> Path:
    """The folder under its own name, even if it was given as `.` or `..`."""
    return folder.resolve() if folder.name in ("", "..") else folder


def is_junk(name: str) -> bool:
    return name.startswith(".") or name.lower() in _JUNK


def entries(folder: Path) -> tuple[list[Path], list[Path]]:
    """The visible files and subfolders."""
    files, folders = _entries(folder)
    return list(files), list(folders)


@once
def _entries(folder: Path) -> tuple[list[Path], list[Path]]:
    with readable(folder), os.scandir(folder) as found:
        listed = sorted((entry.name, entry.is_dir()) for entry in found if not is_junk(entry.name))
    files = [folder / name for name, is_folder in listed if not is_folder]
    return files, [folder / name for name, is_folder in listed if is_folder]


@once
def sequences_in(folder: Path) -> list[Numbered]:
    return sequences(_entries(folder)[0])


@once
def _sequence_of(folder: Path) -> dict[str, Numbered]:
    """By each frame's name."""
    return {path.name: frames for frames in sequences_in(folder) for _, path in frames}


def entries_above(folder: Path) -> tuple[list[Path], list[Path]]:
    """The same for a folder above the scan, which its owner need not let us list."""
    return entries(folder) if os.access(folder, os.R_OK) else ([], [])


def refuse_unfinished(files: list[Path]) -> None:
    for path in files:
        if suffix_of(path) in _UNFINISHED:
            raise ScanError(f"{path} is a copy in progress: let it finish, or remove it.")


def _refuse_unread(files: list[Path]) -> None:
    for path in files:
        if kind := _UNREAD.get(suffix_of(path)):
            raise ScanError(
                f"{path} is in {kind} format, which oldfilm does not read: "
                "convert a copy to DPX, TIFF or PNG."
            )


def titles_of(name: str) -> set[str]:
    """What the files that go with a reel of this name may be named after, folded."""
    return {folded(name), _FORMAT_ENDING.sub("", folded(name))}


def sequence_name(frames: Numbered) -> str:
    """`reel1` for `reel1_0001.dpx` onwards, or the folder's name if they have only numbers."""
    number, last = frames[-1]
    name = re.sub(rf"[._ -]*0*{number}$", "", last.stem) if len(frames) > 1 else last.stem
    return name or _real(last.parent).name


def _named_after(stem: str, folder: Path) -> list[Path]:
    """Sound and subtitles such as `reel.wav` and `reel_deu.srt` that no other reel has claim to."""
    claims = _claims(folder)
    return [path for _, path in sorted({c for t in titles_of(stem) for c in claims.get(t, ())})]


@once
def _claims(folder: Path) -> dict[str, list[tuple[int, Path]]]:
    """By title, the companions that begin with it and with no longer title of a reel here."""
    files, folders = entries_above(folder)
    for inner in [inner for inner in folders if folded(inner.name) in _SOUND_FOLDERS]:
        files += [path for path in entries_above(inner)[0] if suffix_of(path) in _COMPANIONS]
    companions = [path for path in files if suffix_of(path) in _COMPANIONS]
    if not companions:
        return {}
    names = {path.name for path in folders}
    names.update(path.stem for path in files if suffix_of(path) in VIDEO)
    names.update(sequence_name(frames) for frames in sequences(files) if len(frames) > 1)
    titles, claims = {title for name in names for title in titles_of(name)}, defaultdict(list)
    for place, path in enumerate(companions):
        name = folded(path.name)
        for end in reversed([match.start() for match in re.finditer("[._ -]", name)]):
            if end:
                claims[name[:end]].append((place, path))
            if name[:end] in titles:
                break
    return claims


def _sequence(
    name: str, frames: Numbered, sidecars: list[Path], folder: Path | None, allow_gaps: bool
) -> Listing:
    where = folder or frames[0][1].parent
    check_length(where, len(frames))
    missing = gaps(frames, allowed=allow_gaps)
    refuse_unfinished(sidecars)
    for sidecar, count in Counter(path.name for path in sidecars).items():
        if count > 1:
            raise ScanError(f"{where} comes with {count} files named {sidecar}: rename one.")
    return Listing(name, False, [path for _, path in frames], sidecars, missing, folder)


def _list_folder(folder: Path, allow_gaps: bool) -> Listing:
    files, subfolders = entries(folder)
    inside = {inner: entries(inner)[0] for inner in subfolders}
    found = sequences_in(folder)
    # A lone picture beside a subfolder of frames is not the film.
    if all(len(frames) == 1 for frames in found):
        found = [frames for inner in subfolders for frames in sequences_in(inner)] or found
    videos = [path for path in files if suffix_of(path) in VIDEO]
    if videos and all(len(frames) == 1 for frames in found):
        raise ScanError(f"{folder} is a folder: give the path of a video, such as {videos[0]}.")
    if not found:
        _refuse_unread(files + [path for inner in inside.values() for path in inner])
        raise ScanError(
            f"{folder} holds no DPX, Cineon, TIFF, EXR or PNG frames: "
            "give a folder of frames, or a video file."
        )
    if len(found) > 1:
        one, other = (frames[0][1].relative_to(folder) for frames in found[:2])
        raise ScanError(
            f"{folder} holds {len(found)} frame sequences, such as {one} and {other}: "
            "give each a folder of its own, or give the path of one frame."
        )
    (frames,) = found
    for inner, held in inside.items():
        if inner == frames[0][1].parent:
            files += held
        elif all(len(other) == 1 for other in sequences_in(inner)):  # Or it is another reel's.
            files += [path for path in held if suffix_of(path) in _COMPANIONS]
    reel = _real(folder)
    # As text, because a path that is hashed keeps a second copy of itself.
    taken = {str(path) for _, path in frames}
    sidecars = sorted(path for path in files if str(path) not in taken)
    sidecars += _named_after(reel.name, reel.parent)
    return _sequence(reel.name, frames, sidecars, reel, allow_gaps)


def _list_around(frame: Path, allow_gaps: bool) -> Listing:
    """The reel to which a frame belongs."""
    own = _sequence_of(frame.parent).get(frame.name, [(0, frame)])
    if len(own) == 1 or len(sequences_in(frame.parent)) > 1:
        name = sequence_name(own)
        return _sequence(name, own, _named_after(name, frame.parent), None, allow_gaps)
    return _list_folder(_reel_folder(frame.parent), allow_gaps)


def _is_named_after_parent(folder: Path) -> bool:
    above = _real(folder.parent)
    return bool(above.name) and folded(folder.name).startswith(folded(above.name))


def may_hold_sound(folder: Path, beside: Path) -> bool:
    """Whether listing the reel `beside` a folder can look into that folder."""
    return folded(folder.name) in _SOUND_FOLDERS or _is_named_after_parent(beside)


@once
def _loose(folder: Path) -> tuple[bool, list[Path]]:
    """Whether a folder has a video or a frame of its own, and its sound files."""
    files = entries_above(folder)[0]
    has_picture = any(suffix_of(path) in {*VIDEO, *FORMATS} for path in files)
    return has_picture, [path for path in files if suffix_of(path) in SOUND]


def _reel_folder(folder: Path) -> Path:
    """The folder above, if this is its only picture and named after it, as FILM_01_DPX is."""
    own = _real(folder)
    above = _real(own.parent)
    folders = entries_above(above)[1]
    has_picture, sound = _loose(above)
    if has_picture:
        return folder
    if _is_named_after_parent(own):
        beside = [path for inner in folders if inner.name != own.name for path in entries(inner)[0]]
        has_sound = sound or any(suffix_of(path) in SOUND for path in beside)
        return above if has_sound and not sequences(beside) else folder
    if len(folders) == 1 and (unclaimed := sorted({*sound} - {*_named_after(own.name, above)})):
        raise ScanError(
            f"{folder} lies beside {unclaimed[0].name}, which may be its sound: "
            f"give {above} if they are one reel, or else move the sound away."
        )
    return folder
