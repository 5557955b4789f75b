"""Encoder, bidirectional recurrence and decoder (equations 1 to 3)."""

from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from oldfilm.imaging.motion import FLOW_STRIDE, neighbours
from oldfilm.rtn.flow_repair import FlowRepair
from oldfilm.rtn.guided_mask import GuidedMask
from oldfilm.rtn.layers import Residual, box_mean, conv, enlarge, fold, silent, warp
from oldfilm.rtn.swin import SpatialTransformer

SIZE_MULTIPLE = 8
"""The network takes frames whose sides are multiples of this."""


@dataclass(frozen=True)
class Config:
    """The network's widths. The defaults are the compact configuration that ships.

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


class Encoded(NamedTuple):
    """What is known of a frame before the recurrence."""

    misfits: Tensor  # batch, 2, 3, y, x: each warped neighbour less the frame
    flows: Tensor  # batch, 2, 2, y / 4, x / 4: to each neighbour, corrected
    detail: Tensor  # batch, detail, y / 2, x / 2
    features: Tensor  # batch, state, y / 4, x / 4: E(x)


class Recurrence(nn.Module):
    """One direction's step, R(F(E(x), W(s, f)))."""

    def __init__(self, config: Config) -> None:
        super().__init__()
        width = config.state
        self.aggregate = GuidedMask(width)
        self.mix = nn.Sequential(conv(2 * width, width), nn.ReLU(inplace=True), conv(width, width))
        self.restore = SpatialTransformer(
            width, config.attention, config.blocks, config.heads, config.window
        )
        # Keeps the state bounded over shots far longer than a training sequence.
        self.norm = nn.LayerNorm(width)

    def forward(self, features: Tensor, state: Tensor | None, flow: Tensor) -> Tensor:
        if state is None:
            warped = torch.zeros_like(features)
        else:
            warped = warp(state, flow / FLOW_STRIDE)
            warped = warped.to(features.dtype, memory_format=torch.channels_last)
        merged = self.aggregate(features, warped)
        merged = merged + self.mix(torch.cat([merged, features], 1))
        return self.norm(self.restore(merged).permute(0, 2, 3, 1)).permute(0, 3, 1, 2)


class RTN(nn.Module):
    """Restores RGB frames in 0-1, and says where their defects are. Grey is equal channels."""

    def __init__(self, config: Config) -> None:
        super().__init__()
        self.config = config
        detail, state = config.detail, config.state
        self.flow_repair = FlowRepair(config.flow)
        self.stem = conv(12 * 4, detail)
        self.detail = Residual(detail)
        self.encoder = nn.Sequential(conv(detail, state, stride=2), Residual(state))
        self.onward, self.backward = Recurrence(config), Recurrence(config)
        self.decoder = nn.Sequential(
            conv(2 * state, state), Residual(state), nn.Conv2d(state, 4 * detail, 1)
        )
        self.finish = Residual(detail)
        self.head = silent(conv(detail, 6 * 4))

    def encode(self, frame: Tensor, others: Tensor, flows: Tensor, enhance: Tensor) -> Encoded:
        """E of equation 1, which here also sees how the frame differs from its neighbours.

        `frame` is `(batch, 3, y, x)`, `others` its two neighbours `(batch, 2, 3, y, x)`, `flows`
        the coarse flow to each `(batch, 2, 2, y / 4, x / 4)`, and `enhance` 0 or 1 `(batch,)`.
        """
        luma, others = frame.mean(1, keepdim=True), others.flatten(0, 1)
        flows = self.flow_repair(luma, others.mean(1, keepdim=True), flows.flatten(0, 1))
        misfits = warp(others, enlarge(flows, FLOW_STRIDE)).unflatten(0, (-1, 2)) - frame[:, None]
        # Dirt differs from both neighbours the same way: the middle of the two misfits and zero.
        before, after = misfits.detach().mean(2, keepdim=True).unbind(1)
        dirt = torch.minimum(before, after).relu() + torch.maximum(before, after).clamp(max=0)
        # A running scratch is in every frame, and shows only as a ridge down a long column.
        ridge = box_mean((luma - box_mean(luma, 1, 9)).clamp(-0.1, 0.1), 97, 1)
        mode = enhance.view(-1, 1, 1, 1).expand_as(luma)
        cues = [4 * frame - 2, 4 * misfits.flatten(1, 2), 8 * dirt, 30 * ridge, mode]
        dtype = self.stem.weight.dtype
        detail = self.detail(self.stem(fold(torch.cat([c.to(dtype) for c in cues], 1), 2, dtype)))
        return Encoded(misfits, flows.unflatten(0, (-1, 2)), detail, self.encoder(detail))

    def decode(self, encoded: Encoded, onward: Tensor, backward: Tensor) -> tuple[Tensor, Tensor]:
        """D of equation 3: what to add to the frame `(batch, 3, y, x)`, and defect logits.

        The change mixes in the warped neighbours, which carry real grain, and adds a residual.
        """
        states = F.pixel_shuffle(self.decoder(torch.cat([onward, backward], 1)), 2)
        maps = F.pixel_shuffle(self.head(self.finish(encoded.detail + states)), 2)
        residual, before, after, logit = maps.float().contiguous().split([3, 1, 1, 1], 1)
        change = residual / 4 + before * encoded.misfits[:, 0] + after * encoded.misfits[:, 1]
        return change, 4 * logit - 4

    def forward(self, frames: Tensor, flows: Tensor, enhance: Tensor) -> tuple[Tensor, ...]:
        """Whole short sequences at once, for training: changes, defect logits and corrected flows.

        Inputs and outputs are those of `encode` and `decode` with a leading axis of time.
        """
        length, batch = frames.shape[:2]
        encoded = self.encode(
            frames.flatten(0, 1),
            with_neighbours(frames).flatten(0, 1),
            flows.flatten(0, 1),
            enhance.repeat(length),
        )
        steps = list(zip(encoded.features.split(batch), encoded.flows.split(batch), strict=True))
        onward: list[Tensor] = []
        backward: list[Tensor] = []
        for features, flow in steps:
            onward.append(self.onward(features, onward[-1] if onward else None, flow[:, 0]))
        for features, flow in reversed(steps):
            backward.append(self.backward(features, backward[-1] if backward else None, flow[:, 1]))
        change, logit = self.decode(encoded, torch.cat(onward), torch.cat(backward[::-1]))
        return tuple(x.unflatten(0, (length, batch)) for x in (change, logit, encoded.flows))


def with_neighbours(frames: Tensor) -> Tensor:
    """Each frame's two neighbours: `(time, batch, ...)` to `(time, batch, 2, ...)`."""
    pairs = (neighbours(index, len(frames)) for index in range(len(frames)))
    return torch.stack([torch.stack([frames[a], frames[b]], 1) for a, b in pairs])
