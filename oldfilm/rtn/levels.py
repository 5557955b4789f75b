"""How hard each kind of damage is pursued: the numbers behind off, gentle, normal and strong."""

from typing import Literal, NamedTuple

Level = Literal["off", "gentle", "normal", "strong"]

POSSIBLE = 0.15
"""The RTN's probability below which a pixel is no part of any mark."""


class Thresholds(NamedTuple):
    defect: tuple[float, float]
    """The probability that the RTN must reach in a mark, on dirty film and on clean."""
    blotch: float
    scratch: float
    flicker: float
    """The least jitter of exposure that is corrected, in multiples of what is visible."""
    flicker_share: float
    """How much of it is removed."""


THRESHOLDS: dict[Level, Thresholds] = {
    "off": Thresholds((1, 1), 1, 1, 1, 0),
    "gentle": Thresholds((0.93, 0.99), 0.9, 0.997, 2, 0.6),
    "normal": Thresholds((0.6, 0.93), 0.55, 0.98, 1, 1),
    "strong": Thresholds((0.35, 0.5), 0.3, 0.85, 0.3, 1),
}
