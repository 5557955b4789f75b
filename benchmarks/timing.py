"""What the benchmarks share: a core's speed, and the cost of a whole command."""

import subprocess
import sys
import time
import timeit
from contextlib import suppress
from typing import NamedTuple

import psutil
import torch


class Cost(NamedTuple):
    seconds: float
    peak_bytes: int
    """Of the largest single process."""

    def __str__(self) -> str:
        return f"{self.seconds:.1f} s, {self.peak_bytes / 1e9:.2f} GB"


def core_gflops() -> float:
    torch.set_num_threads(1)
    matrix = torch.rand(2000, 2000)
    return 2 * 2000**3 / min(timeit.repeat(lambda: matrix @ matrix, number=1, repeat=5)) / 1e9


def oldfilm(*words: object) -> Cost:
    command, peak = [sys.executable, "-m", "oldfilm", *map(str, words)], 0
    start = time.perf_counter()
    process = psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    while process.poll() is None:
        with suppress(psutil.Error):
            family = [process, *process.children(recursive=True)]
            peak = max(peak, *(member.memory_info().rss for member in family))
        time.sleep(0.03)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command)
    return Cost(time.perf_counter() - start, peak)
