"""Keeping the cores busy while holding only a few frames."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from itertools import islice
from typing import TypeVar

_THREADS = min(os.cpu_count() or 1, 4)

Item = TypeVar("Item")
Result = TypeVar("Result")


@cache
def cores() -> int:
    """The cores that this process may use, which in a container are fewer than the machine's."""
    from joblib import cpu_count  # Deferred: `inspect` reads frames on threads, and needs no count.

    return cpu_count()


def in_parallel(
    work: Callable[[Item], Result],
    items: Iterable[Item],
    threads: int = _THREADS,
    depth: int | None = None,
) -> Iterator[Result]:
    """`map`, with `threads` making up to `depth` results before they are asked for."""
    if threads < 1:
        yield from map(work, items)
        return
    pool = ThreadPoolExecutor(threads)
    try:
        jobs = (pool.submit(work, item) for item in items)
        queue = deque(islice(jobs, depth or threads))
        while queue:
            queue.extend(islice(jobs, 1))
            yield queue.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def ahead(items: Iterable[Item]) -> Iterator[Item]:
    """The same items, none of them None, each made on a thread while the one before is in use."""
    iterator = iter(items)
    with ThreadPoolExecutor(1) as pool:
        coming = pool.submit(next, iterator, None)
        while (item := coming.result()) is not None:
            coming = pool.submit(next, iterator, None)
            yield item
