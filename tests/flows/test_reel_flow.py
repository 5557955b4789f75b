"""The real command, with its embedded Prefect server and Dask workers."""

import os
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import pytest

import oldfilm
from oldfilm.server.embedded import embedded_server
from oldfilm.training.fading import fade
from reels import as_cube, make_scan, read, save_cube, shot, speckled


def start(*words):
    command = [sys.executable, "-m", "oldfilm", *map(str, words)]
    return subprocess.Popen(command, stdout=-1, stderr=-1, text=True)


def finish(process):
    out, error = process.communicate(timeout=300)
    assert "Traceback" not in error, error
    return process.returncode, out, error


def run(scan, folder):
    return start("run", scan, "--archive", folder / "archive", "--work", folder / "work")


def last_run(column="state_type"):
    """The newest flow run's state, and its tasks' states, from the server's own database."""
    with closing(sqlite3.connect(Path(os.environ["PREFECT_HOME"], "prefect.db"))) as database:
        newest = "select id, state_type from flow_run order by created desc"
        run_id, state = database.execute(newest).fetchone()
        tasks = f"select name, {column} from task_run where flow_run_id = ?"
        return state, dict(database.execute(tasks, [run_id]))


def shot_tasks(tasks):
    return {int(n.split("shot ")[1].split()[0]): s for n, s in tasks.items() if "shot " in n}


def wait_for(condition):
    deadline = time.monotonic() + 200
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return found


def test_the_demo_removes_weave_dirt_and_fading_and_says_where_the_report_is(tmp_path):
    code, out, _ = finish(start("demo", "--out", tmp_path))
    line, last = out.split("report:")[1].splitlines()
    report = Path(line.strip())
    assert last.endswith(f"oldfilm review --work {tmp_path / 'work'}")
    assert code == 0 and report.exists() and oldfilm.verify(report.parents[1]) == []
    state, tasks = last_run()
    assert state == "COMPLETED" and set(tasks.values()) == {"COMPLETED"}
    assert "demo: archive" in tasks

    steadied, repaired = (
        pd.read_csv(report.parent / "measurements" / f"{layer}.csv").mean()
        for layer in ("stabilised", "restored")
    )
    assert 320 * steadied.input_weave > 1 and steadied.weave < 0.2 * steadied.input_weave
    assert 0.01 < repaired.defect_area < 0.08
    good = read(tmp_path / "good1.png")[0].mean((0, 1)) / 65535
    before, after = (
        read(video)[:14].mean((0, 1, 2)) / 1023
        for video in (tmp_path / "demo.mkv", report.parent / "demo.mkv")
    )
    assert np.ptp(after / good) < 0.3 * np.ptp(before / good)


def test_a_failed_shot_holds_the_reel_and_alone_is_redone(scan, tmp_path):
    process = run(scan, tmp_path)
    layer = tmp_path / "work" / "street" / "reel.zarr" / "restored"
    wait_for((layer / "zarr.json").exists)
    obstacle = layer / "c.11.0.0.0"
    obstacle.mkdir()
    code, _, error = finish(process)
    assert code == 1 and "held at its restored layer, shot 1" in error
    assert not (tmp_path / "archive").exists()
    state, tasks = last_run()
    assert (state, shot_tasks(tasks)) == ("FAILED", {0: "COMPLETED", 1: "FAILED", 2: "COMPLETED"})

    obstacle.rmdir()
    assert finish(run(scan, tmp_path))[0] == 0
    assert shot_tasks(last_run()[1]) == {1: "COMPLETED"}
    direct = oldfilm.restore(scan, tmp_path / "direct.mkv")
    assert (read(tmp_path / "archive/street/v1/data/street.mkv") == read(direct)).all()

    code, _, error = finish(run(scan, tmp_path))
    assert code == 0 and "already archived" in error
    assert [path.name for path in (tmp_path / "archive" / "street").iterdir()] == ["v1"]


