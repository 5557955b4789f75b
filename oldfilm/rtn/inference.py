"""Run the network over a shot of any length and size, in bounded memory."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache, lru_cache
from itertools import islice
from typing import NamedTuple

import cv2
import numpy as np
import torch
from torch import Tensor

from oldfilm.imaging.colour import luma
from oldfilm.imaging.motion import coarse_flow, neighbours
from oldfilm.rtn import weights
from oldfilm.rtn.network import RTN, SIZE_MULTIPLE, Encoded

_LOOK_AHEAD = 2
"""Frames past a window from which its backward pass starts."""

_WINDOW_PIXELS = 8_000_000
_WINDOW_FRAMES = 2, 16
"""A window holds about that many pixels, within these counts of frames."""


class Prediction(NamedTuple):
    change: np.ndarray
    """What to add to the frame to restore all of it: float32 `(y, x, 3)`."""
    defects: np.ndarray
    """The probability that each pixel is damaged: float32 `(y, x)`."""


@cache
def shipped_network(device: str) -> RTN:
    """The shipped network, loaded once for a process, in the device's fastest type."""
    dtype = weights.fastest_type(torch.device(device))
    network = weights.load().requires_grad_(False).to(device, dtype)
    return network.to(memory_format=torch.channels_last)  # type: ignore[call-overload]


def predict(network: RTN, frames: Sequence[np.ndarray], enhance: bool) -> Iterator[Prediction]:
    """One prediction for each of a shot's float32 RGB frames `(y, x, 3)`, which are read once each.

    The forward state runs through the whole shot. The backward state starts afresh a little
    beyond each window, so that at most two windows' features are ever held.
    """
    device, length = network.stem.weight.device, len(frames)
    mode = torch.tensor([float(enhance)], device=device)
    size: list[int] = []

    @lru_cache(4)
    def load(index: int) -> tuple[Tensor, np.ndarray]:
        frame = frames[index]
        size[:] = height, width = frame.shape[:2]
        pad = 0, -height % SIZE_MULTIPLE, 0, -width % SIZE_MULTIPLE
        frame = cv2.copyMakeBorder(frame, *pad, cv2.BORDER_REPLICATE)
        return torch.from_numpy(frame).to(device).permute(2, 0, 1).contiguous(), luma(frame)

    def encode(index: int) -> Encoded:
        (frame, own_luma), *others = map(load, (index, *neighbours(index, length)))
        flows = torch.from_numpy(np.stack([coarse_flow(own_luma, other) for _, other in others]))
        flows = flows.to(device).permute(0, 3, 1, 2).contiguous()
        pair = torch.stack([tensor for tensor, _ in others])
        return network.encode(frame[None], pair[None], flows[None], mode)

    load(0)
    window = int(np.clip(_WINDOW_PIXELS // (size[0] * size[1]), *_WINDOW_FRAMES))
    held: list[Encoded] = []
    done, onward = 0, None
    with _encoder(encode, length, window) as encodings:
        while done < length:
            stop = min(done + window + _LOOK_AHEAD, length)
            held += islice(encodings, stop - done - len(held))
            backward: list[Tensor] = []
            for encoded in reversed(held):
                state = backward[-1] if backward else None
                backward.append(network.backward(encoded.features, state, encoded.flows[:, 1]))
            for _ in range(len(held) if stop == length else window):
                encoded = held.pop(0)
                onward = network.onward(encoded.features, onward, encoded.flows[:, 0])
                maps = network.decode(encoded, onward, backward.pop())
                change, logit = (x[0, :, : size[0], : size[1]] for x in maps)
                change = change.permute(1, 2, 0).contiguous()
                yield Prediction(change.cpu().numpy(), logit[0].sigmoid().cpu().numpy())
                done += 1


@contextmanager
def _encoder(
    encode: Callable[[int], Encoded], length: int, window: int
) -> Iterator[Iterator[Encoded]]:
    """Each frame's encoding in turn. Small ones are made a window ahead, on half of the threads.

    A small frame's operations are too brief to share out between threads.
    """
    threads = torch.get_num_threads()
    if threads == 1 or window < _WINDOW_FRAMES[1] // 2:
        yield map(encode, range(length))
        return
    pool = ThreadPoolExecutor(1, initializer=torch.set_num_threads, initargs=(threads // 2,))

    def ahead() -> Iterator[Encoded]:
        jobs = (pool.submit(encode, index) for index in range(length))
        queue = deque(islice(jobs, window))
        while queue:
            queue.extend(islice(jobs, 1))
            yield queue.popleft().result()

    torch.set_num_threads(threads // 2)
    try:
        yield ahead()
    finally:
        pool.shutdown(cancel_futures=True)
        torch.set_num_threads(threads)
