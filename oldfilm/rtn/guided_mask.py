"""Temporal aggregation F of section 3.1."""

import torch
from torch import Tensor, nn

from oldfilm.rtn.layers import conv


class GuidedMask(nn.Module):
    """Blends a frame's features with the warped state, under a mask learned without labels."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        hidden = channels // 4
        self.regress = nn.Sequential(
            conv(2 * channels, hidden), nn.ReLU(inplace=True), conv(hidden, 1), nn.Sigmoid()
        )

    def forward(self, features: Tensor, state: Tensor) -> Tensor:
        mask = self.regress(torch.cat([features, state], 1))  # equation 5
        return state + mask * (features - state)  # equation 6


class Concatenation(nn.Module):
    """What section 4.4 puts in the mask's place."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.merge = conv(2 * channels, channels)

    def forward(self, features: Tensor, state: Tensor) -> Tensor:
        return self.merge(torch.cat([features, state], 1))
