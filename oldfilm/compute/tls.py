"""TLS for Dask, in which one broken connection leaves the others whole.

With recent OpenSSL, Python's `ssl` leaves a failed write in the thread's queue of errors, and then
raises it on that thread's healthy sockets (https://github.com/python/cpython/issues/148594). Dask
has all its connections on one thread, so each that closed would break the rest.
"""

import ssl
from collections.abc import Callable
from contextlib import suppress
from functools import wraps
from typing import Any

import distributed


def _clearing_errors[**P, R](call: Callable[P, R]) -> Callable[P, R]:
    @wraps(call)
    def run(*given: P.args, **named: P.kwargs) -> R:
        try:
            return call(*given, **named)
        except ssl.SSLError:  # For these Python empties the queue itself.
            raise
        except OSError:
            with suppress(ssl.SSLError):  # `ssl` has no call to empty it, so one is provoked.
                ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).set_ciphers("no such cipher")
            raise

    return run


class _Socket(ssl.SSLSocket):
    """Has the calls that Tornado makes for Dask."""

    do_handshake = _clearing_errors(ssl.SSLSocket.do_handshake)
    recv_into = _clearing_errors(ssl.SSLSocket.recv_into)
    send = _clearing_errors(ssl.SSLSocket.send)


def _with_socket(arguments: dict[str, Any]) -> dict[str, Any]:
    if context := arguments["ssl_context"]:
        context.sslsocket_class = _Socket
    return arguments


class Security(distributed.Security):
    """Dask's settings for TLS. A local cluster hands them on to its workers."""

    def get_connection_args(self, role: str) -> dict[str, Any]:
        return _with_socket(super().get_connection_args(role))

    def get_listen_args(self, role: str) -> dict[str, Any]:
        return _with_socket(super().get_listen_args(role))
