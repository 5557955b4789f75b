"""Who can command `oldfilm serve`, the embedded server and a local Dask cluster."""

import os
import ssl
from pathlib import Path

import httpx
import psutil
import pytest
from distributed import Client, Security
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from oldfilm import OldfilmError
from oldfilm.compute.cluster import local_client
from oldfilm.server.password import password_file
from oldfilm.server.session import prefect_session


def new_run(server):
    return f"/deployments/{server.deployment('approve')['id']}/create_flow_run"


def test_the_password_is_shown_kept_private_and_required(server):
    assert f"The password is {server.password} " in (server.folder / "log").read_text()
    assert password_file().stat().st_mode & 0o777 == 0o600
    for credentials in (None, ("oldfilm", "mistyped")):
        answer = server.api.post(new_run(server), json={}, auth=credentials)
        assert answer.status_code == 401
    members = psutil.Process(server.process.pid).children(recursive=True)
    assert not any(server.password.split(":")[1] in str(each.cmdline()) for each in members)


@pytest.mark.parametrize("header", [{"Origin": "https://other.example"}, {"Host": "other.example"}])
def test_foreign_origins_and_hosts_are_refused_even_with_the_password(server, header):
    body = {"parameters": {"reel": "none"}}
    answer = server.api.post(new_run(server), json=body, headers=header)
    assert answer.status_code == 403 and "access-control-allow-origin" not in answer.headers


def test_a_foreign_page_gets_no_websocket(server):
    address = f"{server.url.replace('http', 'ws')}/api/events/out"
    with connect(address, subprotocols=["prefect"], origin=server.url, proxy=None):
        pass
    with pytest.raises(InvalidStatus, match="403"):
        connect(address, subprotocols=["prefect"], origin="https://other.example", proxy=None)


@pytest.mark.parametrize(
    "chosen", [{"command": "true"}, {"env": {"A": "b"}}, {"env.A": "b"}, {"working_dir": "/"}]
)
def test_a_run_cannot_choose_its_command_environment_or_folder(server, chosen):
    body = {"parameters": {"reel": "none"}, "job_variables": chosen}
    answer = server.api.post(new_run(server), json=body)
    assert answer.is_client_error and "Additional properties" in answer.text


def test_commands_find_the_password_and_a_wrong_one_gets_a_sentence(server, monkeypatch):
    from prefect import get_client

    monkeypatch.setenv("PREFECT_API_URL", f"{server.url}/api")
    with prefect_session("oldfilm.flows.reel"), get_client(sync_client=True) as client:
        assert client.read_work_pool("oldfilm").type == "process"
    assert "PREFECT_API_AUTH_STRING" not in os.environ
    monkeypatch.setenv("PREFECT_API_AUTH_STRING", "oldfilm:mistyped")
    with pytest.raises(OldfilmError, match="wants its password"), prefect_session("oldfilm"):
        pass


def test_a_local_cluster_takes_work_only_from_its_own_client():
    with local_client() as client:
        client.cluster.scale(1)
        client.wait_for_workers(1)
        [(address, worker)] = client.scheduler_info()["workers"].items()
        assert client.submit(os.getpid).result() != os.getpid()
        for each in (client.scheduler.address, address, worker["nanny"]):
            assert each.startswith("tls://")
        stranger = Security.temporary()
        stranger.tls_ca_file = client.security.tls_ca_file  # It trusts the scheduler, in vain.
        with pytest.raises((OSError, ssl.SSLError)):
            Client(client.scheduler.address, timeout=1, security=stranger, set_as_default=False)
        for services in (client.scheduler_info()["services"], worker["services"]):
            page = f"http://127.0.0.1:{services['dashboard']}/metrics"
            assert httpx.get(page, trust_env=False).status_code == 404
        assert Path(worker["local_directory"]).parents[1].stat().st_mode & 0o077 == 0
