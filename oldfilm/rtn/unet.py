"""A small U-Net, which the blotch and scratch detectors share."""

from dataclasses import dataclass
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from oldfilm.rtn.layers import Residual, conv, zero_initialised


@dataclass(frozen=True)
class DetectorConfig:
    """A detector's shape. It is fixed by `finds`, which is all that a file of weights records."""

    finds: str
    """`blotches` or `scratches`."""


_SHAPES = {
    # Inputs, the stem's kernel, each level's width, the stride between levels, and outputs.
    "blotches": (23, (1, 1), (16, 32, 48, 64), (2, 2), 1),
    "scratches": (15, (1, 5), (16, 24, 32), (3, 1), 3),
}


class UNet(nn.Module):
    """Maps `(batch, inputs, y, x)` of any size to `(batch, outputs, y, x)`."""

    def __init__(self, config: DetectorConfig) -> None:
        super().__init__()
        self.config = config
        inputs, kernel, widths, stride, outputs = _SHAPES[config.finds]
        self.stem = nn.Conv2d(inputs, widths[0], kernel, padding="same")
        self.down = nn.ModuleList(
            nn.Sequential(nn.Conv2d(fine, coarse, 3, stride, 1), nn.ReLU(), Residual(coarse))
            for fine, coarse in pairwise(widths)
        )
        self.bottom = Residual(widths[-1], 2)
        self.whole_columns = stride[1] == 1
        self.narrow = nn.ModuleList(nn.Conv2d(b, a, 1) for a, b in pairwise(widths))
        self.up = nn.ModuleList(conv(width, width) for width in widths[:-1])
        self.head = zero_initialised(nn.Conv2d(widths[0], outputs, 1))

    def forward(self, inputs: Tensor) -> Tensor:
        inputs = inputs.to(self.stem.weight.dtype, memory_format=torch.channels_last)
        levels = [self.stem(inputs).relu_()]
        for down in self.down:
            levels.append(down(levels[-1]))
        features = levels.pop()
        if self.whole_columns:  # A scratch may be plain only over the frame's whole height.
            features = features + self.bottom(features.mean(2, keepdim=True))
        else:
            features = self.bottom(features)
        for narrow, up in zip(reversed(self.narrow), reversed(self.up), strict=True):
            skip = levels.pop()
            features = skip + F.interpolate(narrow(features), skip.shape[2:], mode="bilinear")
            features = features + up(features.relu()).relu_()
        return self.head(features).float()


def blotch_logit(outputs: Tensor) -> Tensor:
    """The log odds that each pixel is under a blotch, `(batch, 1, y, x)`."""
    return 2 * outputs - 3


def scratch_maps(outputs: Tensor) -> tuple[Tensor, Tensor]:
    """The opacities of dark and bright scratches `(batch, 2, band, x)`, and the log odds of any."""
    return outputs[:, :2] / 8, 2 * outputs[:, 2:] - 3
