"""Finding the reels in a folder that holds several."""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from oldfilm.errors import ScanError
from oldfilm.media.discovery.listing import (
    SOUND,
    VIDEO,
    entries,
    entries_above,
    list_reel,
    one_look,
    sequence_name,
    sequences_in,
    suffix_of,
)
from oldfilm.media.discovery.numbering import is_numbered, sequences


@dataclass(frozen=True)
class Found:
    reels: dict[str, Path]
    """What to give `open_scan`, by the reel's place in the folder, such as `film/reel1`."""
    strays: list[Path]
    """Sound that no reel takes as a sidecar, and that would be left behind."""


@one_look()
def find_reels(folder: Path) -> Found:
    """Every video and frame sequence under a folder. A faulty one is refused only when opened."""
    sounds: list[Path] = []
    found = list(_walk(folder, sounds, top=True))
    names = [place.relative_to(folder).as_posix() for place, _ in found]
    counts = Counter(names)
    reels = {
        # `reel.mkv` and `reel.mov` share a place, and so keep their whole names.
        name if counts[name] == 1 else path.relative_to(folder).as_posix(): path
        for name, (_, path) in zip(names, found, strict=True)
    }
    strays = set(sounds)
    for path in reels.values():
        if strays:
            with suppress(ScanError):
                strays -= set(list_reel(path, allow_gaps=True).sidecars)
    return Found(dict(sorted(reels.items())), sorted(strays))


def _walk(folder: Path, sounds: list[Path], *, top: bool = False) -> Iterator[tuple[Path, Path]]:
    """The place and path of each reel. Sound files are added to `sounds` on the way."""
    try:
        files, subfolders = entries(folder)
    except ScanError:
        if top:
            raise
        yield folder, folder
        return
    sounds += [path for path in files if suffix_of(path) in SOUND]
    real = folder.resolve()
    below = [path for path in subfolders if not real.is_relative_to(path.resolve())]
    inner = [reel for subfolder in below for reel in _walk(subfolder, sounds)]
    videos = [path for path in files if suffix_of(path) in VIDEO]
    own = sequences_in(folder)
    # A lone picture is a poster, unless it has a number and a folder to itself.
    if inner or videos or len(own) != 1 or not is_numbered(own[0]):
        own = [frames for frames in own if len(frames) > 1]
    wraps_frames = (
        not (own or videos)
        and len(inner) == 1
        and inner[0][1] in subfolders
        and sequences(entries_above(inner[0][1])[0])
    )
    if not top and (wraps_frames or (len(own) == 1 and not inner)):
        yield folder, folder
        return
    yield from inner
    yield from ((path.with_suffix(""), path) for path in videos)
    yield from ((folder / sequence_name(frames), frames[0][1]) for frames in own)
