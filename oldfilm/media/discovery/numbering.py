"""Frames grouped into sequences and put in order, going by their names alone."""

import math
import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from oldfilm.errors import ScanError
from oldfilm.media.kinds import FORMATS, RAW_FRAMES, READ_ONLY, frame_format, stem_of

type Numbered = list[tuple[int, Path]]

_DIGITS = re.compile("([0-9]+)")


class Missing(NamedTuple):
    """`schemas.scan.Gap` explains the fields."""

    first: int
    last: int
    at: int


def folded(name: str) -> str:
    """One spelling for names that differ in case, or in how their accents are composed."""
    return unicodedata.normalize("NFC", name.casefold())


def rank(frame: Path) -> int:
    """0 for a scanner's formats, then JPEG, camera raw, and what has no picture's ending."""
    suffix = frame.suffix.lower()
    return next(
        n for n, known in enumerate((FORMATS, READ_ONLY, RAW_FRAMES, [suffix])) if suffix in known
    )


def best_ranked(found: list[Numbered]) -> list[Numbered]:
    """These sequences without the lesser: proxies of the film, or photographs of its can."""
    best = min((rank(frames[0][1]) for frames in found if len(frames) > 1), default=0)
    return [frames for frames in found if rank(frames[0][1]) == best]


def sequences(files: Iterable[Path]) -> list[Numbered]:
    """The frames among these files, grouped by all of their name but the frame number."""
    ranked = defaultdict(list)
    for path in files:
        ranked[rank(path)].append(path)
    found = _grouped(ranked.pop(0, []))
    for _, paths in sorted(ranked.items()):
        if all(len(frames) == 1 for frames in found):
            lesser = (frames for frames in _grouped(paths) if len(frames) > 1)
            found = [f for f in lesser if rank(f[0][1]) < 3 or frame_format(f[0][1])] or found
    return found


def _kind(suffix: str) -> str:
    return FORMATS.get(suffix) or READ_ONLY.get(suffix) or ("" if suffix[1:].isdigit() else suffix)


def _grouped(files: Iterable[Path]) -> list[Numbered]:
    patterns = defaultdict(list)
    for path in files:
        parts = _DIGITS.split(folded(stem_of(path)))
        numbers = tuple(map(int, parts[1::2])) or (0,)
        patterns[_kind(path.suffix.lower()), *parts[::2]].append((numbers, path))
    grouped = defaultdict(list)
    for pattern, members in patterns.items():
        place = _frame_place([numbers for numbers, _ in members], ending=pattern[-2:])
        for numbers, path in members:
            grouped[pattern, numbers[:place], numbers[place + 1 :]].append((numbers[place], path))
    found = [sorted(frames) for frames in grouped.values()]
    # Beside numbered frames, a picture with no number is a poster or a label.
    return [frames for frames in found if is_numbered(frames)] or found


def is_numbered(frames: Numbered) -> bool:
    return bool(_DIGITS.search(stem_of(frames[0][1])))


def sequence_name(frames: Numbered) -> str:
    """`reel1` for `reel1_0001.dpx` onwards, or the folder's name if they have only numbers."""
    number, last = frames[-1]
    name = re.sub(rf"[._ -]*0*{number}$", "", stem_of(last)) if len(frames) > 1 else last.stem
    return name or Path(os.path.abspath(last)).parent.name  # noqa: PTH100 - it keeps a link's name


def patterns_of(name: str) -> set[tuple[object, ...]]:
    """A frame's name with each of its numbers left out in turn. A sequence's frames share one."""
    stem, suffix = os.path.splitext(folded(name))  # noqa: PTH122 - a list has millions of names
    if suffix not in FORMATS and suffix not in READ_ONLY:
        return set()
    parts = [int(part) if at % 2 else part for at, part in enumerate(_DIGITS.split(stem))]
    return {(_kind(suffix), *parts[:at], None, *parts[at + 1 :]) for at in range(1, len(parts), 2)}


def _frame_place(names: list[tuple[int, ...]], ending: tuple[str, ...]) -> int:
    """Which of a name's numbers counts frames. `ending` is the text around the last number.

    It is the one that varies most, so not the 2 of `reel1_0001_v2`. But `reel6_0002` counts with
    its last number, even where there are more reels than frames.
    """
    variety = [len(set(column)) for column in zip(*names, strict=True)]
    before, after = ending
    if variety[-1] > 1 and not after and before.endswith((".", "_", " ", "-")):
        return len(variety) - 1
    return max(range(len(variety)), key=lambda index: (variety[index], index))


def gaps(frames: Numbered, *, allowed: bool = False) -> list[Missing]:
    """The runs of numbers that are left out, at the largest step that reaches every frame.

    Raises ScanError for the first, unless they are `allowed`.
    """
    step = math.gcd(*(after[0] - before[0] for before, after in pairwise(frames)))
    found = []
    for at, ((number, path), (following, next_path)) in enumerate(pairwise(frames), 1):
        if following == number:
            raise ScanError(f"{path} and {next_path.name} are both frame {number}: remove one.")
        if following != number + step:
            found.append(Missing(number + step, following - step, at))
    if found and not allowed:
        first, last, at = found[0]
        before, after = frames[at - 1][1], frames[at][1]
        numbers = f"frame {first}" if first == last else f"frames {first} to {last}"
        others = f" (the first of {len(found)} gaps)" if len(found) > 1 else ""
        raise ScanError(
            f"{after.parent} is missing {numbers}, between {before.name} and "
            f"{after.name}{others}: supply what is missing, "
            "or run with --allow-gaps if the film is lost."
        )
    return found
