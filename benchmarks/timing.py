"""What a command or a call costs, in core-seconds. Each runs in a process of its own."""

import json
import os
import platform
import subprocess
import sys
import time
import timeit
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import torch

from oldfilm.compute.devices import cores

# A child inherits its parent's peak memory, so a small process starts and measures it.
_LAUNCHER = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], check=True)
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
print(time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss)
"""


class Cost(NamedTuple):
    seconds: float
    """Of user and system time, on all cores and in every process that it started."""
    wall: float
    gigabytes: float
    """At the peak of the largest process."""
    steps: Mapping[str, float] = {}
    """The core-seconds that each step took, and the whole `call` and `process`."""

    def of(self, step: str) -> Cost:
        return self._replace(seconds=self.steps[step])


def _launch(words: tuple[object, ...], environment: Mapping[str, str]) -> tuple[Cost, list[str]]:
    os.sync()  # What was written before must not be paid for here.
    result = subprocess.run(
        [sys.executable, "-c", _LAUNCHER, *map(str, words)],
        cwd=Path(__file__).parents[1],
        env=os.environ | dict(environment),
        capture_output=True,
        text=True,
    )
    if result.returncode:
        sys.exit(result.stderr)
    *printed, figures = result.stdout.splitlines()
    wall, seconds, kilobytes = map(float, figures.split())
    return Cost(seconds, wall, kilobytes * 1024 / 1e9), printed


def program(*words: object) -> Cost:
    return _launch(words, {})[0]


def command(*words: object, through: tuple[object, ...] = ()) -> Cost:
    """As a user types it: start-up counts, and a flow starts a server of its own."""
    return _launch((*through, sys.executable, "-m", "oldfilm", *words), {"PREFECT_API_URL": ""})[0]


def call(function: str, *given: Any, **named: Any) -> Cost:
    """A function of `oldfilm` or of `benchmarks.probe`, once it is imported. A server runs."""
    request = json.dumps([function, given, named], default=str)
    cost, printed = _launch((sys.executable, "-m", "benchmarks.probe", request), {})
    steps = json.loads(printed[-1]) | {"process": cost.seconds}
    return cost._replace(steps=steps).of("call")


def ffmpeg(*words: object) -> Cost:
    return program("ffmpeg", "-v", "error", "-nostdin", "-y", *words)


@cache
def core_gflops() -> float:
    """The rate at which one core multiplies float32 matrices."""
    threads, matrix = torch.get_num_threads(), torch.rand(2000, 2000)
    torch.set_num_threads(1)
    best = min(timeit.repeat(lambda: matrix @ matrix, timer=time.process_time, number=1, repeat=5))
    torch.set_num_threads(threads)
    return 2 * 2000**3 / best / 1e9


def machine() -> str:
    gpus = ", ".join(map(torch.cuda.get_device_name, range(torch.cuda.device_count())))
    return (
        f"{cores()} {platform.machine()} cores of {core_gflops():.0f} GFLOP/s each, "
        f"{gpus or 'no GPU'}, torch {torch.__version__}"
    )
