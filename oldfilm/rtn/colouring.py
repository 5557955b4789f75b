"""Colour for a shot: matched to its keys now and then, carried between, and refined by the RTN."""

from collections.abc import Callable, Iterator, Sequence
from itertools import chain, pairwise

import cv2
import numpy as np
import torch
from torch import Tensor

from oldfilm.imaging.motion import flow, warp
from oldfilm.rtn.inference import predict
from oldfilm.rtn.lab import to_chroma, to_lab
from oldfilm.rtn.matching import Coarse, agreement
from oldfilm.rtn.network import RTN, SIZE_MULTIPLE, change_of

SPAN = 5
"""The most frames from one match to the next. Matching costs ten times the rest of a frame."""


def anchors(length: int) -> list[int]:
    """The frames that are matched. Each goes back to the keys, so colour cannot fade or drift."""
    return np.linspace(0, length - 1, -((1 - length) // SPAN) + 1).round().astype(int).tolist()


def witnesses(length: int) -> list[int]:
    """The anchors by which a shot's keys are chosen: three, and up to eight in a long take."""
    chosen, count = anchors(length), min(3 + length // 100, 8)
    return sorted({chosen[round(place)] for place in np.linspace(0, len(chosen) - 1, count)})


def halved(image: np.ndarray) -> np.ndarray:
    """Chroma has little detail, so the RTN works at about half the size of the matching."""
    size = [round(side / 2 / SIZE_MULTIPLE) * SIZE_MULTIPLE for side in image.shape[1::-1]]
    return cv2.resize(image, size, interpolation=cv2.INTER_AREA)


def coarse_frames(
    greys: Sequence[np.ndarray], match: Callable[[int], Coarse]
) -> Iterator[np.ndarray]:
    """For each `fitted` luma, what the RTN takes: `halved` LAB, then the certainty of its AB."""

    def given(grey: np.ndarray, coarse: Coarse) -> np.ndarray:
        return cv2.merge([to_lab(grey, coarse.chroma), coarse.certainty])

    matched = ((n, halved(greys[n]), Coarse(*map(halved, match(n)))) for n in anchors(len(greys)))
    first = next(matched)
    yield given(*first[1:])
    for before, after in pairwise(chain([first], matched)):
        for number in range(before[0] + 1, after[0]):
            grey, share = halved(greys[number]), (number - before[0]) / (after[0] - before[0])
            yield given(grey, _between(grey, (*before[1:], 1 - share), (*after[1:], share)))
        yield given(*after[1:])


def _between(grey: np.ndarray, *sources: tuple[np.ndarray, Coarse, float]) -> Coarse:
    """Each pixel from the nearer of two matched frames, unless it is hidden there."""
    total, weights = np.zeros((*grey.shape, 4), np.float32), np.zeros_like(grey)
    for other, coarse, nearness in sources:
        field = flow(grey, other, fine=True)
        seen = agreement(grey, warp(other, field), 2)
        colour = cv2.merge(
            [warp(coarse.chroma, field, extend=True), warp(coarse.certainty, field) * seen]
        )
        weight = np.float32(nearness) * (seen**2 + 1e-3)
        total += weight[..., None] * colour
        weights += weight
    total /= weights[..., None]
    return Coarse(np.ascontiguousarray(total[..., :3]), total[..., 3].copy())


def refined(network: RTN, coarse: Iterator[np.ndarray], length: int) -> Iterator[Coarse]:
    for prediction in predict(network, coarse, length):
        lab = recoloured(prediction.frame, prediction.maps, prediction.misfits)
        chroma = to_chroma(lab)[0].permute(1, 2, 0).contiguous()
        yield Coarse(chroma.cpu().numpy(), prediction.hint[0, 0].cpu().numpy())


def recoloured(lab: Tensor, maps: Tensor, misfits: Tensor) -> Tensor:
    """Only the AB channels are predicted."""
    return torch.cat([lab[:, :1], lab[:, 1:] + change_of(maps, misfits)[:, 1:]], 1)
