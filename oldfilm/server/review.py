"""Serving the review app, on loopback and behind the password."""

import os
import socket
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

import uvicorn

from oldfilm.errors import OldfilmError
from oldfilm.progress import log
from oldfilm.reel.actions import REVIEW_URL
from oldfilm.review.app import make_app
from oldfilm.review.listing import Reels
from oldfilm.review.runs import Runs
from oldfilm.server.middleware import password_required, same_origin_only
from oldfilm.server.password import password_file, stored_password
from oldfilm.store.paths import Place, resolve_location, work_folder

PORT = 4201


def review_app(
    *, work: Place | None = None, archive: Place | None = None, port: int = PORT
) -> None:
    """Serve the review app until interrupted. `archive` adds packages that `work` has forgotten."""
    with serving_review(work, archive, [port]) as address, suppress(KeyboardInterrupt):
        if not chosen_password():
            show_password()
        log.info("The review app is at %s. Ctrl-C stops it.", address)
        threading.Event().wait()


def chosen_password() -> str | None:
    """That of the Prefect server that the user has set up, if there is one. The app shares it."""
    another = os.environ.get("PREFECT_API_URL") and os.environ.get("PREFECT_API_AUTH_STRING")
    return os.environ.get("PREFECT_SERVER_API_AUTH_STRING") or another or None


def show_password() -> None:
    """Printed, as a log may be sent on, or be off in a Python program."""
    shown = f"The password is {stored_password()} and is kept in {password_file()}"
    print(shown, file=sys.stderr, flush=True)


@contextmanager
def serving_review(
    work: Place | None, archive: Place | None, ports: Sequence[int], flags: Sequence[str] = ()
) -> Iterator[str]:
    """Serve on the first of `ports` that is free, and give the address. `flags` go to reruns."""
    reels = Reels(work_folder(work), resolve_location(archive) if archive else None)
    password = chosen_password() or stored_password()
    public = os.environ.get(REVIEW_URL, "").split()
    with _listener(ports) as listener:
        address = (
            public[0].rstrip("/") if public else f"http://127.0.0.1:{listener.getsockname()[1]}"
        )
        runs = Runs(address, flags)
        app = same_origin_only(
            password_required(make_app(reels, runs), password), public, REVIEW_URL
        )
        config = uvicorn.Config(app, log_level="error", lifespan="off", ws="none")
        server = uvicorn.Server(config)
        (thread := threading.Thread(target=server.run, args=[[listener]], daemon=True)).start()
        try:
            yield address
        finally:
            server.should_exit = True
            runs.stop()
            thread.join()


def _listener(ports: Sequence[int]) -> socket.socket:
    for port in ports:
        with suppress(OSError, OverflowError):
            listener = socket.create_server(("127.0.0.1", port))
            # Without this, each small answer waits 40 ms for the acknowledgement of its headers.
            listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            return listener
    raise OldfilmError(f"Port {ports[0]} is in use, or not allowed: give another --port.")
