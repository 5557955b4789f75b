"""Time oldfilm on simulated film, beside baselines from the same run, and print Markdown tables.

The machine should be idle, and have `ffmpeg` and 15 GB of temporary disk.
"""

import argparse
import os
import tempfile
from pathlib import Path

from benchmarks import (
    cluster,
    cores,
    cubes,
    formats,
    host,
    orchestration,
    peers,
    reel,
    review,
    stages,
    start,
    steps,
    weave,
)
from benchmarks.timing import machine
from oldfilm.server.session import prefect_session

SUITES = {
    suite.__name__.removeprefix("benchmarks."): suite
    for suite in (
        start,
        formats,
        peers,
        stages,
        weave,
        cubes,
        steps,
        reel,
        host,
        review,
        cluster,
        cores,
        orchestration,
    )
}


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("suites", nargs="*", metavar="SUITE", help=f"of {', '.join(SUITES)}")
    parser.add_argument("--seed", type=int, default=0, help="draws other film")
    given = parser.parse_args()
    if unknown := set(given.suites) - set(SUITES):
        parser.error(f"there is no suite {min(unknown)}")
    print(machine())
    with tempfile.TemporaryDirectory() as home:
        os.environ.pop("PREFECT_API_URL", None)
        os.environ["PREFECT_HOME"] = home
        with prefect_session("oldfilm.flows.reel"):
            for name in given.suites or SUITES:
                print(f"\n## {name}\n\n{SUITES[name].__doc__}\n", flush=True)
                with tempfile.TemporaryDirectory() as folder:
                    SUITES[name].run(Path(folder), given.seed)


if __name__ == "__main__":
    main()
