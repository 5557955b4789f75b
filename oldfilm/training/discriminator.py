"""Temporal-PatchGAN, and its hinge losses (equations 9 and 10)."""

from itertools import pairwise

from torch import Tensor, nn
from torch.nn.utils.parametrizations import spectral_norm

_WIDTHS = 3, 64, 128, 256, 256, 256


class Discriminator(nn.Module):
    """Scores each patch of space and time in RGB clips `(time, batch, 3, y, x)`."""

    def __init__(self) -> None:
        super().__init__()
        layers: list[nn.Module] = []
        for inputs, outputs in pairwise(_WIDTHS):
            layer = nn.Conv3d(inputs, outputs, (3, 5, 5), (1, 2, 2), (1, 2, 2))
            layers += [spectral_norm(layer), nn.LeakyReLU(0.2)]
        self.layers = nn.Sequential(*layers[:-1])

    def forward(self, clips: Tensor) -> Tensor:
        return self.layers(2 * clips.permute(1, 2, 0, 3, 4) - 1).float()

    def loss(self, result: Tensor, truth: Tensor) -> Tensor:
        """Equation 9 as printed swaps restored and clean, which equation 10 would then undo."""
        return (1 - self(truth)).relu().mean() + (1 + self(result.detach())).relu().mean()

    def generator_loss(self, result: Tensor) -> Tensor:
        return -self(result).mean()
