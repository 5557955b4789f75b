"""Makes one call in a process of its own, and prints the core-seconds of it and its steps."""

import json
import pkgutil
import sys
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from importlib import import_module
from typing import Any

import psutil

import oldfilm
from oldfilm.errors import OldfilmError

_STEPS = {
    "steps.ingest": "ingest",
    "qc.validate.measure_scan": "measure",
    "qc.validate.measure_step": "measure",
    "qc.validate.judge": "validate",
    "publish.archive.write_payload": "package",
    "publish.archive.make_bag": "package",
    "publish.archive.write_report": "report",
    "publish.archive.verify": "verify",
}
_PASSES = {"ingest": "ingest jobs", "check": "measure", "thumbnails": "shots", "encode": "package"}
_EXECUTORS = {
    "directly": "oldfilm.compute.threads:Threads",
    "flow": "oldfilm.flows.fan_out:Workers",
}
_seconds = defaultdict[str, float](float)


class _Enough(OldfilmError):
    pass


def family_seconds(process: psutil.Process | None = None) -> float:
    """The core-seconds so far of a process, by default this one, and of all that it started."""
    process, total = process or psutil.Process(), 0.0
    for member in process, *process.children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            total += sum(member.cpu_times()[:4])
    return total


def _timed(function: Callable, step: str, last: bool = False) -> Callable:
    def timed(*given: Any, **named: Any) -> Any:
        start = family_seconds()
        result = function(*given, **named)
        _seconds[step] += family_seconds() - start
        if last:
            raise _Enough
        return result

    return timed


def _watch_steps(until: str | None, executor: Any) -> None:
    def process(self: Any, jobs: Any) -> None:
        if jobs:
            step = _PASSES.get(jobs[0].label.split()[0], jobs[0].label)
            _timed(original, step)(self, jobs)

    original, executor.process = executor.process, process
    for place, step in _STEPS.items():
        home, name = place.rsplit(".", 1)
        module = import_module(f"oldfilm.pipeline.{home}")
        setattr(module, name, _timed(getattr(module, name), step, step == until))


def directly(scan: str, folder: str, **settings: Any) -> None:
    """The reel flow's steps, with neither Prefect nor Dask."""
    from oldfilm.compute.threads import Threads
    from oldfilm.pipeline.intake.register import registered
    from oldfilm.pipeline.intake.request import RunRequest
    from oldfilm.pipeline.run import run_reel

    recipe = oldfilm.Recipe(**settings)
    with registered(RunRequest(scan, f"{folder}/a", f"{folder}/w", recipe=recipe)) as reel:
        run_reel(reel, Threads())


def flow(scan: str, folder: str, scheduler: str | None = None, **settings: Any) -> None:
    recipe = oldfilm.Recipe(**settings)
    oldfilm.run(scan, f"{folder}/a", work=f"{folder}/w", recipe=recipe, scheduler=scheduler)


def codebook_flow(book: str, pairs: list[list[str]]) -> None:
    from oldfilm.server.session import prefect_session

    with prefect_session("oldfilm.flows.codebook"):
        import_module("oldfilm.flows.codebook").codebook_flow(book, pairs)


def main(name: str, given: list[Any], named: dict[str, Any]) -> None:
    if name in globals():  # As in a process that the command or `serve` starts.
        import_module("oldfilm.tuning").tune_process()
    if executor := _EXECUTORS.get(name):
        _watch_steps(named.pop("until", None), pkgutil.resolve_name(executor))
    with suppress(_Enough):
        _timed(globals().get(name) or getattr(oldfilm, name), "call")(*given, **named)
    print(json.dumps({"call": 0, "own": sum(psutil.Process().cpu_times()[:2])} | _seconds))


if __name__ == "__main__":
    main(*json.loads(sys.argv[1]))
