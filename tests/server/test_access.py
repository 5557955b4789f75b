"""The password, and what stands in front of Prefect. services/ has the real server."""

import asyncio
import socket
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
from starlette.responses import PlainTextResponse

from oldfilm.server.middleware import same_origin_only
from oldfilm.server.password import is_own_server, password_file, stored_password


def test_the_password_is_generated_once_and_closed_to_others(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    with ThreadPoolExecutor(4) as pool:
        [password] = set(pool.map(lambda _: stored_password(), range(8)))
    assert len(password) > 32 and list(password_file().parent.iterdir()) == [password_file()]
    assert password_file().stat().st_mode & 0o777 == 0o600
    password_file().chmod(0o644)
    assert stored_password() == password and password_file().stat().st_mode & 0o777 == 0o600


def test_the_password_is_not_for_whatever_else_listens():
    with socket.create_server(("127.0.0.1", 0)) as other:
        assert not is_own_server(f"http://127.0.0.1:{other.getsockname()[1]}/api")
    assert not is_own_server("http://prefect.example:4200/api")
    assert not is_own_server("http://127.0.0.1:port/api")


@pytest.mark.parametrize(
    ("host", "origin", "status"),
    [
        ("127.0.0.1:4200", None, 200),
        ("localhost:9000", "http://localhost:9000", 200),
        ("[::1]:4200", "http://[::1]:4200", 200),
        ("127.0.0.1:4200", "https://film.example", 200),
        ("film.example", "https://film.example", 200),
        ("127.0.0.1:4200", "http://127.0.0.1:8000", 403),
        ("127.0.0.1:4200", "null", 403),
        ("other.example:4200", "http://other.example:4200", 403),
        ("127.0.0.1.other.example", None, 403),
        ("[", None, 403),
        ("", None, 403),
    ],
)
def test_only_loopback_and_the_stated_address_are_served(host, origin, status):
    app = same_origin_only(PlainTextResponse("served"), ["https://film.example/prefect"])
    client = httpx.AsyncClient(transport=httpx.ASGITransport(app))
    headers = {"Host": host} | ({"Origin": origin} if origin else {})
    assert asyncio.run(client.get("http://127.0.0.1/", headers=headers)).status_code == status
