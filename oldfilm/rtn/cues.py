"""Signs of damage that are cheap to compute and slow to learn, each scaled to about one."""

import torch
from torch import Tensor

from oldfilm.rtn.layers import box_mean


def spike(residuals: Tensor) -> Tensor:
    """Dirt differs from both neighbours the same way: the middle of the two residuals and zero.

    `residuals` is `(batch, 2, y, x)` in luma, and the result `(batch, 1, y, x)`.
    """
    before, after = residuals.detach().split(1, 1)
    return 8 * (torch.minimum(before, after).relu() + torch.maximum(before, after).clamp(max=0))


def ridge(luma: Tensor) -> Tensor:
    """A running scratch is in every frame, and shows only as a ridge down a long column."""
    return 30 * box_mean((luma - box_mean(luma, 1, 9)).clamp(-0.1, 0.1), 97, 1)
