"""Keeping the cores busy while holding only a few frames."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from functools import cache
from itertools import islice

_THREADS = min(os.cpu_count() or 1, 4)
_LONGEST_WAIT = 120
"""In seconds."""


@cache
def cores() -> int:
    """The cores that this process may use, which in a container are fewer than the machine's."""
    from joblib import cpu_count  # Deferred: `inspect` reads frames on threads, and needs no count.

    return cpu_count()


def in_parallel[Item, Result](
    work: Callable[[Item], Result],
    items: Iterable[Item],
    threads: int = _THREADS,
    depth: int | None = None,
) -> Iterator[Result]:
    """`map`, with `threads` making up to `depth` results before they are asked for."""
    if threads < 1:
        yield from map(work, items)
        return
    with _pool(threads) as (pool, queue):
        jobs = (pool.submit(work, item) for item in items)
        queue.extend(islice(jobs, depth or threads))
        while queue:
            queue.extend(islice(jobs, 1))
            wait([queue[0]])
            yield queue.popleft().result()


def ahead[Item](items: Iterable[Item]) -> Iterator[Item]:
    """The same items, none of them None, each made on a thread while the one before is in use."""
    iterator = iter(items)
    with _pool(1) as (pool, coming):
        coming.append(pool.submit(next, iterator, None))
        while (item := coming[0].result()) is not None:
            coming[0] = pool.submit(next, iterator, None)
            yield item


@contextmanager
def _pool(threads: int) -> Iterator[tuple[ThreadPoolExecutor, deque[Future]]]:
    """Threads, and a queue for their work. What is still running in it is waited for at the end.

    The garbage collector may end an abandoned generator at any moment, even while `threading` holds
    the lock that joining a thread needs. So the threads are not joined, and the wait has a limit.
    """
    pool, queue = ThreadPoolExecutor(threads), deque[Future]()
    try:
        yield pool, queue
    finally:
        running = [future for future in queue if not future.cancel()]
        pool.shutdown(wait=False)
        wait(running, _LONGEST_WAIT)
