"""What each task measures of the network's work on a batch. A preset says what the terms weigh."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from oldfilm.imaging.motion import FLOW_STRIDE
from oldfilm.rtn import cues
from oldfilm.rtn.colour.colouring import recoloured
from oldfilm.rtn.colour.lab import to_chroma
from oldfilm.rtn.layers import enlarge, halve, residuals_of
from oldfilm.rtn.network import RTN, change_of, logit_of, with_neighbours
from oldfilm.training.examples import UNSEEN

_GOOD_ENOUGH = 1.5e-4
"""A squared error (38 dB) below which a sequence stops gaining weight in the loss."""


class Evaluation(NamedTuple):
    result: Tensor  # time, batch, 3, y, x: RGB
    truth: Tensor
    terms: dict[str, Tensor]

    @property
    def squared(self) -> Tensor:
        """Each sequence's mean squared error."""
        return (self.result - self.truth).square().mean((0, 2, 3, 4))

    def with_decibels(self) -> "Evaluation":
        """With a term in which a lightly damaged sequence counts as much as a ruined one."""
        decibels = (self.squared + _GOOD_ENOUGH).log().mean()
        return self._replace(terms=self.terms | {"decibels": decibels})


class _Batch(NamedTuple):
    """`Example`s with time first, channels before rows, and pictures in 0-1."""

    damaged: Tensor
    truth: Tensor
    defects: Tensor
    flows: Tensor
    alone: Tensor
    enhance: Tensor

    @staticmethod
    def of(tensors: list[Tensor]) -> "_Batch":
        damaged, truth, defects, flows = (tensor.transpose(0, 1) for tensor in tensors[:4])
        damaged, truth = (x.movedim(-1, 2).contiguous() / 255 for x in (damaged, truth))
        alone, enhance = (flag.view(-1, 1, 1, 1) for flag in tensors[4:])
        enhance = enhance.expand(len(truth), *enhance.shape)
        flows = flows.movedim(-1, 3).contiguous()
        return _Batch(damaged, truth, defects[:, :, None].float(), flows, alone, enhance)


def restoring(network: RTN, tensors: list[Tensor]) -> Evaluation:
    batch = _Batch.of(tensors)
    maps, encoded = network(batch.damaged, batch.flows, batch.enhance, batch.alone)
    evaluation = _evaluate(batch, maps, encoded.residuals)
    # The flow is measured on damaged frames, and must align the clean ones.
    luma = batch.truth.mean(2, keepdim=True)
    evaluation.terms["flow"] = _residuals(luma, batch.alone, encoded.flows, 1).abs().mean()
    return evaluation


def refining(network: RTN, tensors: list[Tensor]) -> Evaluation:
    """The RTN works at half size and stays as it is. The refiner learns to carry its maps up."""
    batch = _Batch.of(tensors)
    with torch.no_grad():
        seen = torch.where(batch.defects == UNSEEN, batch.truth, batch.damaged)
        maps, encoded = network(halve(seen), batch.flows, batch.enhance, batch.alone)
        residuals = _residuals(batch.damaged, batch.alone, encoded.flows, 2)
    luma, enhance = batch.damaged.flatten(0, 1).mean(1, keepdim=True), batch.enhance.flatten(0, 1)
    maps = network.refiner(maps, luma, residuals.mean(2), cues.ridge(luma), enhance)
    return _evaluate(batch, maps, residuals)


def colouring(network: RTN, tensors: list[Tensor]) -> Evaluation:
    """Section 3.4: L1 in LAB, and the other terms in RGB."""
    coarse, truth, grey, flows = (tensor.transpose(0, 1) for tensor in tensors[:4])
    coarse, truth, flows = coarse.movedim(-1, 2), truth.movedim(-1, 2), flows.movedim(-1, 3)
    alone = coarse.new_zeros(coarse.shape[1], 1, 1, 1)
    maps, encoded = network(coarse[:, :, :3].contiguous(), flows, coarse[:, :, 3:], alone)
    lab = recoloured(encoded.frame, maps, encoded.residuals).unflatten(0, truth.shape[:2])
    true_lab = torch.cat([coarse[:, :, :1], truth], 2)
    result, true_rgb = (grey[:, :, None] + to_chroma(x) for x in (lab, true_lab))
    return Evaluation(result, true_rgb, {"l1": (lab - true_lab).abs().mean()}).with_decibels()


def _residuals(frames: Tensor, alone: Tensor, flows: Tensor, scale: int) -> Tensor:
    others = with_neighbours(frames, alone).flatten(0, 1)
    return residuals_of(frames.flatten(0, 1), others, enlarge(scale * flows, scale * FLOW_STRIDE))


def _evaluate(batch: _Batch, maps: Tensor, residuals: Tensor) -> Evaluation:
    predicted = change_of(maps, residuals), logit_of(maps)
    change, logit = (x.unflatten(0, batch.truth.shape[:2]) for x in predicted)
    result = batch.damaged + torch.maximum(logit.sigmoid(), batch.enhance) * change
    defects = batch.defects.clamp(max=1)
    terms = {
        "l1": (result - batch.truth).abs().mean(),  # equation 7
        # A defect must be filled well even while the mask is still unsure of it.
        "fill": (defects * (batch.damaged + change - batch.truth).abs()).mean(),
        "mask": F.binary_cross_entropy_with_logits(logit, defects),
    }
    return Evaluation(result, batch.truth, terms).with_decibels()
