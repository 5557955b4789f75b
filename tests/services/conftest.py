"""SeaweedFS, PostgreSQL, `oldfilm serve` and a Dask cluster, all on loopback."""

import os
import secrets
import shlex
import shutil
import subprocess
import sys
import tempfile
import uuid
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from types import SimpleNamespace

import httpx
import pytest

import oldfilm
from oldfilm.schemas.location import location
from oldfilm.server.password import password_file
from reels import read
from servers import COMPOSE, can_mount, free_port, listens, program, running, wait_for


@pytest.fixture(scope="session", autouse=True)
def s3(tmp_path_factory):
    """Its gateway is a process of its own, which `outage` kills and then starts again."""
    folder, port, filer = tmp_path_factory.mktemp("s3"), free_port(), free_port()
    key, secret, filer_grpc = f"key{secrets.token_hex(8)}", secrets.token_hex(20), free_port()
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        del os.environ[name]
    os.environ.update(
        AWS_ENDPOINT_URL=f"http://127.0.0.1:{port}",
        AWS_ACCESS_KEY_ID=key,
        AWS_SECRET_ACCESS_KEY=secret,
        AWS_DEFAULT_REGION="us-east-1",
        AWS_EC2_METADATA_DISABLED="true",
        AWS_MAX_ATTEMPTS="1",
        no_proxy="127.0.0.1",
    )
    ports = {"filer.port": filer, "filer.port.grpc": filer_grpc}
    ports |= {f"{a}.port{b}": free_port() for a in ("master", "volume") for b in ("", ".grpc")}
    # Compose's commands, moved to loopback and free ports. Of two like options, the later counts.
    store = [program("weed"), *COMPOSE["storage"]["command"].split(), f"-dir={folder}"]
    store += ["-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-volume.minFreeSpace=0"]
    store += [f"-{name}={number}" for name, number in ports.items()]
    gateway = [program("weed"), *COMPOSE["s3"]["command"].split(), "-ip.bind=127.0.0.1"]
    gateway += [f"-filer=127.0.0.1:{filer}.{filer_grpc}", f"-port={port}"]
    gateway += [f"-port.grpc={free_port()}"]

    def works():
        with suppress(Exception):
            probe = location("s3://film/probe")
            if not probe.fs.exists("film"):
                probe.fs.call_s3("create_bucket", Bucket="film")
            return probe.write_bytes(b"x") and probe.read_bytes() == b"x"

    def open_gateway():
        gateways.enter_context(running(gateway, folder / "log", cwd=folder))
        wait_for(lambda: listens(port) and works(), pause=0.3)

    @contextmanager
    def outage():
        gateways.close()
        try:
            yield
        finally:
            open_gateway()

    with running(store, folder / "log", cwd=folder), ExitStack() as gateways:
        wait_for(lambda: listens(filer_grpc))
        open_gateway()
        yield SimpleNamespace(outage=outage, credentials=(key, secret))


@pytest.fixture
def bucket():
    """A folder in S3 that no other test uses."""
    return location(f"s3://film/{uuid.uuid4().hex}")


@pytest.fixture(scope="session")
def postgres():
    """It refuses to run as root, and root's folders may be closed to other users."""
    folder, port = Path(tempfile.mkdtemp()), free_port()
    binaries, options = program("postgres").parent, {"cwd": folder}
    if os.geteuid() == 0:
        shutil.chown(folder, "nobody")
        options["user"] = "nobody"
        for part in ("bin", "lib", "share"):
            skipped = shutil.ignore_patterns("weed", "*.a", "terminfo", "doc", "man")
            shutil.copytree(binaries.parent / part, folder / part, symlinks=True, ignore=skipped)
        binaries = folder / "bin"
    create = [binaries / "initdb", "-U", "prefect", "-A", "trust", "-E", "UTF8", "--no-sync", "db"]
    subprocess.run(create, check=True, capture_output=True, **options)
    serve = [binaries / "postgres", "-D", "db", "-h", "127.0.0.1", "-p", port, "-k", "", "-F"]
    ready = [binaries / "pg_isready", "-q", "-h", "127.0.0.1", "-p", str(port), "-U", "prefect"]
    with running(serve, folder / "log", **options):
        wait_for(lambda: subprocess.run(ready).returncode == 0, pause=0.3)
        yield f"postgresql+asyncpg://prefect@127.0.0.1:{port}/postgres"
    shutil.rmtree(folder, ignore_errors=True)


