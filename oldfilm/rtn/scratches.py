"""Fine scratch removal. Such a scratch only veils the picture, so it is lifted, and not filled."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import cv2
import numpy as np
import torch

from oldfilm.imaging.colour import luma
from oldfilm.imaging.lazy import windows
from oldfilm.imaging.motion import neighbours
from oldfilm.rtn.hysteresis import hysteresis
from oldfilm.rtn.inference import Followed
from oldfilm.rtn.scratch_cues import REACH, profiles, scratch_cues
from oldfilm.rtn.unet import UNet, scratch_maps

_POSSIBLE = 0.3
_LEAST_LENGTH = 0.3
"""Of the frame's height, over which a scratch must be sure."""
_MOST_OPACITY = 0.45
"""A deeper scratch has destroyed the picture, and is the RTN's to fill."""
_EDGE = 0.007
"""A line within this share of the width from either side is the frame's own edge."""
_MOST_AREA = 0.25
"""In the densest rain, only the deepest scratches are lifted, up to this share of the frame."""


class Scratches(NamedTuple):
    """One frame's, in bands of rows."""

    columns: np.ndarray
    opacities: np.ndarray  # band, column, 2: dark and bright
    suspected: np.ndarray  # band, x: likely scratches that are left

    def lifted(self, frame: np.ndarray, padded: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray]:
        """The change that lifts them from an RGB frame, and its mask. They span `padded`."""
        opacities: np.ndarray = np.zeros((*self.suspected.shape, 2), np.float32)
        opacities[:, self.columns] = self.opacities
        opacities = cv2.resize(opacities, (padded[1], len(opacities)))[:, : frame.shape[1]]
        change, mask = np.zeros(frame.shape, np.float32), np.zeros(frame.shape[:2], bool)
        if (columns := np.flatnonzero(opacities.any((0, 2)))).size:
            tall = cv2.resize(opacities[:, columns], (len(columns), padded[0]))[: len(frame)]
            dark, bright, seen = tall[..., :1], tall[..., 1:], frame[:, columns]
            change[:, columns] = (seen - bright) / ((1 - bright) * (1 - dark)) - seen
            mask[:, columns] = tall.any(2)
        return change, mask


def find_scratches(
    network: UNet, frames: Iterable[Followed], length: int, sure: float
) -> Iterator[tuple[Followed, Scratches]]:
    """Each of a shot's frames with its scratches, which must somewhere have probability `sure`."""

    def look(followed: Followed) -> tuple[Followed, np.ndarray, np.ndarray]:
        grey = luma(followed.frame)
        return followed, grey, profiles(grey)

    for index, around in enumerate(windows(map(look, frames), REACH)):
        followed, grey, _ = around[0]
        others = [around[number - index][1] for number in neighbours(index, length)]
        near = [around[distance][2] for distance in sorted(around, key=abs)]
        cues = torch.from_numpy(scratch_cues(grey, others, followed.flows, near))[None]
        opacities, logit = scratch_maps(network(cues.to(network.stem.weight.device)))
        probability = logit[0, 0].sigmoid().cpu().numpy() * (length > 2)
        yield followed, _chosen(opacities[0].permute(1, 2, 0).cpu().numpy(), probability, sure)


def _chosen(opacities: np.ndarray, probability: np.ndarray, sure: float) -> Scratches:
    least = max(round(_LEAST_LENGTH * len(probability)), 4)
    margin = max(round(_EDGE * probability.shape[1]), 4)
    probability[:, :margin] = probability[:, -margin:] = 0
    found = hysteresis(probability, _POSSIBLE, sure, least)
    # Scratches seldom come alone. A frame must have one that is surer still.
    found &= hysteresis(probability, _POSSIBLE, 1 - (1 - sure) / 2, least).any()
    suspected = hysteresis(probability, 0.6, 0.85, least) & ~found
    if found.mean() > _MOST_AREA:
        depth = np.abs(opacities).sum(2) * found
        found = depth > np.quantile(depth, 1 - _MOST_AREA)
    opacities = opacities.clip(-0.1, _MOST_OPACITY) * found[..., None]
    columns = np.flatnonzero(found.any(0))
    return Scratches(columns, opacities[:, columns], suspected)
