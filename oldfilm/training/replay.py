"""Learning from each example several times, since a GPU takes them faster than they are made."""

from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor

import torch
from torch import Tensor

_FIRST_BATCHES = 20
"""That are made before any is learned from."""


def replayed(
    batches: Iterable[list[Tensor]], kept: int, device: torch.device
) -> Iterator[list[Tensor]]:
    """Batches drawn at random from the latest `kept` examples, which are held on the device.

    What is drawn depends on how fast they come, so such a run cannot be repeated exactly.
    """
    made, pools, count = iter(batches), list[Tensor](), 0
    with ThreadPoolExecutor(1) as thread:
        coming = thread.submit(next, made, None)
        while batch := coming.result():
            size, coming = len(batch[0]), thread.submit(next, made, None)
            pools = pools or [
                part.new_empty(kept, *part.shape[1:], device=device) for part in batch
            ]
            places = torch.arange(count, count := count + size, device=device) % kept
            for pool, part in zip(pools, batch, strict=True):
                pool[places] = part.to(device, non_blocking=True)
            while count > _FIRST_BATCHES * size:
                drawn = torch.randint(min(count, kept), (size,), device=device)
                yield [pool[drawn] for pool in pools]
                if coming.done():
                    break
