"""Calling a flow from a command or a script, with a server that starts and stops by itself."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from importlib import import_module
from pathlib import Path

from oldfilm.errors import OldfilmError
from oldfilm.progress import log
from oldfilm.server.embedded import embedded_server


@contextmanager
def prefect_session(flow_module: str, port: int | None = None) -> Iterator[None]:
    """Use the server that `PREFECT_API_URL` names, or else an embedded one.

    `flow_module` is imported while that server starts, as each takes seconds. Given a `port`,
    it is a whole server, with the UI and the scheduler.
    """
    # These are read once, as Prefect loads.
    os.environ.setdefault("PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL", "CRITICAL")
    os.environ.setdefault("PREFECT_LOGGING_EXTRA_LOGGERS", "oldfilm")
    os.environ.setdefault("PREFECT_LOGGING_TO_API_WHEN_MISSING_FLOW", "ignore")
    with ExitStack() as stack:
        if not os.environ.get("PREFECT_API_URL"):
            home = Path(os.environ.get("PREFECT_HOME", "~/.prefect")).expanduser()
            log.info("Starting Prefect...")
            url, wait = stack.enter_context(embedded_server(home, port))
            direct = ",".join(
                filter(None, [os.environ.get("no_proxy"), os.environ.get("NO_PROXY"), "127.0.0.1"])
            )
            stack.enter_context(_environment(PREFECT_API_URL=url, no_proxy=direct))
            import_module(flow_module)
            wait()
        stack.enter_context(_recorded(os.environ["PREFECT_API_URL"]))
        yield


@contextmanager
def _environment(**values: str) -> Iterator[None]:
    """Child processes inherit these. Without the URL each would start a server of its own."""
    before = {name: os.environ.get(name) for name in values}
    os.environ.update(values)
    try:
        yield
    finally:
        for name, value in before.items():
            del os.environ[name]
            os.environ.update({name: value} if value is not None else {})


@contextmanager
def _recorded(url: str) -> Iterator[None]:
    """Point Prefect at a server, and on leaving send it what is still queued."""
    from prefect import get_client
    from prefect.settings import PREFECT_API_URL, temporary_settings

    with temporary_settings({PREFECT_API_URL: url}), get_client(sync_client=True) as client:
        if error := client.api_healthcheck():
            raise OldfilmError(
                "The Prefect server in PREFECT_API_URL does not answer: start it, or unset that."
            ) from error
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
