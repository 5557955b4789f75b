import socket
import ssl
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

from oldfilm.compute.tls import Security


@pytest.fixture
def connect():
    """Gives the two ends of a new connection, as a worker and a scheduler would make them."""
    security = Security.temporary()
    calling = security.get_connection_args("worker")["ssl_context"]
    listening = security.get_listen_args("scheduler")["ssl_context"]

    def ends():
        near, far = socket.socketpair()
        accepted = pool.submit(listening.wrap_socket, far, server_side=True)
        return [*map(stack.enter_context, (calling.wrap_socket(near), accepted.result()))]

    with ThreadPoolExecutor(1) as pool, ExitStack() as stack:
        yield ends


@pytest.mark.parametrize("survivor", [0, 1])
def test_a_broken_connection_leaves_the_others_whole(connect, survivor):
    broken, (sender, receiver) = connect(), connect()
    broken[1 - survivor].close()
    with pytest.raises(OSError):
        broken[survivor].send(b"lost")
    receiver.setblocking(False)
    with pytest.raises(ssl.SSLWantReadError):
        receiver.recv(5)
    sender.send(b"frame")
    assert receiver.recv(5) == b"frame"
