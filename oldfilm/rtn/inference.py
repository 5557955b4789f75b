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

_WINDOW_PIXELS, _WINDOW_FRAMES = 1_850_000, (4, 14)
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


def predict(
    network: RTN, frames: Iterable[np.ndarray], length: int, readers: int = 0
) -> Iterator[Prediction]:
    """One prediction for each of a shot's `length` frames. `readers` threads measure their flow.

    A frame is float32 `(y, x, 4)`, with sides that are multiples of `SIZE_MULTIPLE`: three channels
    of picture, then the hint that `RTN.encode` describes. The forward state runs through the whole
    shot. The backward state starts afresh a little beyond each window, so that at most two
    windows' features are ever held.
    """
    device, frames = network.stem.weight.device, iter(frames)
    first = next(frames)
    window = int(np.clip(_WINDOW_PIXELS // first[..., 0].size, *_WINDOW_FRAMES))
    alone = torch.full((1, 1, 1, 1), float(length == 1), device=device)

    def load(frame: np.ndarray) -> tuple[Tensor, np.ndarray]:
        return to_tensor(frame, device), frame[..., 0] if network.config.lab else luma(frame)

    def follow(trio: tuple[tuple[Tensor, np.ndarray], ...]) -> tuple[Tensor, ...]:
        (frame, own), *others = trio
        flows = [to_tensor(coarse_flow(own, other), device) for _, other in others]
        pair = torch.stack([other[:, :3] for other, _ in others], 1)
        return frame[:, :3], pair, torch.stack(flows, 1), frame[:, 3:], alone

    def encode(given: tuple[Tensor, ...]) -> Encoded:
        torch.set_num_threads(share)
        return network.encode(*given)

    held: list[Encoded] = []
    done, onward = 0, None
    with _halved_threads(readers > 0) as share:
        inputs = in_parallel(follow, trios(map(load, chain([first], frames)), length), readers)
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
