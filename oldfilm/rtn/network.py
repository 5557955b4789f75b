"""Encoder, bidirectional recurrence and decoder (equations 1 to 3)."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from oldfilm.imaging.motion import FLOW_STRIDE, neighbours
from oldfilm.rtn import cues
from oldfilm.rtn.config import Config
from oldfilm.rtn.flow_repair import FlowRepair
from oldfilm.rtn.guided_mask import Concatenation, GuidedMask
from oldfilm.rtn.layers import (
    Residual,
    conv,
    enlarge,
    on_blocks,
    residuals_of,
    unfolded,
    warp,
    zero_initialised,
)
from oldfilm.rtn.raft import Raft
from oldfilm.rtn.refiner import Refiner
from oldfilm.rtn.swin import SpatialTransformer

SIZE_MULTIPLE = 8
"""The network takes frames whose sides are multiples of this."""


class Encoded(NamedTuple):
    """What is known of a frame before the recurrence."""

    frame: Tensor  # batch, 3, y, x
    hint: Tensor
    residuals: Tensor  # batch, 2, 3, y, x: each warped neighbour less the frame
    flows: Tensor  # batch, 2, 2, y / 4, x / 4: to each neighbour, corrected
    detail: Tensor  # batch, detail, y / fold, x / fold
    features: Tensor  # batch, state, y / fold², x / fold²: E(x)


class Recurrence(nn.Module):
    """One direction's step, R(F(E(x), W(s, f)))."""

    def __init__(self, config: Config) -> None:
        super().__init__()
        width, self.stride = config.state, config.fold**2
        self.aggregate = (Concatenation if "guided-mask" in config.without else GuidedMask)(width)
        self.mix = nn.Sequential(conv(2 * width, width), nn.ReLU(inplace=True), conv(width, width))
        self.restore = SpatialTransformer(config)
        # Keeps the state bounded over shots far longer than a training sequence.
        self.norm = nn.LayerNorm(width)

    def forward(self, features: Tensor, state: Tensor | None, flow: Tensor) -> Tensor:
        if state is None:
            warped = torch.zeros_like(features)
        else:
            warped = warp(state, enlarge(flow, FLOW_STRIDE // self.stride) / self.stride)
            warped = warped.to(features.dtype, memory_format=torch.channels_last)
        merged = self.aggregate(features, warped)
        merged = merged + self.mix(torch.cat([merged, features], 1))
        return self.norm(self.restore(merged).permute(0, 2, 3, 1)).permute(0, 3, 1, 2)


class RTN(nn.Module):
    """Restores RGB frames in 0-1, and says where their defects are. Grey is equal channels.

    With `config.lab` it takes lightness and coarse AB channels instead, and refines the latter.
    """

    def __init__(self, config: Config) -> None:
        super().__init__()
        self.config = config
        detail, state, block = config.detail, config.state, config.fold**2
        self.raft = Raft() if config.raft else None
        self.flow_repair = FlowRepair(config.flow)
        self.stem = conv(12 * block, detail)
        self.alone = nn.Parameter(torch.zeros(detail))
        self.detail = Residual(detail)
        self.encoder = nn.Sequential(conv(detail, state, stride=config.fold), Residual(state))
        self.onward, self.backward = Recurrence(config), Recurrence(config)
        self.decoder = nn.Sequential(
            conv(2 * state, state), Residual(state), nn.Conv2d(state, block * detail, 1)
        )
        self.finish = Residual(detail)
        self.head = zero_initialised(conv(detail, 6 * block))
        self.refiner = Refiner(config.refiner)

    def encode(
        self, frame: Tensor, others: Tensor, flows: Tensor, hint: Tensor, alone: Tensor
    ) -> Encoded:
        """E of equation 1, which here also sees how the frame differs from its neighbours.

        `frame` is `(batch, 3, y, x)`, `others` its two neighbours `(batch, 2, 3, y, x)`, `flows`
        the coarse flow to each `(batch, 2, 2, y / 4, x / 4)`. `hint` broadcasts to one channel: 1
        to enhance and 0 to repair, or how sure the coarse colour is. `alone` `(batch, 1, 1, 1)` is
        1 for a frame that has no neighbours, and is given as its own.
        """
        luma, flows = self._luma(frame), flows.flatten(0, 1)
        if self.raft:
            pair = frame.repeat_interleave(2, 0), others.flatten(0, 1)
            flows = self.raft(*(self._luma(x).expand_as(x) if self.config.lab else x for x in pair))
        flows = self.flow_repair(luma, self._luma(others).flatten(0, 1), flows)
        flows = flows.unflatten(0, (-1, 2)) * (1 - alone[:, None])
        residuals = residuals_of(frame, others, enlarge(flows, FLOW_STRIDE))
        inputs = [
            4 * frame - 2,
            4 * residuals.flatten(1, 2),
            cues.spike(self._luma(residuals)[:, :, 0]),
            cues.ridge(luma),
            hint.expand_as(luma),
        ]
        stem = on_blocks(self.stem, self.config.fold, inputs)
        detail = self.detail(stem + (8 * alone * self.alone[:, None, None]).to(stem.dtype))
        return Encoded(frame, hint, residuals, flows, detail, self.encoder(detail))

    def _luma(self, images: Tensor) -> Tensor:
        return images[..., :1, :, :] if self.config.lab else images.mean(-3, keepdim=True)

    def backward_step(self, encoded: Encoded, state: Tensor | None) -> Tensor:
        """Equation 2. Its ablation keeps the weights, as section 4.4 keeps their number."""
        one_way = "bi-direction" in self.config.without
        return self.backward(encoded.features, None if one_way else state, encoded.flows[:, 1])

    def forward_step(self, encoded: Encoded, state: Tensor | None) -> Tensor:
        """Equation 1."""
        return self.onward(encoded.features, state, encoded.flows[:, 0])

    def decode(self, encoded: Encoded, onward: Tensor, backward: Tensor) -> Tensor:
        """D of equation 3, as the maps `(batch, 6, y, x)` of `change_of` and `logit_of`."""
        size = self.config.fold
        states = F.pixel_shuffle(self.decoder(torch.cat([onward, backward], 1)), size)
        return unfolded(self.head(self.finish(encoded.detail + states)), size)

    def forward(
        self, frames: Tensor, flows: Tensor, hint: Tensor, alone: Tensor
    ) -> tuple[Tensor, Encoded]:
        """Whole short sequences at once, for training: the maps, and the encodings.

        Inputs but `alone` have a leading axis of time. In the outputs it is joined to the batch's.
        """
        length, batch = frames.shape[:2]
        given = (
            frames,
            with_neighbours(frames, alone),
            flows,
            hint,
            alone.expand(length, *alone.shape),
        )
        encoded = self.encode(*(tensor.flatten(0, 1) for tensor in given))
        steps = [Encoded(*parts) for parts in zip(*(x.split(batch) for x in encoded), strict=True)]
        onward: list[Tensor] = []
        backward: list[Tensor] = []
        for step in steps:
            onward.append(self.forward_step(step, onward[-1] * (1 - alone) if onward else None))
        for step in reversed(steps):
            backward.append(
                self.backward_step(step, backward[-1] * (1 - alone) if backward else None)
            )
        return self.decode(encoded, torch.cat(onward), torch.cat(backward[::-1])), encoded


def change_of(maps: Tensor, residuals: Tensor) -> Tensor:
    """What to add to the frame, `(batch, 3, y, x)`.

    It mixes in the warped neighbours, which carry real detail, and adds a residual.
    """
    change = torch.addcmul(maps[:, :3] / 4, maps[:, 3:4], residuals[:, 0])
    return torch.addcmul(change, maps[:, 4:5], residuals[:, 1])


def logit_of(maps: Tensor) -> Tensor:
    """The log odds that each pixel is damaged, `(batch, 1, y, x)`."""
    return 4 * maps[:, 5:] - 4


def with_neighbours(frames: Tensor, alone: Tensor) -> Tensor:
    """Each frame's two neighbours: `(time, batch, ...)` to `(time, batch, 2, ...)`."""
    pairs = (neighbours(index, len(frames)) for index in range(len(frames)))
    others = torch.stack([torch.stack([frames[a], frames[b]], 1) for a, b in pairs])
    return torch.where(alone[:, None] > 0, frames[:, :, None], others)
