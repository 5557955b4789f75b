"""`oldfilm serve`: its upgrade, its database, its schedule and its end."""

import signal
import sqlite3
import threading
from contextlib import closing

import httpx
import pytest

from oldfilm.server.session import prefect_session
from oldfilm.store.versions import provenance
from reels import add_frames
from servers import ROOT, family, have_ended, listens, wait_for


@pytest.fixture(scope="module")
def upgraded(serving, tmp_path_factory):
    """On SQLite, with the pool that version 0.1.0 made, and a run in it that names a command."""
    from prefect import get_client
    from prefect.client.schemas.actions import WorkPoolCreate
    from prefect.workers.process import ProcessWorker

    folder = tmp_path_factory.mktemp("upgraded")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PREFECT_HOME", str(folder / "home"))
        with prefect_session("oldfilm"), get_client(sync_client=True) as client:
            assert httpx.get(f"{client.api_url}hello", trust_env=False).status_code == 401
            template = ProcessWorker.get_default_base_job_template()
            pool = WorkPoolCreate(name="oldfilm", type="process", base_job_template=template)
            deployment = client.create_deployment(
                client.create_flow_from_name("approve"),
                "approve",
                work_pool_name=client.create_work_pool(pool).name,
                job_variables={"env": {"PREFECT_LOGGING_EXTRA_LOGGERS": "oldfilm"}},
            )
            chosen = {"command": f"touch {folder / 'obeyed'}"}
            client.create_flow_run_from_deployment(
                deployment, parameters={"reel": "absent"}, job_variables=chosen
            )
    flags = "--cron", "* * * * *", "--settle", 0, "--fps", 18, "--mode", "off", "--marker", "done"
    with serving(*flags, database=None, folder=folder) as server:
        yield server


def test_a_pool_from_before_obeys_no_command_and_its_database_is_private(upgraded):
    assert upgraded.ended("absent: approve")["state_type"] == "FAILED"
    assert not (upgraded.folder / "obeyed").exists()
    assert upgraded.deployment("approve")["job_variables"] == {}
    assert (upgraded.folder / "home" / "prefect.db").stat().st_mode & 0o077 == 0


def test_a_form_is_accepted_while_something_else_writes_to_sqlite(upgraded):
    address = f"/deployments/{upgraded.deployment('approve')['id']}/create_flow_run"
    later = {"type": "SCHEDULED", "state_details": {"scheduled_time": "2999-01-01T00:00:00Z"}}
    database = sqlite3.connect(upgraded.folder / "home/prefect.db", 60, check_same_thread=False)
    with closing(database):
        database.execute("BEGIN IMMEDIATE")
        (writer := threading.Timer(2, database.commit)).start()
        answer = upgraded.api.post(address, json={"parameters": {"reel": "busy"}, "state": later})
        writer.join()
    assert answer.status_code == 201
    runs = upgraded.find("flow_runs")
    assert [run["parameters"].get("reel") for run in runs].count("busy") == 1


def test_a_scheduled_run_archives_a_reel_and_serve_stops_cleanly(upgraded):
    server = upgraded
    add_frames(server.folder / "inbox" / "reel", range(4))
    (server.folder / "inbox" / "reel.done").touch()
    run = server.ended("reel")
    assert run["state_type"] == "COMPLETED"
    assert provenance(server.folder / "archive/reel/v1").frames == 4
    wanted = {"key": {"any_": ["nightly-summary"]}}
    found = wait_for(lambda: server.find("artifacts", artifacts=wanted), pause=0.5)
    nights = [server.api.get(f"/flow_runs/{a['flow_run_id']}").json() for a in found]
    assert all(night["auto_scheduled"] for night in nights)

    server.prefect("deploy", "--all", cwd=ROOT)
    names = {deployment["name"] for deployment in server.find("deployments")}
    assert names == {"reel", "nightly", "rerun", "approve", "codebook"}

    members = family(server.process)
    server.process.send_signal(signal.SIGTERM)
    assert server.process.wait(120) == 0
    wait_for(lambda: have_ended(members), seconds=30)
    assert not listens(int(server.url.rpartition(":")[2]))
    assert "Traceback" not in (server.folder / "log").read_text()