class Server:
    def __init__(self, folder, port):
        self.folder, self.url = folder, f"http://127.0.0.1:{port}"
        self.password = password_file().read_text().strip()
        self.api = httpx.Client(base_url=f"{self.url}/api", timeout=120, trust_env=False)
        self.api.auth = tuple(self.password.split(":"))
        self.environment = {"PREFECT_API_URL": f"{self.url}/api"}

    def find(self, what, **filters):
        return self.api.post(f"/{what}/filter", json=filters).raise_for_status().json()

    def of_run(self, what, run):
        return self.find(what, flow_runs={"id": {"any_": [run["id"]]}})

    def deployment(self, name):
        return self.api.get(f"/deployments/name/{name}/{name}").raise_for_status().json()

    def prefect(self, *words, **options):
        command = [sys.executable, "-P", "-m", "prefect", "--no-prompt", *map(str, words)]
        environment = os.environ | self.environment | {"PREFECT_API_AUTH_STRING": self.password}
        subprocess.run(command, env=environment, check=True, **options)

    def start(self, deployment, **parameters):
        address = f"/deployments/{self.deployment(deployment)['id']}/create_flow_run"
        return self.api.post(address, json={"parameters": parameters}).raise_for_status().json()

    def log_of(self, run):
        """The lines of its Logs tab, once it has finished."""

        def lines():
            found = self.find("logs", logs={"flow_run_id": {"any_": [run["id"]]}})
            own = [line["message"] for line in found if not line["task_run_id"]]
            ended = any(message.startswith("Finished in state") for message in own)
            return ended and "\n".join(line["message"] for line in found)

        return wait_for(lines, pause=0.5)

    def artifact(self, run, ending):
        def found():
            return next(
                (a for a in self.of_run("artifacts", run) if a["key"].endswith(ending)), None
            )

        return wait_for(found, pause=0.5)

    def ended(self, name):
        """The newest run of this name, once it has ended."""

        def final():
            runs = self.find("flow_runs", flow_runs={"name": {"any_": [name]}})
            run = max(runs, key=lambda run: run["created"], default=None)
            return run and run["state_type"] in ("COMPLETED", "FAILED", "CRASHED") and run

        return wait_for(final, pause=0.5)


@pytest.fixture(scope="session")
def serving(postgres, tmp_path_factory):
    @contextmanager
    def serve(*flags, database=postgres, folder=None):
        folder, port = folder or tmp_path_factory.mktemp("serve"), free_port()
        (folder / "inbox").mkdir(exist_ok=True)
        (folder / "log").write_text("")
        command = [sys.executable, "-m", "oldfilm", "serve", "--port", port, *flags]
        command += [word for n in ("inbox", "archive", "work") for word in (f"--{n}", folder / n)]
        environment = os.environ | {
            "PREFECT_HOME": str(folder / "home"),
            "PREFECT_WORKER_QUERY_SECONDS": "2",
        }
        environment |= {"PREFECT_SERVER_DATABASE_CONNECTION_URL": database} if database else {}
        with running(command, log := folder / "log", env=environment) as process:
            wait_for(lambda: "The UI is at" in log.read_text() or process.poll() is not None)
            assert process.poll() is None, log.read_text()
            server = Server(folder, port)
            server.process = process
            with server.api:
                yield server

    return serve


@pytest.fixture(scope="session")
def server(serving):
    """On PostgreSQL. Its schedule is for a day that comes once in four years."""
    with serving("--cron", "0 0 29 2 *") as served:
        yield served


@pytest.fixture(scope="session")
def private(tmp_path_factory):
    """A folder that the cluster's workers cannot see, where they can be kept from it."""
    return tmp_path_factory.mktemp("private")


@pytest.fixture(scope="session")
def cluster(tmp_path_factory, private):
    """A scheduler and two workers, each with its own scratch folder and no word of Prefect."""
    folder, port = tmp_path_factory.mktemp("dask"), free_port()
    dask, address = Path(sys.executable).with_name("dask"), f"tcp://127.0.0.1:{port}"
    quiet = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    hide = f'mount -t tmpfs none {shlex.quote(str(private))} && exec "$@"'
    apart = ["unshare", "--mount", "sh", "-c", hide, "sh"] if can_mount() else []

    @contextmanager
    def worker(name, *flags):
        command = [*apart, dask, "worker", address, *quiet, "--nthreads", 1, "--no-nanny"]
        command += ["--memory-limit", 0]
        command += ["--name", name, "--local-directory", folder / name, *flags]
        own = {k: v for k, v in os.environ.items() if not k.startswith(("PREFECT", "OLDFILM"))}
        own |= {"OLDFILM_SCRATCH": str(folder / name / "scratch"), "CUDA_VISIBLE_DEVICES": ""}
        (log := folder / f"{name}.log").write_text("")
        with running(command, log, env=own, cwd=folder) as process:
            wait_for(lambda: "Registered to" in log.read_text())
            yield process

    with ExitStack() as stack:
        stack.enter_context(running([dask, "scheduler", "--port", port, *quiet], folder / "log"))
        wait_for(lambda: listens(port))
        for name in ("one", "two"):
            stack.enter_context(worker(name))
        yield SimpleNamespace(address=address, worker=worker, folder=folder)


@pytest.fixture(scope="session")
def unbroken(scan, tmp_path_factory):
    """The pixels of the scan, restored on this machine with nothing going wrong."""
    return read(oldfilm.restore(scan, tmp_path_factory.mktemp("unbroken") / "street.mkv"))
