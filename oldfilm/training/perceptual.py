"""The perceptual loss of equation 8."""

from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional as F

from oldfilm.errors import OldfilmError
from oldfilm.rtn.hub import WEIGHTS_FILE, model_folder
from oldfilm.rtn.layers import imagenet_scaled

VGG19 = "timm/vgg19.tv_in1k"

_WEIGHTS = {2: 1 / 16, 3: 1 / 8, 4: 1 / 4, 5: 1}
"""Of relu2_2 to relu5_2, by block. The paper gives none; deeper activations are the smaller."""


class Perceptual(nn.Module):
    """Takes a VGG of any depth, as torchvision and timm number its layers."""

    def __init__(self, name: str) -> None:
        super().__init__()
        state = load_file(model_folder(name) / WEIGHTS_FILE)
        numbers = sorted({int(key.split(".")[1]) for key in state if key.startswith("features.")})
        blocks: list[list[nn.Module]] = []
        for number in numbers:
            if number - 2 not in numbers:  # A ReLU follows each convolution, and a pool each block.
                blocks.append([])
            kernel, bias = (state[f"features.{number}.{part}"] for part in ("weight", "bias"))
            layer = nn.Conv2d(kernel.shape[1], len(kernel), 3, padding=1)
            layer.load_state_dict({"weight": kernel, "bias": bias})
            blocks[-1] += [layer, nn.ReLU()]
        if len(blocks) != 5:
            raise OldfilmError(f"{name} is not a plain VGG: give one like {VGG19}.")
        self.blocks = nn.ModuleList(nn.Sequential(*block) for block in blocks).requires_grad_(False)

    def _features(self, images: Tensor) -> dict[int, Tensor]:
        taps, features = {}, imagenet_scaled(images)
        for number, block in enumerate(self.blocks, 1):
            assert isinstance(block, nn.Sequential)
            taps[number] = block[:4](features)
            if number < len(self.blocks):
                features = F.max_pool2d(block[4:](taps[number]), 2)
        return taps

    def forward(self, result: Tensor, truth: Tensor) -> Tensor:
        """Both are RGB `(time, batch, 3, y, x)`."""
        ours, theirs = (self._features(clip.flatten(0, 1)) for clip in (result, truth))
        terms = (weight * F.l1_loss(ours[n], theirs[n]) for n, weight in _WEIGHTS.items())
        return sum(terms, result.new_zeros(()))
