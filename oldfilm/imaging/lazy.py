"""A shot that is never in memory all at once."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class LazyFrames(Sequence[np.ndarray]):
    """Frame `n` is `fetch(numbers[n])`, computed each time that it is asked for."""

    fetch: Callable[[int], np.ndarray]
    numbers: Sequence[int]

    def __len__(self) -> int:
        return len(self.numbers)

    def __getitem__(self, index: int) -> np.ndarray:  # type: ignore[override]
        return self.fetch(self.numbers[index])
