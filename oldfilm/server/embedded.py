"""A Prefect server on loopback that lives only as long as the process that wants it."""

import os
import socket
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from http.client import HTTPConnection, HTTPException
from pathlib import Path

from filelock import FileLock

from oldfilm.errors import OldfilmError
from oldfilm.server.password import SERVER_MODULE
from oldfilm.tuning import tune_process

_START_SECONDS = 300

_SETTINGS = {
    "PREFECT_SERVER_UI_ENABLED": "false",
    "PREFECT_SERVER_REGISTER_BLOCKS_ON_START": "false",
    # Prefect rounds this down to whole seconds, and at zero it spins on a core.
    "PREFECT_SERVER_SERVICES_TASK_RUN_RECORDER_FLUSH_INTERVAL": "1",
}
_WITH_UI = {
    "PREFECT_SERVER_UI_ENABLED": "true",
    "PREFECT_SERVER_UI_API_URL": "/api",
    "PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT": "false",
    "PREFECT_SERVER_REGISTER_BLOCKS_ON_START": "true",
    # In memory, a restart of the server would crash the nightly run that holds the one slot.
    "PREFECT_SERVER_CONCURRENCY_LEASE_STORAGE": (
        "prefect.server.concurrency.lease_storage.filesystem"
    ),
}


@contextmanager
def embedded_server(
    home: Path, password: str, port: int | None = None
) -> Iterator[tuple[str, Callable[[], None]]]:
    """Start a server on the database in `home`. Gives its URL, and a function that waits for it.

    Given a port, it also serves the UI and keeps schedules.
    Prefect's own embedded server blocks while it starts, and outlives a killed owner.
    """
    home.mkdir(0o700, parents=True, exist_ok=True)
    for file in home.glob("prefect.db*"):  # It holds every run's logs, and the blocks' secrets.
        with suppress(OSError):
            file.chmod(0o600)
    log = home / "oldfilm-server.log"
    settings = _SETTINGS | {"PREFECT_HOME": str(home), "PREFECT_SERVER_API_AUTH_STRING": password}
    if port is not None:
        log = home / "oldfilm-serve.log"
        settings |= _WITH_UI | {"PREFECT_UI_STATIC_DIRECTORY": str(home / "ui")}
    try:
        listener = socket.create_server(("127.0.0.1", port or 0))
    except (OSError, OverflowError) as error:
        raise OldfilmError(
            f"Port {port} is in use, or not allowed: give another --port."
        ) from error
    with listener, log.open("w") as output:
        port = listener.getsockname()[1]
        server = subprocess.Popen(
            [sys.executable, "-P", "-m", SERVER_MODULE, str(listener.fileno()), str(home)],
            env=os.environ | settings,
            pass_fds=[listener.fileno()],
            stdin=subprocess.PIPE,
            stdout=output,
            stderr=output,
            umask=0o077,
            start_new_session=True,  # Ctrl-C must leave it up, to record how the run ended.
        )

    def wait() -> None:
        # The socket already listens, so this request simply waits its turn.
        connection = HTTPConnection("127.0.0.1", port, timeout=_START_SECONDS)
        try:
            connection.request("GET", "/api/health")
            connection.getresponse()
        except (OSError, HTTPException) as error:
            raise OldfilmError(f"The embedded Prefect server did not start: see {log}.") from error
        finally:
            connection.close()

    with server:  # Leaving closes its standard input, which is its signal to stop.
        yield f"http://127.0.0.1:{port}/api", wait


def _serve(descriptor: int, home: Path) -> None:
    stopping = threading.Event()

    def watch_owner() -> None:
        os.read(0, 1)
        stopping.set()
        threading.Event().wait(5)
        os._exit(0)

    threading.Thread(target=watch_owner, daemon=True).start()

    import uvicorn
    from prefect.server.api.server import create_app

    from oldfilm.server.middleware import retrying_when_busy, same_origin_only

    class Server(uvicorn.Server):
        async def startup(self, sockets: list[socket.socket] | None = None) -> None:
            # Two servers that migrate one new database at once corrupt it.
            with FileLock(home / "oldfilm-server.lock"):
                await super().startup(sockets)

        async def on_tick(self, counter: int) -> bool:
            return stopping.is_set() or await super().on_tick(counter)

    embedded = os.environ["PREFECT_SERVER_UI_ENABLED"] == "false"
    app = retrying_when_busy(create_app(ephemeral=embedded, final=True))
    app = same_origin_only(app, os.environ.get("PREFECT_UI_URL", "").split())
    Server(uvicorn.Config(app, log_level="error")).run([socket.socket(fileno=descriptor)])
    os._exit(0)


if __name__ == "__main__":
    tune_process()
    _serve(int(sys.argv[1]), Path(sys.argv[2]))
