"""Which files make up a reel, going by their names alone."""

import os
import re
from collections import Counter, defaultdict
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

from oldfilm.errors import ScanError
from oldfilm.media.header import readable
from oldfilm.media.sequence import FORMATS

SOUND = {".wav", ".bwf", ".rf64", ".w64", ".aif", ".aiff", ".flac", ".mka", ".m4a", ".mp3"}

_COMPANIONS = SOUND | {".srt", ".vtt", ".ass", ".ssa", ".stl", ".scc", ".ttml"}
_VIDEO = {".mkv", ".mov", ".mp4", ".m4v", ".avi", ".mxf", ".mpg", ".mpeg", ".ts", ".webm", ".dv"}
_UNREAD = {".exr": "OpenEXR", ".cin": "Cineon", ".jpg": "JPEG", ".jpeg": "JPEG", ".bmp": "BMP"}
_UNFINISHED = {".part", ".partial", ".filepart", ".crdownload", ".tmp"}
_JUNK = {"thumbs.db", "desktop.ini", "__macosx", "@eadir"}

Numbered = list[tuple[int, Path]]


@dataclass(frozen=True)
class Listing:
    name: str
    is_video: bool
    files: list[Path]
    sidecars: list[Path]


def list_reel(path: Path, *, alone: bool = False) -> Listing:
    with readable(path):
        path.stat()
    if path.is_dir():
        return _list_folder(_reel_folder(path))
    _refuse_unread([path])
    if suffix_of(path) == ".hdr":
        raise ScanError(f"{path} is a cube, which has no shots to restore: use `unfade` or `run`.")
    is_video = suffix_of(path) not in FORMATS
    if alone:
        return Listing(path.stem, is_video, [path], [])
    if is_video:
        return Listing(path.stem, True, [path], _named_after(path.stem, path.parent))
    return _list_around(path)


def suffix_of(path: Path) -> str:
    return path.suffix.lower()


def _real(folder: Path) -> Path:
    """The folder under its own name, even if it was given as `.` or `..`."""
    return folder.resolve() if folder.name in ("", "..") else folder


def entries(folder: Path) -> tuple[list[Path], list[Path]]:
    """The visible files and subfolders."""
    with readable(folder), os.scandir(folder) as found:
        listed = sorted(
            (entry.name, entry.is_dir())
            for entry in found
            if not entry.name.startswith(".") and entry.name.lower() not in _JUNK
        )
    files = [folder / name for name, is_folder in listed if not is_folder]
    return files, [folder / name for name, is_folder in listed if is_folder]


def _entries_above(folder: Path) -> tuple[list[Path], list[Path]]:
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


def _sequences(files: list[Path]) -> list[Numbered]:
    """The frames among these files, grouped by all of their name but the frame number."""
    patterns = defaultdict(list)
    for path in files:
        if suffix_of(path) in FORMATS:
            parts = re.split(r"([0-9]+)", path.stem)
            numbers = [int(digits) for digits in parts[1::2]]
            patterns[FORMATS[suffix_of(path)], *parts[::2]].append((numbers or [0], path))
    sequences = defaultdict(list)
    for pattern, members in patterns.items():
        # The frame number is the one that varies most: not the 2 of `reel1_0001_v2`.
        variety = [len(set(column)) for column in zip(*(n for n, _ in members), strict=True)]
        place = max(range(len(variety)), key=lambda index: (variety[index], index))
        for numbers, path in members:
            sequences[pattern, *numbers[:place], *numbers[place + 1 :]].append(
                (numbers[place], path)
            )
    found = [sorted(frames) for frames in sequences.values()]
    # Beside numbered frames, a picture with no number is a poster or a label.
    return [frames for frames in found if re.search("[0-9]", frames[0][1].stem)] or found


def in_order(frames: Numbered) -> list[Path]:
    step = min((after[0] - before[0] for before, after in pairwise(frames)), default=1)
    for (number, path), (following, next_path) in pairwise(frames):
        if following == number:
            raise ScanError(f"{path} and {next_path.name} are both frame {number}: remove one.")
        if step and following != number + step:
            raise ScanError(
                f"{path.parent} is missing frame {number + step}, between {path.name} and "
                f"{next_path.name}: supply it, or renumber the frames if they are one film."
            )
    return [path for _, path in frames]


