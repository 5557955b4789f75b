"""Frames grouped into sequences and put in order, going by their names alone."""

import math
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from oldfilm.errors import ScanError
from oldfilm.media.sequence import FORMATS

Numbered = list[tuple[int, Path]]


class Missing(NamedTuple):
    """`schemas.scan.Gap` explains the fields."""

    first: int
    last: int
    at: int


def folded(name: str) -> str:
    """The same for spellings that differ in case, or in how their accents are composed."""
    return unicodedata.normalize("NFC", name.casefold())


def sequences(files: Iterable[Path]) -> list[Numbered]:
    """The frames among these files, grouped by all of their name but the frame number."""
    patterns = defaultdict(list)
    for path in files:
        if kind := FORMATS.get(path.suffix.lower()):
            parts = re.split(r"([0-9]+)", folded(path.stem))
            patterns[kind, *parts[::2]].append((parts[1::2] or ["0"], path))
    grouped = defaultdict(list)
    for pattern, members in patterns.items():
        place = _frame_place([digits for digits, _ in members], ending=pattern[-2:])
        for digits, path in members:
            numbers = [int(text) for text in digits]
            frame = numbers.pop(place)
            grouped[pattern, *numbers].append((frame, path))
    found = [sorted(frames) for frames in grouped.values()]
    # Beside numbered frames, a picture with no number is a poster or a label.
    return [frames for frames in found if re.search("[0-9]", frames[0][1].stem)] or found


def _frame_place(names: list[list[str]], ending: tuple[str, ...]) -> int:
    """Which of a name's numbers counts frames. `ending` is the text around the last number.

    It is the one that varies most, so not the 2 of `reel1_0001_v2`. But `reel6_0002` counts with
    its last number, even where there are more reels than frames.
    """
    variety = [len(set(map(int, column))) for column in zip(*names, strict=True)]
    before, after = ending
    if variety[-1] > 1 and not after and before.endswith((".", "_", " ", "-")):
        return len(variety) - 1
    return max(range(len(variety)), key=lambda index: (variety[index], index))


def gaps(frames: Numbered) -> list[Missing]:
    """The runs of numbers that are left out, at the largest step that reaches every frame."""
    step = math.gcd(*(after[0] - before[0] for before, after in pairwise(frames)))
    found = []
    for at, ((number, path), (following, next_path)) in enumerate(pairwise(frames), 1):
        if following == number:
            raise ScanError(f"{path} and {next_path.name} are both frame {number}: remove one.")
        if following != number + step:
            found.append(Missing(number + step, following - step, at))
    return found


def in_order(frames: Numbered, *, allow_gaps: bool = False) -> list[Path]:
    files = [path for _, path in frames]
    if (missing := gaps(frames)) and not allow_gaps:
        first, last, at = missing[0]
        numbers = f"frame {first}" if first == last else f"frames {first} to {last}"
        others = f" (the first of {len(missing)} gaps)" if len(missing) > 1 else ""
        raise ScanError(
            f"{files[at].parent} is missing {numbers}, between {files[at - 1].name} and "
            f"{files[at].name}{others}: supply what is missing, "
            "or run with --allow-gaps if the film is lost."
        )
    return files
