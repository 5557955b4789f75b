"""Building blocks that the parts of the network share. Images are `(batch, channel, y, x)`."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F


def conv(inputs: int, outputs: int, stride: int = 1, dilation: int = 1) -> nn.Conv2d:
    return nn.Conv2d(inputs, outputs, 3, stride, dilation, dilation)


def silent(layer: nn.Conv2d) -> nn.Conv2d:
    """Zero an output layer, so that training starts from leaving the picture alone."""
    for parameter in layer.parameters():
        nn.init.zeros_(parameter)
    return layer


class Residual(nn.Module):
    def __init__(self, width: int, dilation: int = 1) -> None:
        super().__init__()
        self.first, self.second = conv(width, width, dilation=dilation), conv(width, width)

    def forward(self, features: Tensor) -> Tensor:
        return features + self.second(self.first(features).relu_())


def fold(image: Tensor, factor: int, dtype: torch.dtype) -> Tensor:
    """Pixel-unshuffle into the type and memory order in which convolutions are fastest."""
    batch, _, height, width = image.shape
    blocks = image.to(dtype).unflatten(3, (-1, factor)).unflatten(2, (-1, factor))
    blocks = blocks.permute(0, 2, 4, 1, 3, 5).reshape(batch, height // factor, width // factor, -1)
    return blocks.permute(0, 3, 1, 2)


def enlarge(images: Tensor, factor: int) -> Tensor:
    """Bilinear, on the last two axes."""
    larger = F.interpolate(images.flatten(0, -4), scale_factor=factor, mode="bilinear")
    return larger.unflatten(0, images.shape[:-3])


def halve(images: Tensor) -> Tensor:
    """The mean of each two by two block, on the last two axes."""
    rows = images[..., ::2, :] + images[..., 1::2, :]
    return (rows[..., ::2] + rows[..., 1::2]) / 4


def warp(image: Tensor, flow: Tensor, top: int = 0) -> Tensor:
    """W of equation 1: fetch `image` along `flow`, which is x then y offsets in its pixels.

    The flow may be of some rows only, from `top` down. Sampling is in float32 whatever the image's
    type: bfloat16 cannot address a pixel.
    """
    height, width = image.shape[-2:]
    x = torch.arange(width, device=image.device) + 0.5
    y = torch.arange(top, top + flow.shape[-2], device=image.device)[:, None] + 0.5
    grid = torch.stack([(flow[:, 0] + x) * (2 / width), (flow[:, 1] + y) * (2 / height)], -1) - 1
    fetched = F.grid_sample(image.float(), grid, padding_mode="border", align_corners=False)
    return fetched.to(image.dtype)


def misfits_of(frame: Tensor, others: Tensor, flows: Tensor) -> Tensor:
    """Two neighbours `(batch, 2, channel, y, x)`, each warped onto the frame, less the frame."""
    return warp(others.flatten(0, 1), flows.flatten(0, 1)).unflatten(0, (-1, 2)) - frame[:, None]


def box_mean(image: Tensor, rows: int, columns: int) -> Tensor:
    """The mean over an odd window, clipped at the edges, in time independent of its size."""
    for axis, size in ((-2, rows), (-1, columns)):
        if size > 1:
            length = image.shape[axis]
            centres = torch.arange(length, device=image.device)
            starts, stops = (centres - size // 2).clamp(min=0), (centres + size // 2 + 1)
            stops = stops.clamp(max=length)
            sums = F.pad(image.cumsum(axis), (0, 0, 1, 0) if axis == -2 else (1, 0))
            counts = (stops - starts)[:, None] if axis == -2 else stops - starts
            image = (sums.index_select(axis, stops) - sums.index_select(axis, starts)) / counts
    return image


def imagenet_scaled(images: Tensor) -> Tensor:
    """RGB in 0-1, as models that learned from ImageNet expect it."""
    moments = (0.485, 0.229), (0.456, 0.224), (0.406, 0.225)
    pairs = zip(images.unbind(1), moments, strict=True)
    return torch.stack([(channel - mean) / deviation for channel, (mean, deviation) in pairs], 1)
