"""What oldfilm puts in front of Prefect's web application, and of its own."""

import asyncio
import random
import secrets
from base64 import b64encode
from collections.abc import Collection
from contextlib import suppress
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from starlette.websockets import WebSocketClose

from oldfilm.server.password import LOOPBACK

_TRIES = 30
_REFUSAL = "This host or origin is foreign. Behind a proxy, give its address in {}."


def same_origin_only(
    app: ASGIApp, public_urls: Collection[str] = (), setting: str = "PREFECT_UI_URL"
) -> ASGIApp:
    """Refuse what another site's page sends, and any name that a stranger has pointed at us."""
    public = [urlsplit(url.lower()) for url in public_urls]
    hosts = {*LOOPBACK, *(url.hostname for url in public if url.hostname)}
    origins = {f"{url.scheme}://{url.netloc}" for url in public}

    def is_allowed(headers: Headers) -> bool:
        host, origin = headers.get("host", "").lower(), headers.get("origin")
        with suppress(ValueError):
            is_same = origin is None or origin in (f"http://{host}", *origins)
            return is_same and urlsplit(f"//{host}").hostname in hosts
        return False

    async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan" or is_allowed(Headers(scope=scope)):
            await app(scope, receive, send)
        elif scope["type"] == "http":
            await PlainTextResponse(_REFUSAL.format(setting), 403)(scope, receive, send)
        else:
            await WebSocketClose()(scope, receive, send)

    return guarded


def password_required(app: ASGIApp, password: str) -> ASGIApp:
    """Refuse `/api` without the password, which comes as Prefect takes it.

    No cookie holds it: a browser would send that to every other port of the machine.
    """
    expected = b"Basic " + b64encode(password.encode())

    async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
        given = Headers(scope=scope).get("authorization", "").encode("latin-1")
        is_open = not scope["path"].startswith("/api/") or secrets.compare_digest(given, expected)
        await (app if is_open else PlainTextResponse("Wrong password.", 401))(scope, receive, send)

    return guarded


def retrying_when_busy(app: ASGIApp) -> ASGIApp:
    """Repeat a request that got a 503. Prefect's Python client would, but its UI does not.

    Prefect reads and then writes in one transaction. If anything else wrote in between, SQLite
    refuses at once, whatever its timeout, and Prefect rolls back and answers 503.
    """

    async def retrying(scope: Scope, receive: Receive, send: Send) -> None:
        received: list[Message] = []
        unread: list[Message] = []
        tries, busy = 0, True

        async def replay() -> Message:
            if unread:
                return unread.pop(0)
            received.append(message := await receive())
            return message

        async def forward(message: Message) -> None:
            nonlocal busy
            busy = busy or (message.get("status") == 503 and tries < _TRIES)
            if not busy:
                await send(message)

        while busy:
            await asyncio.sleep(random.uniform(0, 0.05 * tries))
            tries, busy, unread[:] = tries + 1, False, received
            try:
                await app(dict(scope), replay, forward)
            except Exception:  # Starlette raises the error again once it has answered.
                if not busy:
                    raise

    return lambda scope, *ends: (retrying if scope["type"] == "http" else app)(scope, *ends)
