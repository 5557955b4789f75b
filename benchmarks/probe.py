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
    "ingest.ingest": "ingest",
    "shots.mark_cuts": "shots",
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
    from oldfilm.api import restore
    from oldfilm.pipeline import ingest, shots
    from oldfilm.pipeline.intake import register, request
    from oldfilm.pipeline.publish import archive
    from oldfilm.pipeline.qc import validate
    from oldfilm.reel import plan

    recipe = oldfilm.Recipe(**settings)
    with register.registered(
        request.RunRequest(scan, f"{folder}/a", f"{folder}/w", recipe=recipe)
    ) as reel:
        ingest.ingest(reel)
        validate.validate(reel)
        shots.mark_cuts(reel)
        for step in plan.steps(reel):
            _timed(restore.process_here, step.layer)(plan.open_jobs(reel, step))
            validate.validate(reel, step)
        archive.archive(reel)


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
