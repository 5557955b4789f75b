"""What training minimises."""

import torch
from torch import Tensor
from torch.nn import functional as F

from oldfilm.imaging.motion import FLOW_STRIDE
from oldfilm.rtn.layers import enlarge, warp
from oldfilm.rtn.network import RTN, with_neighbours

_GOOD_ENOUGH = 1.5e-4
"""A squared error (38 dB) below which a sequence stops gaining weight in the loss."""


def losses(network: RTN, batch: list[Tensor]) -> tuple[Tensor, Tensor]:
    """The loss on a batch of `Example`s, and each sequence's mean squared error."""
    *sequences, enhance = batch
    damaged, truth, defects, flows = (tensor.transpose(0, 1) for tensor in sequences)
    damaged, truth = (x.movedim(-1, 2).contiguous() / 255 for x in (damaged, truth))
    defects = defects[:, :, None].float()
    change, logit, flows = network(damaged, flows.movedim(-1, 3).contiguous(), enhance)

    wanted = truth - damaged
    error = torch.maximum(logit.sigmoid(), enhance.view(-1, 1, 1, 1)) * change - wanted
    squared = error.square().mean((0, 2, 3, 4))
    # The flow is measured on damaged frames, and must align the clean ones.
    luma = truth.mean(2, keepdim=True)
    aligned = warp(with_neighbours(luma).flatten(0, 2), enlarge(flows.flatten(0, 2), FLOW_STRIDE))
    misalignment = aligned.view(*flows.shape[:3], *luma.shape[3:]) - luma
    loss = (
        20 * error.abs().mean()  # equation 7
        # In decibels, so that a lightly damaged sequence counts as much as a ruined one.
        + 0.5 * (squared + _GOOD_ENOUGH).log().mean()
        # A defect must be filled well even while the mask is still unsure of it.
        + 20 * (defects * (change - wanted).abs()).mean()
        + 5 * F.binary_cross_entropy_with_logits(logit, defects)
        + 10 * misalignment.abs().mean()
    )
    return loss, squared.detach()
