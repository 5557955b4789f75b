"""Colour for a shot: matched to its keys now and then, carried between, and refined by the RTN."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, islice, pairwise

import cv2
import numpy as np
import torch
from torch import Tensor

from oldfilm.imaging.motion import flow, warp
from oldfilm.rtn.colour.lab import to_chroma, to_lab
from oldfilm.rtn.colour.matching import Coloured, agreement, carried, certainty, fused, halved
from oldfilm.rtn.inference import followed, predict
from oldfilm.rtn.network import RTN, change_of
from oldfilm.rtn.pyramid import Scale

SPAN = 5
"""The most frames from one match to the next. Matching costs ten times the rest of a frame."""

_WINDOW, _LOOK_AHEAD = 8, 3
"""Anchors that are settled together, and how many more their backward pass starts from."""
_STEP_RISK = 0.4
"""Of a match between two anchors, against one to a key."""


def anchors(length: int) -> list[int]:
    """The anchor frames. Each is matched to the keys, so colour cannot fade or drift."""
    return np.linspace(0, length - 1, -((1 - length) // SPAN) + 1).round().astype(int).tolist()


def sample_anchors(length: int) -> list[int]:
    """The anchors by which a shot's keys are chosen: three, and up to eight in a long take."""
    chosen, count = anchors(length), min(3 + length // 100, 8)
    return sorted({chosen[round(place)] for place in np.linspace(0, len(chosen) - 1, count)})


def _settled(matches: Iterator[Coloured]) -> Iterator[Coloured]:
    """Each anchor's own match, with what the anchors on both sides know.

    A thing that has turned or come near no longer looks as in the key, but can be followed there.
    """
    held: list[Coloured] = []
    past: Coloured | None = None
    while held := held + list(islice(matches, _WINDOW + _LOOK_AHEAD - len(held))):
        informed = [held[-1]]
        for view, colour in reversed(held[:-1]):
            informed.append(Coloured(view, fused(colour, carried(informed[-1], view, _STEP_RISK))))
        for _ in range(_WINDOW if len(held) == _WINDOW + _LOOK_AHEAD else len(held)):
            view, own = held.pop(0)
            heard = [carried(past, view, _STEP_RISK)] if past else []
            past = Coloured(view, fused(own, *heard))
            yield Coloured(view, fused(informed.pop().colour, *heard))


def coarse_frames(
    greys: Sequence[np.ndarray], match: Callable[[int], Coloured]
) -> Iterator[np.ndarray]:
    """For each `fitted` luma, what the RTN takes: `halved` LAB, then the certainty of its AB."""
    numbers = anchors(len(greys))
    settled = ((halved(view.grey), colour) for view, colour in _settled(map(match, numbers)))
    first = next(settled)
    yield _given(*first)
    spans = zip(pairwise(numbers), pairwise(chain([first], settled)), strict=True)
    for (start, stop), (before, after) in spans:
        for number in range(start + 1, stop):
            grey, share = halved(greys[number]), (number - start) / (stop - start)
            yield _given(grey, _between(grey, (*before, 1 - share), (*after, share)))
        yield _given(*after)


def _given(grey: np.ndarray, colour: np.ndarray) -> np.ndarray:
    return cv2.merge([to_lab(grey, np.ascontiguousarray(colour[..., :3])), certainty(colour)])


def _between(grey: np.ndarray, *sources: tuple[np.ndarray, np.ndarray, float]) -> np.ndarray:
    """Each pixel from the nearer of two anchors, unless it is hidden there."""
    total, weights = np.zeros((*grey.shape, 4), np.float32), np.zeros_like(grey)
    for other, colour, nearness in sources:
        field = flow(grey, other, fine=True, finest=0)
        seen = np.square(agreement(grey, warp(other, field), 2)) + 1e-2
        doubt = warp(np.ascontiguousarray(colour[..., 3]), field, extend=True) / seen
        colour = warp(colour, field, extend=True, cubic=True)
        colour[..., 3] = doubt
        total += (nearness * seen)[..., None] * colour
        weights += nearness * seen
    return total / weights[..., None]


def refined(
    network: RTN, coarse: Iterable[np.ndarray], length: int, scale: Scale
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """The chroma and the certainty of each of a shot's `coarse_frames`, which are of this size."""
    inside = np.s_[..., : scale.height, : scale.width]
    given = followed(map(scale.padded, coarse), length, lab=True)
    for prediction in predict(network, given, length):
        lab = recoloured(prediction.frame, prediction.maps, prediction.residuals)[inside]
        chroma = to_chroma(lab)[0].permute(1, 2, 0).contiguous()
        yield chroma.cpu().numpy(), prediction.hint[inside][0, 0].cpu().numpy()


def recoloured(lab: Tensor, maps: Tensor, residuals: Tensor) -> Tensor:
    """The refined LAB frame. Only its AB channels are predicted."""
    return torch.cat([lab[:, :1], lab[:, 1:] + change_of(maps, residuals)[:, 1:]], 1)
