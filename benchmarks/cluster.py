"""Core-seconds for 20 shots of 2K DPX on outside workers, stabilised but not restored.

Then one shot is redone, as scanned, which makes a second version.
"""

import socket
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import psutil

from benchmarks import film, table
from benchmarks.probe import family_seconds
from benchmarks.timing import call
from benchmarks.weave import woven
from oldfilm.compute.cluster import await_workers, connect
from oldfilm.store.versions import ArchiveVersions

_SHOTS, _LENGTH = 20, 10


@contextmanager
def _cluster() -> Iterator[tuple[str, list[psutil.Process]]]:
    """A scheduler and two workers on loopback, started as the manual says."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    address, here = f"tcp://127.0.0.1:{port}", "--host 127.0.0.1 --dashboard-address 127.0.0.1:0"
    worker = f"worker {address} --nthreads 1 --memory-limit 0 --preload oldfilm.tuning --no-nanny"
    with ExitStack() as stack:
        members = []
        for words in f"scheduler --port {port}", worker, worker:
            given = [sys.executable, "-m", "dask", *f"{words} {here} --no-dashboard".split()]
            members.append(stack.enter_context(psutil.Popen(given, stderr=subprocess.DEVNULL)))
            stack.callback(members[-1].kill)
        with connect(address) as client:
            await_workers(client, gpu=False)
        yield address, members


def run(folder: Path, seed: int) -> None:
    scan = film.save_dpx(folder / "reel", woven(seed, _SHOTS * _LENGTH), film.TWO_K)
    cuts = list(range(_LENGTH, _SHOTS * _LENGTH, _LENGTH))
    table.heading("Run", "All processes", "Of the whole reel", "The flow's process", "Its share")
    with _cluster() as (address, members):
        totals: list[float] = []
        for name, function, given, named in (
            (
                "the whole reel",
                "flow",
                (scan, folder),
                {"mode": "off", "stabilise": True, "add_cuts": cuts},
            ),
            (
                "one shot again",
                "rerun",
                ("reel",),
                {"work": folder / "w", "shots": [7], "keep": True},
            ),
        ):
            before = sum(map(family_seconds, members))
            steps = call(function, *given, scheduler=address, **named).steps
            totals.append(total := steps["process"] + sum(map(family_seconds, members)) - before)
            own = table.figure(steps["own"]), f"{steps['own'] / total:.1%}"
            table.row(name, table.figure(total), f"{total / totals[0]:.1%}", *own)
    assert ArchiveVersions(folder / "a" / "reel").versions() == [1, 2]
