"""What the benchmarks share: a core's speed, and the cost of a whole command."""

import subprocess
import sys
import timeit
from typing import NamedTuple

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
    """A small launcher measures it, because a child inherits its parent's peak memory."""
    launcher = (
        "import resource, subprocess, sys, time\n"
        "start = time.perf_counter()\n"
        "subprocess.run(sys.argv[1:], check=True, capture_output=True)\n"
        "print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    command = [sys.executable, "-c", launcher, sys.executable, "-m", "oldfilm", *map(str, words)]
    seconds, kilobytes = subprocess.check_output(command).split()
    return Cost(float(seconds), 1024 * int(kilobytes))
