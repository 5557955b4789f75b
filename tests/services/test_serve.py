"""`oldfilm serve`: its schedule, its forms in a real browser, and its end."""

import json
import os
import shutil
import signal
import sqlite3
import subprocess
import sys
import threading
from contextlib import closing
from http.server import BaseHTTPRequestHandler, HTTPServer

import httpx
import pytest
from playwright.sync_api import expect, sync_playwright

from oldfilm.server.session import prefect_session
from oldfilm.store.versions import provenance
from reels import add_frames, delivered
from servers import OFFLINE, ROOT, family, have_ended, listens, wait_for


def prefect(server, *words, **options):
    command = [sys.executable, "-P", "-m", "prefect", "--no-prompt", *map(str, words)]
    environment = os.environ | server.environment | {"PREFECT_API_AUTH_STRING": server.password}
    subprocess.run(command, env=environment, check=True, **options)


@pytest.fixture
def page(server):
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=OFFLINE)
        page, outside = browser.new_page(), []
        page.set_default_timeout(120_000)
        expect.set_options(timeout=120_000)
        page.route(
            lambda url: not url.startswith(server.url),
            lambda route: (outside.append(route.request.url), route.abort()),
        )
        page.goto(server.url)
        page.locator("input[type=password]").fill(server.password)
        page.get_by_role("button", name="Login").click()
        page.wait_for_url("**/dashboard*")
        yield page
        assert outside == []


@pytest.fixture
def messages(server, tmp_path):
    """What the documented automation sends to a webhook."""
    received = []

    class Hook(BaseHTTPRequestHandler):
        def do_POST(self):
            received.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(200)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Hook) as hook:
        threading.Thread(target=hook.serve_forever, daemon=True).start()
        kind = server.api.get("/block_types/slug/custom-webhook").json()["id"]
        [schema] = server.find("block_schemas", block_schemas={"block_type_id": {"any_": [kind]}})
        data = {"name": "hook", "url": f"http://127.0.0.1:{hook.server_port}"}
        data["json_data"] = {"subject": "{{subject}}", "body": "{{body}}"}
        block = {
            "name": "hook",
            "data": data,
            "block_type_id": kind,
            "block_schema_id": schema["id"],
        }
        made = server.api.post("/block_documents/", json=block).raise_for_status().json()
        text = (ROOT / "deployments" / "notify.yaml").read_text()
        blank = "00000000-0000-0000-0000-000000000000"
        (tmp_path / "notify.yaml").write_text(text.replace(blank, made["id"]))
        prefect(server, "automation", "create", "--from-file", tmp_path / "notify.yaml")
        yield received
        hook.shutdown()


def submit(page, server, deployment, fields):
    page.goto(f"{server.url}/deployments/deployment/{server.deployment(deployment)['id']}/run")
    for label, text in fields.items():
        page.get_by_role("textbox", name=label, exact=True).fill(text)
    with page.expect_response("**/create_flow_run") as response:
        page.get_by_role("button", name="Submit").click()
    assert response.value.ok, response.value.text()


def shots_in(server, run):
    def final():
        tasks = server.of_run("task_runs", run)
        states = {t["name"].partition("shot ")[2][:1]: t["state_type"] for t in tasks}
        checked = any(task["name"].endswith("check restored") for task in tasks)
        return checked and {*states.values()} <= {"COMPLETED", "FAILED"} and states

    return {shot: state for shot, state in wait_for(final, pause=0.5).items() if shot}


def test_a_reel_from_the_form_a_failed_shot_and_its_rerun(
    server, messages, page, scan, unbroken, tmp_path
):
    name = "<i>rue *1* [a](b)"
    fields = {"scan": str(scan), "name (Optional)": name, "Fps (Optional)": "16"}
    submit(page, server, "reel", fields)
    layer = server.folder / "work" / name / "reel.zarr" / "restored"
    wait_for((layer / "zarr.json").exists, pause=0.02)
    (obstacle := layer / "c.11.0.0.0").mkdir()
    run = server.ended(name)
    assert run["state_type"] == "FAILED"
    assert shots_in(server, run) == {"0": "COMPLETED", "1": "FAILED", "2": "COMPLETED"}
    [message] = wait_for(lambda: [m for m in messages if name in m["subject"]])
    assert "is held at its restored layer, shot 1" in message["body"]

    artifacts = {a["type"]: a for a in server.of_run("artifacts", run)}
    assert artifacts.keys() >= {"progress", "markdown", "table", "image"}
    page.goto(f"{server.url}/artifacts/artifact/{artifacts['image']['id']}")
    expect(page.locator("img[src^='data:image/jpeg']")).to_be_visible()
    page.goto(f"{server.url}/artifacts/artifact/{artifacts['markdown']['id']}")
    expect(page.get_by_role("heading", name=f"{name}: held")).to_be_visible()
    offered = json.loads(page.locator("pre", has_text='"reel"').first.inner_text())

    obstacle.rmdir()
    submit(page, server, "rerun", {"reel": offered["reel"], "work (Optional)": offered["work"]})
    run = server.ended(f"{name}: rerun")
    assert run["state_type"] == "COMPLETED" and shots_in(server, run) == {"1": "COMPLETED"}
    package = server.folder / "archive" / name / "v1"
    assert (delivered(package, tmp_path) == unbroken).all()
    assert provenance(package).recipe["fps"] == "16"  # The second form, untouched, changed nothing.


@pytest.mark.parametrize("place", ["scans/reel.mkv", "s3://key:secret@film/reel.mkv"])
def test_the_form_refuses_a_relative_path_and_credentials(server, place):
    address = f"/deployments/{server.deployment('reel')['id']}/create_flow_run"
    assert server.api.post(address, json={"parameters": {"scan": place}}).is_client_error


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
    server, earlier = upgraded, len((upgraded.folder / "log").read_text())
    add_frames(server.folder / "inbox" / "reel", range(4))
    (server.folder / "inbox" / "reel.done").touch()
    run = server.ended("reel")
    assert run["state_type"] == "COMPLETED"
    assert provenance(server.folder / "archive/reel/v1").frames == 4
    wanted = {"key": {"any_": ["nightly-summary"]}}
    found = wait_for(lambda: server.find("artifacts", artifacts=wanted), pause=0.5)
    nights = [server.api.get(f"/flow_runs/{a['flow_run_id']}").json() for a in found]
    assert all(night["auto_scheduled"] for night in nights)

    prefect(server, "deploy", "--all", cwd=ROOT)
    names = {deployment["name"] for deployment in server.find("deployments")}
    assert names == {"reel", "nightly", "rerun", "approve", "codebook"}

    members = family(server.process)
    server.process.send_signal(signal.SIGTERM)
    assert server.process.wait(120) == 0
    wait_for(lambda: have_ended(members), seconds=30)
    assert not listens(int(server.url.rpartition(":")[2]))
    assert "Traceback" not in (server.folder / "log").read_text()[earlier:]
