"""A command that ends, with all that it started, when its owner does, however that happens."""

import os
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress

import psutil

_GRACE_SECONDS = 20


@contextmanager
def supervised(command: list[str], environment: Mapping[str, str]) -> Iterator[subprocess.Popen]:
    with subprocess.Popen(
        [sys.executable, "-P", "-m", __name__, *command],
        env=os.environ | dict(environment),
        stdin=subprocess.PIPE,
        stdout=sys.stderr,
        start_new_session=True,
    ) as process:
        try:
            yield process
        finally:
            process.communicate()  # Closing its standard input is its signal to stop.


def _watch(command: list[str]) -> None:
    child, ended = subprocess.Popen(command, stdin=subprocess.DEVNULL), threading.Event()

    def watch(wait: Callable[[], object]) -> None:
        wait()
        ended.set()

    for wait in (child.wait, lambda: os.read(0, 1)):
        threading.Thread(target=watch, args=[wait], daemon=True).start()
    ended.wait()
    family = psutil.Process().children(recursive=True)
    for end in (psutil.Process.terminate, psutil.Process.kill):
        for member in family:
            with suppress(psutil.NoSuchProcess):
                end(member)
        family = psutil.wait_procs(family, _GRACE_SECONDS)[1]
    os._exit(0)


if __name__ == "__main__":
    _watch(sys.argv[1:])
