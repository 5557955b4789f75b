"""The network's named sizes, and the paper's ablations."""

from collections.abc import Sequence
from dataclasses import dataclass

ABLATIONS = ("bi-direction", "guided-mask", "transformer")
"""The parts that section 4.4 takes away."""

DETECTORS = ("blotches", "scratches")
"""What the two small networks that run before the RTN find."""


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
    refiner: int = 32
    without: Sequence[str] = ()
    raft: bool = False
    lab: bool = False
    """Whether it colourises LAB frames, rather than restoring RGB ones."""

    def __post_init__(self) -> None:
        """A file may say anything, and some sizes cost memory that its tensors do not show."""
        widths = self.detail, self.state, self.flow, self.attention, self.refiner
        counts = self.blocks * self.groups, self.blocks, self.heads
        sizes = (
            [(size, 1024) for size in widths]
            + [(size, 32) for size in counts]
            + [(self.window, 16)]
        )
        if not all(
            type(size) is int and 0 < size <= most for size, most in [*sizes, (self.fold, 2)]
        ):
            raise ValueError(f"{self} has a size that is out of range.")
        if self.attention % self.heads or not {*self.without} <= {*ABLATIONS}:
            raise ValueError(f"{self} describes no network.")


SIZES = {
    "compact": Config(),
    "small": Config(detail=24, state=32, flow=16, attention=48, blocks=2, refiner=16),
    "paper": Config(detail=16, state=16, attention=64, heads=4, groups=3, fold=1),
}
