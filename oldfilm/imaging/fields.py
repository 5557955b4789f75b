"""Field matching: which two fields of an interlaced transfer make each whole picture."""

from typing import NamedTuple

import cv2
import numpy as np

type Pair = tuple[int | None, int | None]
"""The frames whose even and odd rows make a picture. None where a field has no match."""

_COLUMNS = 120
_TAPS = np.hanning(11)[1:-1] / 5
_ROUNDING = 2e-7
"""What rounding to 8 bits leaves in either band of frequencies."""
_COMBED, _ONE_SIDED = 2.5, 0.2


class FieldMatch(NamedTuple):
    pictures: list[Pair]
    shown: list[tuple[int, int]]
    """For each frame, the pictures that its even and odd rows belong to."""


def columns_of(luma: np.ndarray) -> np.ndarray:
    """Enough of a luma to show combing: every row, and some of the columns."""
    return np.ascontiguousarray(luma[:, :: max(luma.shape[1] // _COLUMNS, 1)])


def _power(even: np.ndarray, odd: np.ndarray, cycles: float) -> float:
    """The power, near so many cycles a row, of a picture woven from two."""
    woven = even.copy()
    woven[1::2] = odd[1::2]
    taps = _TAPS * np.cos(2 * np.pi * cycles * (np.arange(len(_TAPS)) - len(_TAPS) // 2))
    taps -= _TAPS * taps.sum() / _TAPS.sum()
    filtered = cv2.filter2D(woven, -1, taps[:, None] * (1 if cycles == 0.5 else 2**0.5))
    return float(np.square(filtered).mean()) + _ROUNDING


def combing(previous: np.ndarray, frame: np.ndarray) -> tuple[float, float, float, float]:
    """The power of alternating rows, in two frames' `columns_of`.

    It is measured in the frame, in its even rows with the previous odd ones, and the other way
    about. The last figure is the power of slightly coarser detail, which combing does not raise.
    """
    pairs = (frame, frame), (frame, previous), (previous, frame)
    own, even_late, odd_late = (_power(*pair, 0.5) for pair in pairs)
    return own, even_late, odd_late, _power(frame, frame, 0.3)


def match_fields(measures: np.ndarray) -> FieldMatch | None:
    """Pair the fields of a shot from each frame's `combing`, or None if its frames are whole.

    In whole frames, either field is as far from the previous frame as the other. In an interlaced
    transfer one comes first, and is nearer.
    """
    own, *across, detail = measures.T
    if len(own) < 4 or abs(lead := np.log(across[1] / across[0])[1:].mean()) < _ONE_SIDED:
        return None
    first = int(lead < 0)
    # The cost of pairing each field, in the order of time, with the one before it.
    links = np.append(np.column_stack([across[first], own]).ravel(), np.inf)
    links[0] = np.inf
    if (
        np.mean((own > 1.5 * np.minimum(links[:-1:2], links[2::2])) | (own > _COMBED * detail))
        < 0.1
    ):
        return None
    pictures: list[Pair] = []
    places = []
    for field in range(2 * len(own)):
        before, after = links[field : field + 2]
        # Where the two are alike, as when nothing moves, the frame's own other field is the match.
        onward = after < before * (0.9 if field % 2 else 1.1)
        partner, cost = (field + 1, after) if onward else (field - 1, before)
        pair: Pair = field // 2, partner // 2 if cost < _COMBED * detail[field // 2] else None
        pair = pair[::-1] if (field + first) % 2 else pair
        if pair not in pictures[-1:]:
            pictures.append(pair)
        places.append(len(pictures) - 1)
    return FieldMatch(pictures, list(zip(places[first::2], places[1 - first :: 2], strict=True)))
