import pytest

from oldfilm.imaging.lazy import trios, windows
from oldfilm.imaging.motion import neighbours
from oldfilm.imaging.threads import in_parallel


@pytest.mark.parametrize("length", range(1, 8))
def test_trios_and_windows_match_plain_indexing(length):
    every = range(length)
    assert list(trios(iter(every), length)) == [(n, *neighbours(n, length)) for n in every]
    expected = [{k - n: k for k in every if abs(k - n) <= 2} for n in every]
    assert list(windows(iter(every), 2)) == expected


@pytest.mark.parametrize("threads", [0, 1, 3])
def test_in_parallel_keeps_order_and_takes_little_ahead(threads):
    items = iter(range(20))
    results = in_parallel(str, items, threads)
    assert [next(results) for _ in range(5)] == list("01234")
    assert next(items) == 5 + threads
