"""Makes one call in a process of its own, and prints how long it and each of its steps took."""

import json
import sys
import time
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from importlib import import_module
from typing import Any

import oldfilm
from oldfilm.errors import OldfilmError

_STEPS = {
    "steps.ingest": "ingest",
    "steps.mark_cuts": "shots",
    "qc.validate.measure_scan": "measure",
    "qc.validate.measure_step": "measure",
    "qc.validate.judge": "validate",
    "publish.archive.write_payload": "package",
    "publish.archive.make_bag": "package",
    "publish.archive.write_report": "report",
    "publish.archive.verify": "verify",
}
_seconds = defaultdict[str, float](float)


class _Enough(OldfilmError):
    pass


def _timed(function: Callable, step: str, last: bool = False) -> Callable:
    def timed(*given: Any, **named: Any) -> Any:
        start = time.perf_counter()
        result = function(*given, **named)
        _seconds[step] += time.perf_counter() - start
        if last:
            raise _Enough
        return result

    return timed


def _watch_steps(until: str | None) -> None:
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

    class Timed(Threads):
        def process(self, jobs: Any) -> None:
            if jobs:
                _timed(super().process, jobs[0].layer)(jobs)

    recipe = oldfilm.Recipe(**settings)
    with registered(RunRequest(scan, f"{folder}/a", f"{folder}/w", recipe=recipe)) as reel:
        run_reel(reel, Timed())


def flow(scan: str, folder: str, **settings: Any) -> None:
    oldfilm.run(scan, f"{folder}/a", work=f"{folder}/w", recipe=oldfilm.Recipe(**settings))


def codebook_flow(book: str, pairs: list[list[str]]) -> None:
    from oldfilm.server.session import prefect_session

    with prefect_session("oldfilm.flows.codebook"):
        import_module("oldfilm.flows.codebook").codebook_flow(book, pairs)


def main(name: str, given: list[Any], named: dict[str, Any]) -> None:
    if name in globals():  # As in a process that the command or `serve` starts.
        import_module("oldfilm.tuning").tune_process()
    if name in ("directly", "flow"):
        _watch_steps(named.pop("until", None))
    with suppress(_Enough):
        _timed(globals().get(name) or getattr(oldfilm, name), "call")(*given, **named)
    print(json.dumps({"call": 0} | _seconds))


if __name__ == "__main__":
    main(*json.loads(sys.argv[1]))