def _named_after(stem: str, folder: Path) -> list[Path]:
    """Sound and subtitles such as `reel.wav` and `reel_deu.srt` that no other reel has claim to."""
    files, folders = _entries_above(folder)
    reels = {stem, *(path.name for path in folders)}
    reels.update(path.stem for path in files if suffix_of(path) in _VIDEO)

    def owner(path: Path) -> str:
        claims = (reel for reel in reels if re.match(re.escape(reel) + "[._ -]", path.name))
        return max(claims, key=len, default="")

    candidates = (path for path in files if path.name.startswith(stem))
    return [path for path in candidates if suffix_of(path) in _COMPANIONS and owner(path) == stem]


def _list_folder(folder: Path) -> Listing:
    files, subfolders = entries(folder)
    sequences = _sequences(files)
    # A lone picture beside a subfolder of frames is not the film.
    if all(len(frames) == 1 for frames in sequences):
        inside = [frames for inner in subfolders for frames in _sequences(entries(inner)[0])]
        sequences = inside or sequences
    videos = [path for path in files if suffix_of(path) in _VIDEO]
    if videos and all(len(frames) == 1 for frames in sequences):
        raise ScanError(f"{folder} is a folder: give the path of a video, such as {videos[0]}.")
    if not sequences:
        _refuse_unread(files + [path for inner in subfolders for path in entries(inner)[0]])
        raise ScanError(
            f"{folder} holds no DPX, TIFF or PNG frames: give a folder of frames, or a video file."
        )
    if len(sequences) > 1:
        one, other = (frames[0][1].relative_to(folder) for frames in sequences[:2])
        raise ScanError(
            f"{folder} holds {len(sequences)} frame sequences, such as {one} and {other}: "
            "give each a folder of its own, or give the path of one frame."
        )
    frames = in_order(sequences[0])
    for inner in subfolders:
        holds_frames = inner == frames[0].parent
        files += [p for p in entries(inner)[0] if holds_frames or suffix_of(p) in _COMPANIONS]
    reel = _real(folder)
    sidecars = sorted(set(files) - set(frames)) + _named_after(reel.name, reel.parent)
    refuse_unfinished(sidecars)
    for name, count in Counter(path.name for path in sidecars).items():
        if count > 1:
            raise ScanError(f"{folder} comes with {count} files named {name}: rename one.")
    return Listing(reel.name, False, frames, sidecars)


def _list_around(frame: Path) -> Listing:
    """The reel to which a frame belongs."""
    sequences = _sequences(entries(frame.parent)[0])
    own = next((frames for frames in sequences if frame in dict(frames).values()), [(0, frame)])
    if len(own) == 1 or len(sequences) > 1:
        files = in_order(own)
        unnumbered = re.sub(rf"[._ -]*0*{own[-1][0]}$", "", files[-1].stem)
        name = frame.stem if len(own) == 1 else unnumbered
        name = name or _real(frame.parent).name
        return Listing(name, False, files, _named_after(name, frame.parent))
    return _list_folder(_reel_folder(frame.parent))


def _reel_folder(folder: Path) -> Path:
    """The folder above, if this is its only picture and named after it, as FILM_01_DPX is."""
    own = _real(folder)
    above = _real(own.parent)
    files, folders = _entries_above(above)
    if any(suffix_of(path) in {*_VIDEO, *FORMATS} for path in files):
        return folder
    sound = [path for path in files if suffix_of(path) in SOUND]
    if above.name and own.name.startswith(above.name):
        beside = [path for inner in folders if inner.name != own.name for path in entries(inner)[0]]
        has_sound = sound or any(suffix_of(path) in SOUND for path in beside)
        return above if has_sound and not _sequences(beside) else folder
    if len(folders) == 1 and (unclaimed := sorted({*sound} - {*_named_after(own.name, above)})):
        raise ScanError(
            f"{folder} lies beside {unclaimed[0].name}, which may be its sound: "
            f"give {above} if they are one reel, or else move the sound away."
        )
    return folder
