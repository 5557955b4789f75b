"""Teaches the network in `cast` from examples of good and faded pictures."""

from collections.abc import Callable

import numpy as np
import torch
from torch.nn.functional import conv2d

from oldfilm.codebook import cast
from oldfilm.codebook.density import rgb_density

type Example = Callable[[], tuple[np.ndarray, ...]]
"""Gives new RGB pictures of one stock: any good one, and then a good one and its faded twin."""

_WIDTH, _BATCH = 32, 12


def train(example: Example, steps: int, seed: int = 0) -> dict[str, np.ndarray]:
    """The weights that `cast.WEIGHTS` holds."""
    weights = _initial(_batch(example, 600)[0].flatten(0, 2), torch.Generator().manual_seed(seed))
    learned = [w for w in weights.values() if w.requires_grad]
    optimiser = torch.optim.AdamW(learned, weight_decay=0.05, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 4e-3, steps, pct_start=0.05)
    for _ in range(steps):
        cells, truth = _batch(example, _BATCH)
        lost, entries = cast.network(weights, cells, _convolve)
        root = cast.precision_root(entries, cells[..., :3], torch.exp, torch.from_numpy)
        error = lost - truth
        surprise = ((root * error[..., None, :]).sum(-1).square().sum(-1) + 1).sqrt()
        # A heavy-tailed likelihood, plus the plain error, lest hard pictures be given up on.
        loss = 2 * surprise - root.diagonal(0, -2, -1).log().sum(-1) + 2 * error.abs().sum(-1)
        optimiser.zero_grad()
        loss.mean().backward()
        torch.nn.utils.clip_grad_norm_(learned, 1)
        optimiser.step()
        schedule.step()
    return {name: w.detach().contiguous().numpy() for name, w in weights.items()}


def _batch(example: Example, count: int) -> tuple[torch.Tensor, torch.Tensor]:
    cells, lost = [], []
    for _ in range(count):
        reference, good, faded = map(rgb_density, example())
        cells.append(cast.signs(faded, cast.stock(reference, np.ones(reference.shape[:2], bool))))
        lost.append(cast.cell_means(good - faded))
    return torch.from_numpy(np.stack(cells)), torch.from_numpy(np.stack(lost))


def _initial(cells: torch.Tensor, generator: torch.Generator) -> dict[str, torch.Tensor]:
    def random(scale: float, *shape: int) -> torch.Tensor:
        return (scale * torch.randn(shape, generator=generator)).requires_grad_()

    variances, axes = torch.linalg.eigh(cells.T.cov())
    weights = {
        "centre": cells.mean(0),
        "whiten": axes / (variances + 2e-3).sqrt(),
        "in": random(0.12, cells.shape[1], 2 * _WIDTH),
        "in_bias": random(0.2, 2 * _WIDTH),
        "mix": random(0.12, 2 * _WIDTH, _WIDTH),
        "out": random(0.003, _WIDTH, 12),
        "out_bias": random(0, 12),
    }
    for n in range(len(cast.DILATIONS)):
        weights[f"near{n}"] = random(0.06, _WIDTH, _WIDTH, 3, 3)
        weights[f"whole{n}"] = random(0.05, _WIDTH, _WIDTH)
        weights[f"bias{n}"] = random(0, _WIDTH)
        weights[f"back{n}"] = random(0.08, _WIDTH, _WIDTH)
    return weights


def _convolve(x: torch.Tensor, kernel: torch.Tensor, step: int) -> torch.Tensor:
    return conv2d(x.permute(0, 3, 1, 2), kernel, padding=step, dilation=step).permute(0, 2, 3, 1)
