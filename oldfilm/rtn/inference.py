"""Run the RTN over a shot of any length, in bounded memory."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import chain, islice
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from oldfilm.imaging.colour import luma
from oldfilm.imaging.lazy import trios
from oldfilm.imaging.motion import coarse_flow
from oldfilm.imaging.threads import in_parallel
from oldfilm.rtn.network import RTN, Encoded

_WINDOW_PIXELS, _WINDOW_FRAMES = 3_300_000, (4, 14)
"""A window holds about that many pixels, within these counts of frames."""

_LOOK_AHEAD = 2
"""Frames past a window from which its backward pass starts."""


class Prediction(NamedTuple):
    """One frame's, on the network's device, with a leading axis of one."""

    frame: Tensor
    hint: Tensor
    maps: Tensor
    residuals: Tensor
    flows: Tensor


def to_tensor(frame: np.ndarray, device: torch.device) -> Tensor:
    """`(y, x, channel)` to `(1, channel, y, x)`."""
    return torch.from_numpy(frame).to(device).permute(2, 0, 1).contiguous()[None]


class Followed(NamedTuple):
    """A frame as `predict` takes it."""

    frame: np.ndarray
    """Float32 `(y, x, 4)`, with sides that are multiples of `SIZE_MULTIPLE`: three channels of
    picture, then the hint that `RTN.encode` describes."""
    flows: np.ndarray  # 2, y / 4, x / 4, 2: to each neighbour


def followed(
    frames: Iterable[np.ndarray], length: int, readers: int = 0, *, lab: bool = False
) -> Iterator[Followed]:
    """Each of a shot's `length` frames with its flows, which `readers` threads measure."""

    def follow(trio: tuple[tuple[np.ndarray, np.ndarray], ...]) -> Followed:
        (frame, own), *others = trio
        return Followed(frame, np.stack([coarse_flow(own, other) for _, other in others]))

    lumas = ((frame, frame[..., 0] if lab else luma(frame)) for frame in frames)
    return in_parallel(follow, trios(lumas, length), readers)


def predict(
    network: RTN, frames: Iterable[Followed], length: int, readers: int = 0
) -> Iterator[Prediction]:
    """One prediction for each of a shot's `length` frames. With `readers`, encoding has a thread.

    The forward state runs through the whole shot. The backward state starts afresh a little beyond
    each window, so that at most two windows' features are ever held.
    """
    device, frames = network.stem.weight.device, iter(frames)
    first = next(frames)
    window = int(np.clip(_WINDOW_PIXELS // first.frame[..., 0].size, *_WINDOW_FRAMES))
    alone = torch.full((1, 1, 1, 1), float(length == 1), device=device)

    def load(given: Followed) -> tuple[Tensor, Tensor]:
        flows = torch.from_numpy(given.flows).to(device).permute(0, 3, 1, 2).contiguous()
        return to_tensor(given.frame, device), flows[None]

    def encode(trio: tuple[tuple[Tensor, Tensor], ...]) -> Encoded:
        torch.set_num_threads(share)
        (frame, flows), *others = trio
        pair = torch.stack([other[:, :3] for other, _ in others], 1)
        return network.encode(frame[:, :3], pair, flows, frame[:, 3:], alone)

    held: list[Encoded] = []
    done, onward = 0, None
    with _halved_threads(readers > 0) as share:
        inputs = trios(map(load, chain([first], frames)), length)
        encodings = in_parallel(encode, inputs, min(readers, 1), window)
        while done < length:
            stop = min(done + window + _LOOK_AHEAD, length)
            held += islice(encodings, stop - done - len(held))
            backward: list[Tensor] = []
            for encoded in reversed(held):
                backward.append(network.backward_step(encoded, backward[-1] if backward else None))
            for _ in range(len(held) if stop == length else window):
                encoded = held.pop(0)
                onward = network.forward_step(encoded, onward)
                maps = network.decode(encoded, onward, backward.pop())
                yield Prediction(
                    encoded.frame, encoded.hint, maps, encoded.residuals, encoded.flows
                )
                done += 1


@contextmanager
def _halved_threads(halve: bool) -> Iterator[int]:
    """A small frame's operations are too brief to share out, so two frames run side by side."""
    threads = torch.get_num_threads()
    torch.set_num_threads(max(threads // 2, 1) if halve else threads)
    try:
        yield torch.get_num_threads()
    finally:
        torch.set_num_threads(threads)
