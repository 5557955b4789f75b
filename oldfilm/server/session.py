"""Calling a flow from a command or a script, with a server that starts and stops by itself."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from importlib import import_module
from pathlib import Path
from typing import Any

from oldfilm.errors import OldfilmError
from oldfilm.progress import log
from oldfilm.server.embedded import embedded_server
from oldfilm.server.password import is_own_server, new_password, stored_password

PASSWORD = "PREFECT_API_AUTH_STRING"


@contextmanager
def prefect_session(flow_module: str, port: int | None = None) -> Iterator[None]:
    """Use the server that `PREFECT_API_URL` names, or else an embedded one.

    `flow_module` is imported while that server starts, as each takes seconds. Given a `port`,
    it is a whole server, with the UI and the scheduler.
    """
    # This is read once, as Prefect loads.
    os.environ.setdefault("PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL", "CRITICAL")
    with ExitStack() as stack:
        if url := os.environ.get("PREFECT_API_URL"):
            if not os.environ.get(PASSWORD) and is_own_server(url):
                stack.enter_context(_environment(**{PASSWORD: stored_password()}))
        else:
            home = Path(os.environ.get("PREFECT_HOME", "~/.prefect")).expanduser()
            log.info("Starting Prefect...")
            chosen = os.environ.get("PREFECT_SERVER_API_AUTH_STRING")
            password = new_password() if port is None else chosen or stored_password()
            url, wait = stack.enter_context(embedded_server(home, password, port))
            direct = ",".join(
                filter(None, [os.environ.get("no_proxy"), os.environ.get("NO_PROXY"), "127.0.0.1"])
            )
            settings = {"PREFECT_API_URL": url, PASSWORD: password, "no_proxy": direct}
            stack.enter_context(_environment(**settings))
            import_module(flow_module)
            wait()
        stack.enter_context(_connected(url))
        yield


@contextmanager
def _environment(**values: str) -> Iterator[None]:
    """Set variables for child processes, which would otherwise each start a server."""
    before = {name: os.environ.get(name) for name in values}
    os.environ.update(values)
    try:
        yield
    finally:
        for name, value in before.items():
            del os.environ[name]
            os.environ.update({name: value} if value is not None else {})


@contextmanager
def _connected(url: str) -> Iterator[None]:
    """Point Prefect at a server, and on leaving send it what is still queued."""
    from prefect import get_client
    from prefect.exceptions import PrefectHTTPStatusError
    from prefect.settings import PREFECT_API_AUTH_STRING, PREFECT_API_URL, temporary_settings

    settings: dict[Any, str] = {PREFECT_API_URL: url}
    if password := os.environ.get(PASSWORD):
        settings[PREFECT_API_AUTH_STRING] = password
    with temporary_settings(settings), get_client(sync_client=True) as client:
        try:
            client.hello()
        except Exception as error:
            if isinstance(error, PrefectHTTPStatusError) and error.response.status_code == 401:
                cause = f"wants its password: give the right one in {PASSWORD}"
            else:
                cause = "does not answer: start it, or unset that"
            raise OldfilmError(f"The Prefect server in PREFECT_API_URL {cause}.") from error
        try:
            yield
        finally:
            _send_records()


def _send_records() -> None:
    """Wait until this process's task states and logs have gone to the server."""
    from prefect.events.worker import EventsWorker
    from prefect.logging.handlers import APILogWorker

    EventsWorker.drain_all()
    APILogWorker.drain_all()
