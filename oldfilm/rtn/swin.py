"""Shifted-window attention: the spatial restoration R of section 3.1."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from oldfilm.rtn.config import Config
from oldfilm.rtn.layers import Residual, conv


class SwinBlock(nn.Module):
    """Attention within windows (equation 4), then an MLP, on tokens `(batch, y, x, width)`.

    The paper shifts cyclically and masks the windows that wrap. Padding by the shift gives the
    same windows, fits any size, and lets them all share one bias in one fused attention call.
    """

    offsets: Tensor

    def __init__(self, width: int, heads: int, window: int, shift: int) -> None:
        super().__init__()
        self.heads, self.window, self.shift = heads, window, shift
        self.norm = nn.LayerNorm(width)
        self.qkv, self.project = nn.Linear(width, 3 * width), nn.Linear(width, width)
        self.mlp = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, 2 * width), nn.GELU(), nn.Linear(2 * width, width)
        )
        span = 2 * window - 1
        self.bias = nn.Parameter(torch.zeros(heads * span * span))
        steps = torch.arange(window, device="cpu")  # Arithmetic on the meta device is slow to load.
        places = (steps[:, None] * span + steps).flatten()
        offsets = places[:, None] - places + (window - 1) * (span + 1)
        self.register_buffer("offsets", offsets.flatten(), persistent=False)

    def forward(self, tokens: Tensor) -> Tensor:
        tokens = tokens + self.project(self._attend(self.norm(tokens)))
        return tokens + self.mlp(tokens)

    def _attend(self, tokens: Tensor) -> Tensor:
        batch, height, width, depth = tokens.shape
        size, shift = self.window, self.shift
        padding = 0, 0, shift, -(width + shift) % size, shift, -(height + shift) % size
        grid = F.pad(tokens, padding).unflatten(2, (-1, size)).unflatten(1, (-1, size))
        grid = grid.transpose(2, 3)  # batch, window row, window column, y, x, depth
        qkv = self.qkv(grid.reshape(-1, size * size, depth)).unflatten(2, (3, self.heads, -1))
        query, key, value = qkv.permute(2, 0, 3, 1, 4)  # window, head, token, depth
        bias = self.bias.view(self.heads, -1).index_select(1, self.offsets).to(query.dtype)
        mixed = F.scaled_dot_product_attention(
            query, key, value, bias.view(1, self.heads, size * size, -1)
        )
        mixed = mixed.transpose(1, 2).reshape(grid.shape).transpose(2, 3)
        mixed = mixed.reshape(batch, grid.shape[1] * size, -1, depth)
        return mixed[:, shift : shift + height, shift : shift + width]


class _OnTokens(nn.Sequential):
    """Convolutions on tokens `(batch, y, x, width)`."""

    def forward(self, tokens: Tensor) -> Tensor:
        return super().forward(tokens.permute(0, 3, 1, 2)).permute(0, 2, 3, 1)


class _Skipped(nn.Sequential):
    def forward(self, tokens: Tensor) -> Tensor:
        return tokens + super().forward(tokens)


def _blocks(config: Config) -> list[nn.Module]:
    width, window = config.attention, config.window
    if "transformer" in config.without:
        return [_OnTokens(Residual(width)) for _ in range(config.blocks)]
    shifts = (number % 2 * window // 2 for number in range(config.blocks))
    return [SwinBlock(width, config.heads, window, shift) for shift in shifts]


class SpatialTransformer(nn.Module):
    """A strided convolution, Swin blocks at half size, and the way back up, as a residual."""

    def __init__(self, config: Config) -> None:
        super().__init__()
        width = config.attention
        self.down = conv(config.state, width, stride=2)
        groups = (
            _Skipped(*_blocks(config), _OnTokens(conv(width, width))) for _ in range(config.groups)
        )
        self.blocks = nn.Sequential(*(groups if config.groups > 1 else _blocks(config)))
        self.up = nn.Linear(width, 4 * config.state)

    def forward(self, features: Tensor) -> Tensor:
        tokens = self.blocks(self.down(features).permute(0, 2, 3, 1))
        return features + F.pixel_shuffle(self.up(tokens).permute(0, 3, 1, 2), 2)
