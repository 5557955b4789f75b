"""The installed command, in an environment that has only what the wheel asks for."""

import json
import re
import shutil
import subprocess
from pathlib import Path

import httpx

from servers import free_port, running, wait_for

IMPORT_ALL = """
import importlib, pkgutil, oldfilm
for module in pkgutil.walk_packages(oldfilm.__path__, "oldfilm."):
    if not module.name.endswith("__main__"):
        importlib.import_module(module.name)
print(oldfilm.__file__)
"""


def check_package(installed, package):
    """Its provenance, once it has proved intact."""
    installed("verify", package)
    assert list(Path(package, "data").glob("*.mkv")) and Path(package, "data/report.html").exists()
    return json.loads(Path(package, "data/provenance.json").read_text())


def test_every_module_imports(command, environment):
    python = [command.with_name("python"), "-c", IMPORT_ALL]
    origin = subprocess.check_output(python, text=True)
    assert Path(origin.strip()).is_relative_to(environment)


def test_the_demo(installed):
    installed("demo")
    [package] = Path("demo/archive").glob("*/v1")
    check_package(installed, package)


def test_a_real_reel_is_archived(samples, installed):
    Path("robbery").mkdir()
    for frame in sorted((samples / "old_film/the_great_train_robbery").glob("*.png"))[:8]:
        shutil.copyfile(frame, Path("robbery", frame.name))
    installed("run", "robbery", "--archive", "archive", "--fps", 18)
    assert check_package(installed, "archive/robbery/v1")["frames"] == 8


def test_serve_shows_its_ui_and_runs_a_deployment(command, installed, scan, tmp_path, monkeypatch):
    monkeypatch.setenv("PREFECT_WORKER_QUERY_SECONDS", "2")
    port, log = free_port(), tmp_path / "log"
    with (
        running([command, "serve", "--port", port, "--archive", "archive"], log) as process,
        httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=120, trust_env=False) as web,
    ):

        def post(address, **body):
            return web.post(f"/api/{address}", json=body).raise_for_status().json()

        wait_for(lambda: "The UI is at" in log.read_text() or process.poll() is not None)
        assert process.poll() is None, log.read_text()
        web.auth = re.search(r"The password is (\w+):(\S+)", log.read_text()).groups()
        page = web.get("/", follow_redirects=True).raise_for_status().text
        script = re.search(r'<script[^>]* src="([^"]+)"', page)[1]
        assert "javascript" in web.get(script).raise_for_status().headers["content-type"]

        deployments = {each["name"]: each["id"] for each in post("deployments/filter")}
        assert deployments.keys() == {"reel", "nightly", "rerun", "approve", "codebook"}
        address = f"deployments/{deployments['reel']}/create_flow_run"
        run = post(address, parameters={"scan": str(scan)})

        def ended():
            state = web.get(f"/api/flow_runs/{run['id']}").json()["state"]
            return state["type"] in ("COMPLETED", "FAILED", "CRASHED") and state

        state = wait_for(ended, pause=1)
        assert state["type"] == "COMPLETED", (state["message"], log.read_text())
        process.terminate()
        assert process.wait(120) == 0
    check_package(installed, f"archive/{scan.stem}/v1")
