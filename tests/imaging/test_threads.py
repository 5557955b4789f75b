import threading
import time

import pytest

from oldfilm.imaging.threads import ahead, in_parallel

WAYS = [lambda work: in_parallel(work, range(9), 2), lambda work: ahead(map(work, range(9)))]


@pytest.mark.parametrize("way", WAYS)
def test_closing_waits_for_running_work_but_joins_no_thread(way, monkeypatch):
    """A join deadlocks if the garbage collector closes the generator while a thread starts."""
    begun, ended = [], []

    def work(number):
        begun.append(number)
        time.sleep(0.02)
        ended.append(number)
        return number

    results = way(work)
    assert [next(results), next(results)] == [0, 1]
    monkeypatch.setattr(threading.Thread, "join", lambda *_: pytest.fail("A thread was joined."))
    results.close()
    assert sorted(begun) == sorted(ended) and len(begun) < 9
