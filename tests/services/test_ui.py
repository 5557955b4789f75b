"""What an operator who has only the Prefect UI sees, in a real browser."""

import json
import re
import shutil
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import cv2
import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright

from oldfilm.store.versions import provenance
from oldfilm.training.fading import fade
from reels import add_frames, delivered, shot
from servers import OFFLINE, ROOT, wait_for


@pytest.fixture(scope="module")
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
        server.prefect("automation", "create", "--from-file", tmp_path / "notify.yaml")
        yield received
        hook.shutdown()


def open_form(page, server, deployment):
    page.goto(f"{server.url}/deployments/deployment/{server.deployment(deployment)['id']}/run")


def box(page, label):
    return page.get_by_role("textbox", name=label, exact=True)


def submit(page, fields):
    for label, text in fields.items():
        box(page, label).fill(str(text))
    with page.expect_response("**/create_flow_run") as response:
        page.get_by_role("button", name="Submit").click()
    assert response.value.ok, response.value.text()


def open_artifact(page, server, run, ending):
    page.goto(f"{server.url}/artifacts/artifact/{server.artifact(run, ending)['id']}")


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
    open_form(page, server, "reel")
    submit(page, {"scan": f"{scan}\n", "name (Optional)": name, "Fps (Optional)": 16})
    layer = server.folder / "work" / name / "reel.zarr" / "restored"
    wait_for((layer / "zarr.json").exists, pause=0.02)
    (obstacle := layer / "c.11.0.0.0").mkdir()
    run = server.ended(name)
    assert run["state_type"] == "FAILED"
    assert shots_in(server, run) == {"0": "COMPLETED", "1": "FAILED", "2": "COMPLETED"}
    [message] = wait_for(lambda: [m for m in messages if name in m["subject"]])
    assert "is held at its restored layer, shot 1" in message["body"]

    log = server.log_of(run)
    assert run["state"]["message"].startswith(f"{name} is held at its restored layer")
    assert "is done, on cpu" in log and not re.search("Traceback|unexpected exception", log)

    assert {a["type"] for a in server.of_run("artifacts", run)} == {"progress", "markdown", "table"}
    open_artifact(page, server, run, "pictures")
    expect(page.locator("img[src^='data:image/jpeg']").first).to_be_visible()
    assert "base64" not in page.locator("body").inner_text()
    open_artifact(page, server, run, "verdict")
    expect(page.get_by_role("heading", name=f"{name}: held")).to_be_visible()
    assert not re.search("oldfilm rerun|--keep", page.locator("body").inner_text())

    obstacle.rmdir()
    page.get_by_role("link", name="Open the rerun form").first.click()
    expect(box(page, "reel")).to_have_value(name)
    submit(page, {})
    run = server.ended(f"{name}: rerun")
    assert run["state_type"] == "COMPLETED" and shots_in(server, run) == {"1": "COMPLETED"}
    package = server.folder / "archive" / name / "v1"
    assert str(package) in run["state"]["message"] and str(package) in server.log_of(run)
    assert (delivered(package, tmp_path) == unbroken).all()
    assert provenance(package).recipe["fps"] == "16"  # The second form, untouched, changed nothing.

    server.start("approve", reel=name, by="Ada", note="Seen.")
    said = server.ended(f"{name}: approve")["state"]["message"]
    assert said.startswith("Nothing was done, since") and "note were not recorded" in said


def test_a_refusal_names_the_field_that_lifts_it(server, tmp_path):
    server.start("reel", scan=str(add_frames(tmp_path / "gappy", [0, 1, 3])), recipe={"fps": "18"})
    run = server.ended("gappy")
    assert run["state_type"] == "FAILED"
    for shown in (
        run["state"]["message"],
        server.log_of(run),
        server.artifact(run, "verdict")["data"],
    ):
        assert "Allow Gaps" in shown and "is a field under recipe" in shown
        assert not re.search("--allow-gaps|Traceback", shown)


def test_the_codebook_form_names_its_frames_and_the_run_shows_their_overlay(server, page, tmp_path):
    good = shot(0, 1, 120, 160)[0].clip(0, 1)
    for name, frame in ("good.png", good), ("faded.png", fade(good)):
        cv2.imwrite(tmp_path / name, np.uint8(255 * frame[..., ::-1]))
    open_form(page, server, "codebook")
    page.get_by_role("button", name="Add item").first.click()
    fields = {"book": "pink.codebook", "Good": "good.png", "Faded": "faded.png"}
    submit(page, {label: tmp_path / name for label, name in fields.items()})
    run = server.ended("pink.codebook")
    assert run["state_type"] == "COMPLETED" and "registered to" in server.log_of(run)
    open_artifact(page, server, run, "overlay")
    expect(page.locator("img[src^='data:image/png']")).to_be_visible()


def test_a_cancelled_night_has_a_summary(server, tmp_path):
    for name in ("first", "second"):
        add_frames(tmp_path / "inbox" / name, range(3))
    places = {name: str(tmp_path / name) for name in ("inbox", "archive", "work")}
    run = server.start("nightly", **places, settle=0, recipe={"fps": "18"})
    wait_for((tmp_path / "work/first/reel.zarr").exists)
    cancelling = {"state": {"type": "CANCELLING"}}
    server.api.post(f"/flow_runs/{run['id']}/set_state", json=cancelling).raise_for_status()
    summary = server.artifact(run, "nightly-summary")["data"]
    assert summary.startswith("# Stopped early") and "| second | waiting |" in summary


def test_a_form_is_short_where_it_matters_and_plain_about_a_relative_path(server, page):
    open_form(page, server, "nightly")
    box(page, "inbox").fill("scans")
    review, fps = page.get_by_role("switch", name="review (Optional)"), box(page, "Fps (Optional)")
    assert review.bounding_box()["y"] < fps.bounding_box()["y"]
    assert page.get_by_role("tab", name=re.compile("^(None|int|float|num)")).count() == 0
    page.get_by_role("button", name="Submit").click()
    expect(page.get_by_text("A whole path, such as").first).to_be_visible()


@pytest.mark.parametrize("place", ["scans/reel.mkv", "s3://key:secret@film/reel.mkv"])
def test_the_form_refuses_a_relative_path_and_credentials(server, place):
    address = f"/deployments/{server.deployment('reel')['id']}/create_flow_run"
    answer = server.api.post(address, json={"parameters": {"scan": place}})
    assert answer.is_client_error and "A whole path" in answer.text and place not in answer.text
