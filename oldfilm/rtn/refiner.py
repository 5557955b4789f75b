"""Carries a prediction from a frame at half size up to the frame itself.

The paper shrinks film to 368 lines and leaves it there. At 2K and 4K, dirt and motion span too many
pixels for the RTN, so it too sees a small copy. Each doubling back then sharpens its maps, and adds
the dust and hairline scratches that the smaller copy was too coarse to show.
"""

from torch import Tensor, nn
from torch.nn import functional as F

from oldfilm.rtn import cues
from oldfilm.rtn.layers import Residual, conv, enlarge, halve, on_blocks, unfolded, zero_initialised

REACH = 28
"""No output depends on rows further away than this, so strips with such margins have no seams."""


class Refiner(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        wide = 3 * width // 2
        self.stem = conv(6 * 4 + 8, width)
        self.context = nn.Sequential(
            conv(width, wide, stride=2),
            nn.ReLU(inplace=True),
            Residual(wide, 2),
            nn.Conv2d(wide, 4 * width, 1),
        )
        self.finish = conv(width, width)
        self.head = zero_initialised(conv(width, 4 * 4))

    def forward(
        self, maps: Tensor, luma: Tensor, residuals: Tensor, ridge: Tensor, enhance: Tensor
    ) -> Tensor:
        """The decoder's `maps` `(batch, 6, y / 2, x / 2)`, at the size of `luma`.

        `luma` and its `ridge` are `(batch, 1, y, x)`, and its `residuals` `(batch, 2, y, x)`.
        """
        large = enlarge(maps, 2)
        # The restored picture's finest detail is what the smaller copy could not judge.
        restored = luma.add(large[:, 1:2], alpha=1 / 4).addcmul_(large[:, 3:4], residuals[:, :1])
        restored = restored.addcmul_(large[:, 4:5], residuals[:, 1:])
        halves = halve(luma), halve(restored)
        fine = [
            (x - enlarge(half, 2)).mul_(16)
            for x, half in zip((luma, restored), halves, strict=True)
        ]
        fine += [8 * residuals, cues.spike(residuals), ridge]
        coarse = [2 * maps[:, :5], maps[:, 5:].tanh(), enhance.expand_as(maps[:, :1])]
        features = on_blocks(self.stem, 2, fine, [*coarse, 4 * halves[0] - 2])
        features = features + F.pixel_shuffle(self.context(features), 2)
        trims = unfolded(self.head(features + self.finish(features).relu_()), 2)
        # Colour has little fine detail, so one trim serves the residual's three channels.
        large[:, :3].add_(trims[:, :1], alpha=1 / 8)
        large[:, 3:5].add_(trims[:, 1:3], alpha=1 / 2)
        large[:, 5:].add_(trims[:, 3:])
        return large
