"""Frames of any size: halved until the RTN can take them, and its predictions carried back up."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

import cv2
import numpy as np
import torch
from torch import Tensor

from oldfilm.imaging.motion import FLOW_STRIDE
from oldfilm.rtn import cues
from oldfilm.rtn.inference import Prediction, to_tensor
from oldfilm.rtn.layers import enlarge, fetch, halve, places_of
from oldfilm.rtn.levels import POSSIBLE
from oldfilm.rtn.network import RTN, SIZE_MULTIPLE, change_of, logit_of
from oldfilm.rtn.refiner import REACH

_MOST_PIXELS = 850_000
"""Half of 2K. In larger frames, dirt and motion outgrow what the RTN has learned."""

_STRIP_PIXELS = {"cpu": 600_000, "cuda": 16_000_000}


@dataclass(frozen=True)
class Scale:
    """How a frame of this size is given to the RTN."""

    height: int
    width: int

    @property
    def factor(self) -> int:
        factor = 1
        while self.height * self.width > _MOST_PIXELS * factor**2:
            factor *= 2
        return factor

    @property
    def padded_shape(self) -> tuple[int, ...]:
        unit = SIZE_MULTIPLE * self.factor
        return tuple(side + -side % unit for side in (self.height, self.width))

    def padded(self, image: np.ndarray) -> np.ndarray:
        rows, columns = (-side % (SIZE_MULTIPLE * self.factor) for side in image.shape[:2])
        if not rows + columns:
            return image
        return cv2.copyMakeBorder(image, 0, rows, 0, columns, cv2.BORDER_REPLICATE)

    def small(self, image: np.ndarray) -> np.ndarray:
        share = 1 / self.factor
        return cv2.resize(
            self.padded(image), None, fx=share, fy=share, interpolation=cv2.INTER_AREA
        )

    def large(self, image: np.ndarray) -> np.ndarray:
        """The inverse of `small`."""
        return cv2.resize(image, None, fx=self.factor, fy=self.factor)[: self.height, : self.width]


class Restoration(NamedTuple):
    change: np.ndarray
    """What to add: float32 `(y, x, 3)`. In a repair, it is 0 unless damage is `POSSIBLE`."""
    defects: np.ndarray
    """The probability that each pixel is damaged: float32 `(y, x)`."""


class Level(NamedTuple):
    """A frame at one size."""

    rgb: Tensor
    luma: Tensor


Residuals = Callable[[Tensor | slice], Tensor]
"""Gives `(1, 2, 3, pixel)` for some pixels of a strip, by their numbers along its rows."""


@dataclass
class Pyramid:
    network: RTN
    scale: Scale
    enhance: bool
    strip_pixels: int = field(init=False)

    def __post_init__(self) -> None:
        self.device = self.network.stem.weight.device
        self.strip_pixels = _STRIP_PIXELS[self.device.type]

    def levels(self, frame: np.ndarray) -> list[Level]:
        """The frame at each size above the RTN's, smallest first."""
        images = [to_tensor(self.scale.padded(frame), self.device)]
        while 2 ** len(images) < self.scale.factor:
            images.append(halve(images[-1]))
        return [Level(image, image.mean(1, keepdim=True)) for image in reversed(images)]

    def restore(self, prediction: Prediction, trio: Sequence[list[Level]]) -> Restoration:
        """A prediction at full size, given the `levels` of its frame and of the two neighbours."""
        height, width = (side * self.scale.factor for side in prediction.maps.shape[2:])
        whole = Restoration(np.zeros((height, width, 3), "f4"), np.empty((height, width), "f4"))

        def finish(rows: slice, maps: Tensor, residuals: Residuals) -> None:
            probability = logit_of(maps).sigmoid_().flatten()
            chosen = slice(None) if self.enhance else (probability > POSSIBLE).nonzero()[:, 0]
            change = change_of(maps.flatten(2)[..., chosen], residuals(chosen))[0].T
            on_host = chosen.cpu() if isinstance(chosen, Tensor) else chosen
            torch.from_numpy(whole.change[rows]).view(-1, 3)[on_host] = change.cpu()
            torch.from_numpy(whole.defects[rows]).view(-1).copy_(probability)

        maps = prediction.maps
        if self.scale.factor == 1:
            finish(slice(None), maps, lambda chosen: prediction.residuals.flatten(3)[..., chosen])
        else:
            *smaller, largest = zip(*trio, strict=True)
            for levels in smaller:
                larger = maps.new_empty(1, 6, *levels[0].luma.shape[2:])
                self._double(maps, prediction.flows, levels, partial(_keep, larger))
                maps = larger
            self._double(maps, prediction.flows, largest, finish)
        return Restoration(*(image[: self.scale.height, : self.scale.width] for image in whole))

    def _double(
        self,
        maps: Tensor,
        flows: Tensor,
        levels: Sequence[Level],
        take: Callable[[slice, Tensor, Residuals], None],
    ) -> None:
        """Give `take` the rows, the refined maps and the residuals of one strip after another."""
        (_, luma), *others = levels
        (height, width), ridge, top = luma.shape[2:], cues.ridge(luma), 0
        stride = height // flows.shape[-2]
        flows = flows[0] * (stride / FLOW_STRIDE)
        hint = maps.new_full((1, 1, 1, 1), float(self.enhance))
        while top < height:
            stop = min(top + max(self.strip_pixels // width // 4, 1) * 4, height)
            first, last = max(top - REACH, 0), min(stop + REACH, height)
            rows, inner = np.s_[..., first:last, :], np.s_[..., top - first : stop - first, :]
            try:
                # One more vector on each side, for the interpolation to lean on.
                start = max(first // stride - 1, 0)
                field = enlarge(flows[..., start : last // stride + 2, :], stride)
                field = field[..., first - start * stride : last - start * stride, :]
                places = places_of(field, (height, width), first)
                fetched = [fetch(o.luma, at[None]) for o, at in zip(others, places, strict=True)]
                coarse = maps[..., first // 2 : last // 2, :]
                residuals = torch.cat(fetched, 1).sub_(luma[rows])
                fine = self.network.refiner(coarse, luma[rows], residuals, ridge[rows], hint)
                own = slice(top, stop)
                take(own, fine[inner], partial(_residuals, levels, own, places[inner]))
                top = stop
            except torch.OutOfMemoryError:
                if stop - top <= REACH:
                    raise
                self.strip_pixels = (stop - top) * width // 2


def _residuals(
    levels: Sequence[Level], rows: slice, places: Tensor, chosen: Tensor | slice
) -> Tensor:
    """A strip's `Residuals`. Colour is fetched only where it is needed."""
    (own, _), *others = levels
    places = places.flatten(2)[..., chosen]
    fetched = [fetch(o.rgb, at[None, :, None]) for o, at in zip(others, places, strict=True)]
    return torch.stack(fetched, 1)[..., 0, :].sub_(own[..., rows, :].flatten(2)[..., chosen])


def _keep(whole: Tensor, rows: slice, maps: Tensor, residuals: Residuals) -> None:
    whole[:, :, rows] = maps
