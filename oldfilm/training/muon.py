"""Muon (Jordan et al., 2024): momentum whose steps are made orthogonal.

Torch's own always works in bfloat16. On a CPU without it, that took a third of a training step.
"""

from collections.abc import Iterable

import torch
from torch import Tensor

from oldfilm.rtn.weights import fastest_type

_MOMENTUM, _DECAY = 0.95, 0.03


def orthogonalised(matrix: Tensor) -> Tensor:
    """A matrix with its singular values brought near to one, by five Newton-Schulz steps."""
    tall = len(matrix) > matrix.shape[1]
    wide = (matrix.T if tall else matrix).to(fastest_type(matrix.device))
    wide = wide / wide.norm().clamp(min=1e-7)
    for _ in range(5):
        gram = wide @ wide.T
        wide = wide.addmm(gram.addmm(gram, gram, beta=-4.775, alpha=2.0315), wide, beta=3.4445)
    return wide.T if tall else wide


class Muon(torch.optim.Optimizer):
    """For matrices. Its steps are scaled to the size of Adam's, so the two can share a rate."""

    def __init__(self, matrices: Iterable[Tensor]) -> None:
        super().__init__(matrices, {"lr": 0})

    def step(self) -> None:  # type: ignore[override]
        rate = self.param_groups[0]["lr"]
        for matrix in self.param_groups[0]["params"]:
            if matrix.grad is not None:
                mean = self.state[matrix].setdefault("momentum_buffer", torch.zeros_like(matrix))
                update = matrix.grad.lerp(mean.lerp_(matrix.grad, 1 - _MOMENTUM), _MOMENTUM)
                size = 0.2 * rate * max(matrix.shape) ** 0.5
                matrix.mul_(1 - rate * _DECAY).sub_(orthogonalised(update), alpha=size)
