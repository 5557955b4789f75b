"""Saying why each file of an inbox that belongs to no reel was passed over."""

from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from oldfilm.media.discovery.checksum_list import subject_of
from oldfilm.media.discovery.companions import COMPANIONS
from oldfilm.media.discovery.folders import suffix_of
from oldfilm.media.discovery.listing import RECIPES, UNFINISHED, UNREAD_FRAMES
from oldfilm.media.edl import ENDINGS
from oldfilm.media.kinds import RAW_FRAMES, READ_ONLY

LATE_LIST = "came after its reel was archived: `oldfilm rerun {}` applies its cuts."

_MOST_ALIKE = 10
"""Past this many in a folder, files of one kind are listed by their first."""


def explain(strays: Iterable[Path], reasons: dict[Path, str]) -> dict[Path, str]:
    """For each stray, the rest of a sentence that begins with its path."""
    alike = defaultdict(list)
    for path in strays:
        alike[path.parent, suffix_of(path), reasons.get(path) or _reason(path)].append(path)
    told = {}
    for (_, suffix, reason), files in alike.items():
        if len(files) > _MOST_ALIKE and suffix not in COMPANIONS:
            told[files[0]] = f"(and {len(files) - 1} more like it) {reason}"
        else:
            told |= dict.fromkeys(files, reason)
    return dict(sorted(told.items()))


def _reason(path: Path) -> str:
    suffix = suffix_of(path)
    if suffix in UNREAD_FRAMES:
        return f"is {UNREAD_FRAMES[suffix]}, which is not read: convert a copy to DPX, TIFF or PNG."
    if suffix in RAW_FRAMES:
        return "is camera raw, which is not read: convert a copy to 16-bit TIFF or DPX."
    if suffix in READ_ONLY:
        return "is a lone picture, or lies within a better scan: move it out if it is a reel."
    if suffix in UNFINISHED:
        return "is a copy in progress: let it finish, or remove it."
    if suffix in (*COMPANIONS, *RECIPES, *ENDINGS) or subject_of(path.name) is not None:
        return "belongs to no reel: name it after its reel, or move it away."
    return (
        "belongs to no reel: give it to `oldfilm run` if it is a video or a cube, or move it away."
    )
