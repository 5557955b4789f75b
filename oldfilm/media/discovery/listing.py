"""Which files make up a reel, without opening any."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path

from oldfilm.errors import ScanError
from oldfilm.media.discovery.checksum_list import subject_of
from oldfilm.media.discovery.companions import (
    COMPANIONS,
    SOUND,
    SOUND_FOLDERS,
    UNFINISHED,
    companions,
    is_video,
    namesakes,
    sound_folders,
)
from oldfilm.media.discovery.folders import (
    cached,
    entries,
    entries_if_allowed,
    folder_cache,
    real,
    suffix_of,
)
from oldfilm.media.discovery.links import leaves_reel, refuse_foreign_frames
from oldfilm.media.discovery.numbering import (
    Missing,
    Numbered,
    best_ranked,
    folded,
    gaps,
    rank,
    sequence_name,
    sequences,
)
from oldfilm.media.header import check_length, ordinary_size, readable
from oldfilm.media.kinds import FORMATS, frame_format, refuse_raw

UNREAD_FRAMES = {".bmp": "BMP", ".tga": "TGA"}
RECIPES = ".yaml", ".yml"
_SETTINGS = *RECIPES, ".edl", ".otio", ".codebook", ".codebook.png"
_NOT_CARRIED = (
    "is not carried, as it is no kind of sound or subtitles that oldfilm knows: keep it with the "
    "scan, or if it is sound, convert a copy to WAV."
)

type Recorded = tuple[str, ...] | None
"""The names of the sidecars that a reel was taken in with, if it has been."""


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
    """The path that was given."""
    left_out: dict[Path, str] = field(default_factory=dict)
    """Files that may be meant as sidecars but are not taken, each with the cause and remedy."""


@folder_cache()
def list_reel(
    path: Path, *, alone: bool = False, allow_gaps: bool = False, recorded: Recorded = None
) -> Listing:
    """The reel at a path. A file that is `recorded` stays with it, whatever else has come since."""
    listing = replace(list_pictures(path, alone, allow_gaps), path=path)
    if alone and not listing.folder:
        return listing
    if recorded is None and len(listing.files) > 1:
        refuse_foreign_frames(listing.files, listing.folder)
    return _with_sidecars(listing, Counter(recorded))


@cached
def list_pictures(path: Path, alone: bool, allow_gaps: bool) -> Listing:
    """The pictures, and the other files of any folder that they have to themselves."""
    with readable(path):
        path.stat()
    if path.is_dir():
        return _list_folder(_reel_folder(path), allow_gaps)
    _refuse_unread([path])
    if suffix_of(path) == ".hdr":
        raise ScanError(f"{path} is a cube, which has no shots to restore: use `unfade` or `run`.")
    is_frame = bool(frame_format(path))
    if alone or not is_frame:
        return Listing(path.stem, not is_frame, [path], [])
    own = sequence_of(path)
    if len(own) == 1 or len(sequences_in(path.parent)) > 1:
        return _sequence(sequence_name(own), own, [], None, allow_gaps)
    return _list_folder(_reel_folder(path.parent), allow_gaps)


def _with_sidecars(listing: Listing, recorded: Counter[str]) -> Listing:
    name, picture, folder = listing.name, listing.files[0], listing.folder
    around = (folder or picture).parent
    found = dict.fromkeys(listing.sidecars, True) | companions(name, around)
    found.pop(picture, None)  # In S3's listing, an Ogg video passes for sound.
    # A reel that had a folder to itself keeps that folder's files when a second reel joins it.
    for file in sorted(recorded.keys() - {path.name for path in found}):
        near = (place / file for place in (around, *sound_folders(around)))
        found |= dict.fromkeys(islice(filter(Path.is_file, near), 1), True)
    left_out = {}
    for path, sure in found.items():
        if path.name in recorded:
            continue
        if not sure:
            left_out[path] = (
                f"may go with {name} or with a picture that has not come: if it goes with {name}, "
                f"give it a name like {name}{path.suffix} or {name}_track2{path.suffix}."
            )
        elif leaves_reel(path, picture, folder):
            left_out[path] = (
                "is reached by a link that leads out of its reel: put a copy in its place to "
                "have it carried."
            )
    sidecars = [path for path in found if path not in left_out]
    for path in sorted({*namesakes(name, around), *listing.left_out} - {picture, *found}):
        if not path.name.lower().endswith(_SETTINGS) and subject_of(path.name) is None:
            left_out[path] = _NOT_CARRIED
    refuse_unfinished(sidecars)
    for path in sidecars:
        ordinary_size(path)
    for file, count in Counter(path.name for path in sidecars).items():
        if count > max(recorded[file], 1):
            raise ScanError(
                f"{folder or listing.path} comes with {count} files named {file}: rename one."
            )
    return replace(listing, sidecars=sidecars, left_out=left_out)


def _named(folder: Path) -> Path:
    """The folder under its own name, even if it was given as `.` or `..`."""
    return real(folder) if folder.name in ("", "..") else folder


@cached
def sequences_in(folder: Path) -> list[Numbered]:
    return sequences(entries(folder)[0])


@cached
def _sequences_by_frame(folder: Path) -> dict[str, Numbered]:
    return {path.name: frames for frames in sequences_in(folder) for _, path in frames}


def sequence_of(frame: Path) -> Numbered:
    return _sequences_by_frame(frame.parent).get(frame.name, [(0, frame)])


def refuse_unfinished(files: Iterable[Path]) -> None:
    for path in files:
        if suffix_of(path) in UNFINISHED:
            raise ScanError(f"{path} is a copy in progress: let it finish, or remove it.")


def _refuse_unread(files: Iterable[Path]) -> None:
    for path in files:
        refuse_raw(path)
        if kind := UNREAD_FRAMES.get(suffix_of(path)):
            raise ScanError(
                f"{path} is in {kind} format, which oldfilm does not read: "
                "convert a copy to DPX, TIFF or PNG."
            )


def _sequence(
    name: str, frames: Numbered, sidecars: list[Path], folder: Path | None, allow_gaps: bool
) -> Listing:
    refuse_raw(frames[0][1])
    check_length(folder or frames[0][1].parent, len(frames))
    missing = gaps(frames, allowed=allow_gaps)
    return Listing(name, False, [path for _, path in frames], sidecars, missing, folder)


def _list_folder(folder: Path, allow_gaps: bool) -> Listing:
    files, subfolders = entries(folder)
    inside = {inner: entries(inner)[0] for inner in subfolders}
    found = sequences_in(folder)
    # A lone picture beside a subfolder of frames is not the film.
    if all(len(frames) == 1 or rank(frames[0][1]) for frames in found):
        below = [frames for inner in subfolders for frames in sequences_in(inner)]
        found = best_ranked([*below, *(frames for frames in found if len(frames) > 1)]) or found
    if all(len(frames) == 1 for frames in found) and (videos := [*filter(is_video, files)]):
        raise ScanError(f"{folder} is a folder: give the path of a video, such as {videos[0]}.")
    if not found:
        _refuse_unread(path for held in (files, *inside.values()) for path in held)
        raise ScanError(
            f"{folder} holds no DPX, Cineon, TIFF, EXR, PNG, JPEG or JPEG 2000 frames: "
            "give a folder of frames, or a video file."
        )
    if len(found) > 1:
        one, other = (frames[0][1].relative_to(folder) for frames in found[:2])
        raise ScanError(
            f"{folder} holds {len(found)} frame sequences, such as {one} and {other}: "
            "give each a folder of its own, or give the path of one frame."
        )
    (frames,), others = found, list[Path]()
    for inner, held in inside.items():
        if inner == frames[0][1].parent:
            files += held
        elif all(len(f) == 1 or rank(f[0][1]) > rank(frames[0][1]) for f in sequences_in(inner)):
            # Or it is another reel's.
            files += tuple(path for path in held if suffix_of(path) in COMPANIONS)
            others += {*held} - {path for f in sequences_in(inner) if len(f) > 1 for _, path in f}
    # As text, because a path that is hashed keeps a second copy of itself.
    taken = {str(path) for _, path in frames}
    sidecars = sorted(path for path in files if str(path) not in taken)
    listing = _sequence(_named(folder).name, frames, sidecars, _named(folder), allow_gaps)
    return replace(listing, left_out=dict.fromkeys(sorted({*others} - {*sidecars}), _NOT_CARRIED))


def is_named_after_parent(folder: Path) -> bool:
    above = _named(folder.parent)
    return bool(above.name) and folded(folder.name).startswith(folded(above.name))


def may_hold_sound(folder: Path, beside: Path) -> bool:
    """Whether listing the reel `beside` a folder can look into that folder."""
    return folded(folder.name) in SOUND_FOLDERS or is_named_after_parent(beside)


@cached
def _loose(folder: Path) -> tuple[bool, list[Path]]:
    """Whether a folder has a video or a frame of its own, and its sound files."""
    files = entries_if_allowed(folder)[0]
    has_picture = any(suffix_of(path) in FORMATS or is_video(path) for path in files)
    return has_picture, [path for path in files if suffix_of(path) in SOUND]


@cached
def _subfolders_holding(folder: Path, suffixes: frozenset[str]) -> set[str]:
    return {
        inner.name
        for inner in entries_if_allowed(folder)[1]
        if any(suffix_of(path) in suffixes for path in entries_if_allowed(inner)[0])
    }


def _reel_folder(folder: Path) -> Path:
    """The folder above, if this is its only picture and named after it, as FILM_01_DPX is."""
    own = _named(folder)
    above = _named(own.parent)
    has_picture, sound = _loose(above)
    if has_picture:
        return folder
    if is_named_after_parent(own):
        others_have_sound, others_have_frames = (
            not _subfolders_holding(above, frozenset(kind)) <= {own.name}
            for kind in (SOUND, FORMATS)
        )
        return above if (sound or others_have_sound) and not others_have_frames else folder
    is_only = len(entries_if_allowed(above)[1]) == 1
    if is_only and (unclaimed := sorted({*sound} - {*companions(own.name, above)})):
        raise ScanError(
            f"{folder} lies beside {unclaimed[0].name}, which may be its sound: "
            f"give {above} if they are one reel, or else move the sound away."
        )
    return folder
