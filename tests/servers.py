"""Real servers on loopback, and the real command, for the tests in services/."""

import os
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import yaml

ROOT = Path(__file__).parents[1]
COMPOSE = yaml.safe_load((ROOT / "deployments" / "compose.yaml").read_text())["services"]
PATIENCE = 300
OFFLINE = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
"""For Chromium, which otherwise calls out as it starts."""


def free_port():
    """Below those that the system gives to outgoing connections, which could take it meanwhile."""
    for port in _PORTS:
        with suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return port
    raise RuntimeError("no free port")


_PORTS = iter(range(20000 + os.getpid() % 100 * 100, 32000))


def wait_for(condition, seconds=PATIENCE, pause=0.05):
    give_up = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < give_up, "it never happened"
        time.sleep(pause)
    return found


def listens(port):
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0


def family(process):
    with suppress(psutil.NoSuchProcess):
        parent = psutil.Process(process.pid)
        return [parent, *parent.children(recursive=True)]
    return []


def have_ended(members):
    def lives(member):
        with suppress(psutil.NoSuchProcess):
            return member.is_running() and member.status() != psutil.STATUS_ZOMBIE

    return not any(map(lives, members))


def kill(process):
    for member in family(process):
        with suppress(psutil.NoSuchProcess):
            member.kill()
    process.wait()


@contextmanager
def running(command, log, **options):
    with Path(log).open("a") as output:
        process = subprocess.Popen([*map(str, command)], stdout=output, stderr=output, **options)
    try:
        yield process
    finally:
        kill(process)


def program(name):
    found = Path(os.environ.get("OLDFILM_SERVERS", ".servers"), "bin", name).absolute()
    assert found.exists(), f"{found} is missing: `make test-services` installs it"
    return found


def can_mount():
    trial = ["unshare", "--mount", "mount", "-t", "tmpfs", "none", "/mnt"]
    return subprocess.run(trial, capture_output=True).returncode == 0


def start(*words, through=("-m", "oldfilm"), **environment):
    command = [sys.executable, *through, *map(str, words)]
    return subprocess.Popen(command, stdout=-1, stderr=-1, text=True, env=os.environ | environment)


def finish(process):
    """The exit status, and all that was printed."""
    try:
        said = "".join(process.communicate(timeout=PATIENCE))
    finally:
        kill(process)
    assert "Traceback" not in said, said
    assert os.environ.get("AWS_SECRET_ACCESS_KEY", "\0") not in said
    return process.returncode, said


def succeed(*words, **environment):
    code, said = finish(start(*words, **environment))
    assert code == 0, said
    return said
