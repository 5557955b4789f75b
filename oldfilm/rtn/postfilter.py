"""Postfilter for the network's defect masks, which uses the frames around each."""

from collections import deque
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import cv2
import numpy as np
import torch
from torch.nn import functional as F

from oldfilm.imaging import moving_objects
from oldfilm.imaging.emulsion_loss import Losses, find_losses
from oldfilm.imaging.lazy import trios, windows
from oldfilm.imaging.motion import FLOW_STRIDE
from oldfilm.rtn.inference import Prediction
from oldfilm.rtn.layers import enlarge, residuals_of
from oldfilm.rtn.network import BLEND, logit_of

_POSSIBLE, SURE, _CERTAIN = 0.15, 0.6, 0.93


class Postfilter(NamedTuple):
    spared: np.ndarray | None
    """A soft mask, at the prediction's size, of what must be left as it is."""
    sure: float
    """The probability that makes a defect."""

    def defects(self, defect_probability: np.ndarray) -> np.ndarray:
        """A defect is a connected patch of possible pixels that holds a sure one."""
        count, labels = cv2.connectedComponents((defect_probability > _POSSIBLE).view(np.uint8))
        patches = np.asarray(labels, np.int32)
        chosen = np.zeros(count, bool)
        chosen[patches[defect_probability > self.sure]] = True
        return chosen[patches] if chosen.any() else np.zeros(defect_probability.shape, bool)


_Trio = tuple[tuple[Prediction, np.ndarray], ...]
"""A frame's prediction and luma, then its two neighbours'."""


class _Seen(NamedTuple):
    defect_probability: np.ndarray
    blobs: np.ndarray
    certain: int


def postfiltered(
    predictions: Iterable[Prediction], length: int
) -> Iterator[tuple[Prediction, Postfilter]]:
    coming = deque[Prediction]()  # Of the frames gone by, only what was seen in them is kept.

    def look(trio: _Trio) -> _Seen:
        coming.append(prediction := _with_tears(trio))
        return _look(prediction, trio)

    seen = map(look, trios(map(_with_luma, predictions), length))
    for around in windows(seen, moving_objects.REACH):
        own = around[0]
        blobs = {distance: other.blobs for distance, other in around.items()}
        # The network learned on filthy film. Where dirt is rare, a doubtful mark is seldom dirt.
        rarity = np.exp(-sum(other.certain for other in around.values()) / len(around) / 1.5)
        sure, certain = np.interp(rarity, (0, 1), (SURE, _CERTAIN)), _CERTAIN + rarity / 10
        if (
            spared := moving_objects.in_flight(blobs, own.defect_probability.shape, certain)
        ) is not None:
            spared[
                cv2.dilate((own.defect_probability > certain).view(np.uint8), np.ones((5, 5))) > 0
            ] = 0
        yield coming.popleft(), Postfilter(spared, float(sure))


def _with_luma(prediction: Prediction) -> tuple[Prediction, np.ndarray]:
    return prediction, prediction.frame[0].mean(0).cpu().numpy()


def _with_tears(trio: _Trio) -> Prediction:
    (prediction, luma), *others = trio
    lumas = np.stack([other for _, other in others])
    if tears := find_losses(luma, lumas, prediction.flows[0].permute(0, 2, 3, 1).cpu().numpy()):
        return _filled(prediction, [other for other, _ in others], tears)
    return prediction


def _look(prediction: Prediction, trio: _Trio) -> _Seen:
    luma, *lumas = (luma for _, luma in trio)
    frame = prediction.frame[0].permute(1, 2, 0).cpu().numpy()
    defect_probability = logit_of(prediction.maps)[0, 0].sigmoid().cpu().numpy()
    # Flow that catches a ball hides it, so the unwarped neighbours are searched too.
    residuals = prediction.residuals[0].mean(1).cpu().numpy(), np.stack(lumas) - luma
    blobs = np.concatenate(
        [moving_objects.find_blobs(frame, each, defect_probability) for each in residuals]
    )
    marks = (defect_probability > _CERTAIN).view(np.uint8)
    certain = len(cv2.findContours(marks, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0])
    return _Seen(defect_probability, blobs, certain)


def _filled(prediction: Prediction, others: list[Prediction], tears: Losses) -> Prediction:
    """With each tear a certain defect, to be filled from both neighbours alike."""
    maps, pair = prediction.maps, torch.stack([other.frame for other in others], 1)
    mask = torch.from_numpy(tears.mask).to(maps.device)
    flows = torch.from_numpy(tears.flows).to(maps.device).permute(0, 3, 1, 2)[None]
    residuals = residuals_of(prediction.frame, pair, enlarge(flows, FLOW_STRIDE))
    return prediction._replace(
        maps=torch.where(mask, maps.new_tensor(BLEND)[:, None, None], maps),
        residuals=torch.where(mask, residuals, prediction.residuals),
        flows=torch.where(
            F.max_pool2d(mask[None].float(), FLOW_STRIDE) > 0, flows, prediction.flows
        ),
    )
