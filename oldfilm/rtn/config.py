"""The network's named sizes, and the paper's ablations."""

from collections.abc import Sequence
from dataclasses import dataclass

ABLATIONS = ("bi-direction", "guided-mask", "transformer")
"""The parts that section 4.4 takes away."""


@dataclass(frozen=True)
class Config:
    """The network's sizes. The defaults are the compact configuration that ships.

    The paper keeps its state at full size. Here it is at quarter size, which is what makes a CPU
    practical; detail reaches the decoder through half-size features and the warped neighbours.
    """

    detail: int = 32
    state: int = 64
    flow: int = 32
    attention: int = 96
    blocks: int = 2
    heads: int = 3
    window: int = 8
    groups: int = 1
    """Several groups of `blocks` each end in a convolution, and have a skip connection."""
    fold: int = 2
    """Detail is this many times smaller than the frame, and the state as many times again."""
    without: Sequence[str] = ()
    raft: bool = False
    lab: bool = False
    """Whether it colourises LAB frames, rather than restoring RGB ones."""


SIZES = {
    "compact": Config(),
    "paper": Config(detail=16, state=16, attention=64, heads=4, groups=3, fold=1),
}
