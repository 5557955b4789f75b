"""Named training recipes: the weight of each loss, the optimiser and the schedule."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Preset:
    losses: dict[str, float]
    muon: bool
    """Whether hidden layers are stepped by Muon. Everything else is stepped by Adam."""
    steps: int
    batch: int
    side: int
    rate: float


PRESETS = {
    "fidelity": Preset(
        {"l1": 20, "decibels": 0.5, "fill": 20, "mask": 5, "flow": 10},
        muon=True,
        steps=30_000,
        batch=12,
        side=160,
        rate=2e-3,
    ),
    # Equation 11 and section 4.1, whose 20 epochs of REDS are 24,000 frames each. The mask is no
    # part of the paper, but `repair` cannot work without one.
    "paper": Preset(
        {"l1": 1, "perceptual": 1, "adversarial": 0.01, "mask": 0.25},
        muon=False,
        steps=120_000,
        batch=4,
        side=256,
        rate=2e-4,
    ),
}

ENHANCE_SHARES = {"both": 0.45, "repair": 0.0, "enhance": 1.0}
"""For each mode, the share of the examples that are to be enhanced."""

RAFT_RATE, RAFT_FROZEN = 2.5e-5, 5 / 20
"""Section 4.1: RAFT's own learning rate, and the share of the run before it starts to learn."""
