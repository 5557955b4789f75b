"""A learned correction of optical flow, which otherwise follows the dirt.

The paper fine-tunes RAFT to this end. RAFT costs fifty times the whole of this network.
"""

import torch
from torch import Tensor, nn

from oldfilm.imaging.motion import FLOW_STRIDE
from oldfilm.rtn.layers import Residual, box_mean, conv, enlarge, on_blocks, warp, zero_initialised

_REACH = 21
"""The span, in flow vectors, from which a distrusted vector is replaced: wider than most stains."""


class FlowRepair(nn.Module):
    """Judges each vector, replaces the doubtful ones from their trusted surroundings, and trims."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.stem = conv(3 * FLOW_STRIDE**2 + 8, width)
        self.body = nn.Sequential(Residual(width, 2), Residual(width, 6))
        self.head = zero_initialised(conv(width, 6))

    def forward(self, luma: Tensor, neighbours: Tensor, flows: Tensor) -> Tensor:
        """Correct `flows` `(batch * 2, 2, y / 4, x / 4)`, from `luma` to its two `neighbours`.

        `luma` is `(batch, 1, y, x)` and `neighbours` is `(batch * 2, 1, y, x)`.
        """
        batch = len(luma)
        residual = (
            warp(neighbours, enlarge(flows, FLOW_STRIDE)).view(batch, 2, *luma.shape[2:]) - luma
        )
        bumps = flows - box_mean(flows, _REACH, _REACH)
        motion = torch.cat([bumps / 2, flows / 16], 1).asinh().reshape(batch, 8, *flows.shape[2:])
        features = self.body(
            on_blocks(self.stem, FLOW_STRIDE, [2 * luma - 1, 4 * residual], [motion])
        )
        output = self.head(features).float().contiguous().view(2 * batch, 3, *flows.shape[2:])
        trust = (2 * output[:, :1] + 2).sigmoid() + 1e-3
        sums = box_mean(torch.cat([trust, trust * flows], 1), _REACH, _REACH)
        return torch.lerp(sums[:, 1:] / sums[:, :1], flows, trust) + output[:, 1:]