@pytest.fixture(scope="module")
def long_scan(tmp_path_factory):
    frames = speckled([frame for seed in range(3) for frame in shot(seed, 60)])
    return make_scan(tmp_path_factory.mktemp("long") / "long.mkv", frames)


def first_frame_written(folder):
    return any((folder / "work" / "long" / "reel.zarr" / "restored").glob("c.*"))


def test_the_shot_of_a_killed_worker_is_tried_again(long_scan, tmp_path):
    process = run(long_scan, tmp_path)
    layer = tmp_path / "work" / "long" / "reel.zarr" / "restored"
    wait_for(lambda: first_frame_written(tmp_path))
    workers = [
        c for c in psutil.Process(process.pid).children() if "spawn_main" in str(c.cmdline())
    ]
    assert len(list(layer.glob("c.*"))) < 60
    workers[0].kill()
    assert finish(process)[0] == 0
    assert sorted(shot_tasks(last_run("run_count")[1]).values()) == [1, 1, 2]


def test_a_killed_run_listens_only_on_loopback_and_leaves_no_process(long_scan, tmp_path):
    with run(long_scan, tmp_path) as process:
        wait_for(lambda: first_frame_written(tmp_path))
        owner = psutil.Process(process.pid)
        family = [owner, *owner.children(recursive=True)]
        sockets = [s for member in family for s in member.net_connections()]
        assert oldfilm.status("long", tmp_path / "work")[0].state == "running"
        process.kill()
    assert {end.ip for s in sockets for end in (s.laddr, s.raddr) if end} == {"127.0.0.1"}
    _, alive = psutil.wait_procs(family, timeout=15)
    assert all(member.status() == psutil.STATUS_ZOMBIE for member in alive)
    assert oldfilm.status("long", tmp_path / "work")[0].state == "unfinished"


def test_a_video_cut_short_gets_one_sentence(scan, tmp_path):
    cut = tmp_path / "cut.mkv"
    cut.write_bytes(scan.read_bytes()[: scan.stat().st_size // 2])
    code, _, error = finish(run(cut, tmp_path))
    assert (code, error.count("\n")) == (1, 1) and "cut.mkv" in error
    assert not (tmp_path / "archive").exists()


def test_the_codebook_flow_and_tiles_on_workers(tmp_path):
    good = shot(0, 1, 120, 160)[0].clip(0, 1)
    save_cube(tmp_path / "good.hdr", as_cube(good))
    save_cube(tmp_path / "faded.hdr", as_cube(fade(good)))
    (tmp_path / "script.py").write_text(
        "import oldfilm\n"
        "from oldfilm.server.session import prefect_session\n"
        "if __name__ == '__main__':\n"
        "    with prefect_session('oldfilm.flows.codebook'):\n"
        "        from oldfilm.flows.codebook import codebook_flow\n"
        "        book = codebook_flow('book', [('good.hdr', 'faded.hdr')])\n"
        "        oldfilm.run('faded.hdr', 'archive', recipe=oldfilm.Recipe(codebook=book))\n"
    )
    subprocess.run([sys.executable, "script.py"], cwd=tmp_path, check=True, timeout=300)
    assert last_run()[1]["faded: unfade cube 0, rows 0-119"] == "COMPLETED"
    result = tmp_path / "archive/faded/v1/data/cubes/faded.png"
    scores = [oldfilm.evaluate(x, tmp_path / "good.hdr") for x in (result, tmp_path / "faded.hdr")]
    assert scores[0]["dE"] < 0.3 * scores[1]["dE"]


def test_an_idle_server_leaves_the_cores_to_the_shots():
    with embedded_server(Path(os.environ["PREFECT_HOME"]), "a:b") as (_, wait):
        wait()
        [server] = [c for c in psutil.Process().children() if "server.embedded" in str(c.cmdline())]
        assert min(server.cpu_percent(0.5) for _ in range(4)) < 30
    assert not server.is_running()
