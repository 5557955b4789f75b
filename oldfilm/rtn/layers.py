"""Building blocks that the parts of the network share. Images are `(batch, channel, y, x)`."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F


def conv(inputs: int, outputs: int, stride: int = 1, dilation: int = 1) -> nn.Conv2d:
    return nn.Conv2d(inputs, outputs, 3, stride, dilation, dilation)


def zero_initialised(layer: nn.Conv2d) -> nn.Conv2d:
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


def on_blocks(
    layer: nn.Conv2d, factor: int, fine: Sequence[Tensor], coarse: Sequence[Tensor] = ()
) -> Tensor:
    """`layer` on the pixel-unshuffled `fine` channels, followed by any that are already `coarse`.

    Shuffling the kernel instead of the picture gives the same sums in a third of the time.
    """

    def joined(images: Sequence[Tensor]) -> Tensor:
        return torch.cat([image.to(layer.weight.dtype) for image in images], 1)

    image = joined(fine)
    count = image.shape[1] * factor**2
    kernel = F.pixel_shuffle(layer.weight[:, :count], factor)
    kernel = kernel.contiguous(memory_format=torch.channels_last)
    features = F.conv2d(image, kernel, layer.bias, factor, factor)
    if coarse:
        features += F.conv2d(joined(coarse), layer.weight[:, count:], padding=1)
    return features


def enlarge(images: Tensor, factor: int) -> Tensor:
    """Bilinear, on the last two axes."""
    larger = F.interpolate(images.flatten(0, -4), scale_factor=factor, mode="bilinear")
    return larger.unflatten(0, images.shape[:-3])


def halve(images: Tensor) -> Tensor:
    """The mean of each two by two block, on the last two axes."""
    rows = images[..., ::2, :] + images[..., 1::2, :]
    return (rows[..., ::2] + rows[..., 1::2]) / 4


def places_of(flow: Tensor, size: Sequence[int], top: int = 0) -> Tensor:
    """Where a flow points in an image of this size, as `(batch, 2, y, x)` for `fetch`.

    The flow is x then y offsets in pixels. It may be of some rows only, from `top` down.
    """
    (height, width), rows = size, flow.shape[-2]
    x = (torch.arange(width, device=flow.device) + 0.5) * (2 / width) - 1
    y = (torch.arange(top, top + rows, device=flow.device)[:, None] + 0.5) * (2 / height) - 1
    return torch.stack([x.add(flow[:, 0], alpha=2 / width), y.add(flow[:, 1], alpha=2 / height)], 1)


def fetch(image: Tensor, places: Tensor) -> Tensor:
    """Sampling is in float32 whatever the image's type: bfloat16 cannot address a pixel."""
    grid = places.permute(0, 2, 3, 1)
    fetched = F.grid_sample(image.float(), grid, padding_mode="border", align_corners=False)
    return fetched.to(image.dtype)


def warp(image: Tensor, flow: Tensor) -> Tensor:
    """W of equation 1: fetch `image` along `flow`."""
    return fetch(image, places_of(flow, image.shape[-2:]))


def unfolded(blocks: Tensor, factor: int) -> Tensor:
    """`pixel_shuffle` to contiguous float32, in less time than it takes from channels last."""
    batch, _, height, width = blocks.shape
    pixels = blocks.unflatten(1, (-1, factor, factor)).permute(0, 1, 4, 2, 5, 3)
    pixels = pixels.to(torch.float32, memory_format=torch.contiguous_format)
    return pixels.reshape(batch, -1, height * factor, width * factor)


def residuals_of(frame: Tensor, others: Tensor, flows: Tensor) -> Tensor:
    """Two neighbours `(batch, 2, channel, y, x)`, each warped onto the frame, less the frame."""
    return warp(others.flatten(0, 1), flows.flatten(0, 1)).unflatten(0, (-1, 2)) - frame[:, None]


def box_mean(image: Tensor, rows: int, columns: int) -> Tensor:
    """The mean over an odd window, clipped at the edges, in time independent of its size."""
    for axis, size in ((-2, rows), (-1, columns)):
        if size > 1:
            length, reach = image.shape[axis], size // 2
            sums = F.pad(image, (0, 0) * (axis == -2) + (reach + 1, reach)).cumsum(axis)
            centres = torch.arange(length, device=image.device)
            counts = (centres + reach + 1).clamp(max=length) - (centres - reach).clamp(min=0)
            image = sums.narrow(axis, size, length) - sums.narrow(axis, 0, length)
            image = image / (counts[:, None] if axis == -2 else counts)
    return image


def imagenet_scaled(images: Tensor) -> Tensor:
    """RGB in 0-1, as models that learned from ImageNet expect it."""
    moments = (0.485, 0.229), (0.456, 0.224), (0.406, 0.225)
    pairs = zip(images.unbind(1), moments, strict=True)
    return torch.stack([(channel - mean) / deviation for channel, (mean, deviation) in pairs], 1)
