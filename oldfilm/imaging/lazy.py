"""A shot that is never in memory all at once."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain

import cv2
import numpy as np

from oldfilm.imaging.motion import neighbours

_PIXELS_AHEAD = 26_000_000
"""Two frames of 4K, or eight of 2K."""


@dataclass(frozen=True)
class LazyFrames(Sequence[np.ndarray]):
    """Frame `n` is `fetch(numbers[n])`, computed each time that it is asked for."""

    fetch: Callable[[int], np.ndarray]
    numbers: Sequence[int]

    def __len__(self) -> int:
        return len(self.numbers)

    def __getitem__(self, index: int) -> np.ndarray:  # type: ignore[override]
        return self.fetch(self.numbers[index])


class Rolling[A]:
    """Items by number, from `first` up, made in order as they are asked for. The last few stay."""

    def __init__(self, items: Iterable[A], first: int, kept: int) -> None:
        self._items, self._stop, self._held = iter(items), first, deque[A](maxlen=kept)

    def __getitem__(self, number: int) -> A:
        while self._stop <= number:
            self._held.append(next(self._items))
            self._stop += 1
        return self._held[number - self._stop]


def spare_threads(pixels: int) -> int:
    """How many frames of this size to work on beside the network, within this worker's cores."""
    return min(cv2.getNumThreads() - 1, _PIXELS_AHEAD // pixels, 8)


def trios[A](items: Iterable[A], length: int) -> Iterator[tuple[A, A, A]]:
    """Each of a shot's `length` items, followed by its two `neighbours`."""
    held: dict[int, A] = {}
    numbered = enumerate(items)
    for index in range(length):
        before, after = neighbours(index, length)
        for stale in [number for number in held if number < min(index - 1, after)]:
            del held[stale]
        while max(index, before, after) not in held:
            held.update([next(numbered)])
        yield held[index], held[before], held[after]


def windows[A](items: Iterable[A], reach: int) -> Iterator[dict[int, A]]:
    """For each item, those within `reach` of it, by their distance."""
    ends: list[A | None] = [None] * reach
    held = deque(ends, 2 * reach + 1)
    for item in chain(items, ends):
        held.append(item)
        if len(held) == held.maxlen:
            yield {place: near for place, near in enumerate(held, -reach) if near is not None}
