"""A Prefect server, its UI, a worker, the deployments and the review app, in one call."""

import json
import os
import subprocess
import sys
import tempfile
from datetime import UTC, datetime
from importlib.resources import files
from pathlib import Path
from typing import Any

import yaml
from tzlocal import get_localzone_name

from oldfilm.errors import OldfilmError
from oldfilm.pipeline.intake.inbox import Inbox
from oldfilm.progress import log
from oldfilm.reel.actions import REVIEW_URL
from oldfilm.schemas.forms import as_form
from oldfilm.schemas.night import read_deadline
from oldfilm.schemas.recipe import Recipe
from oldfilm.server.review import chosen_password, serving_review, show_password
from oldfilm.server.session import prefect_session
from oldfilm.server.supervisor import supervised
from oldfilm.store.paths import Place, resolve_location, work_folder
from oldfilm.tuning import ENVIRONMENT

POOL = "oldfilm"
_PREFECT = [sys.executable, "-P", "-m", "prefect", "--no-prompt"]


def serve(
    *,
    port: int = 4200,
    inbox: Place | None = None,
    archive: Place | None = None,
    work: Place | None = None,
    cron: str | None = None,
    recipe: Recipe | None = None,
    **settings: Any,
) -> None:
    """Run until interrupted. With `PREFECT_API_URL` set, that server is used.

    With an `inbox`, the nightly flow runs on `cron`'s schedule, or at 22:00. `settings` are its
    other parameters. They and the places are also the defaults of every form that has them.
    """
    if inbox and archive:
        Inbox(inbox, archive, work, marker=settings.get("marker")).check()
    elif inbox or cron:
        raise OldfilmError("A nightly schedule needs its folders: give --inbox and --archive.")
    if settings.get("deadline"):
        read_deadline(settings["deadline"], datetime.now(UTC))
    places = {"inbox": inbox, "archive": archive, "work": work_folder(work)}
    settings |= {name: str(resolve_location(place)) for name, place in places.items() if place}
    settings["recipe"] = as_form(recipe) if recipe else None
    chosen = chosen_password()
    with prefect_session("oldfilm.flows.rerun", port=port):
        _deploy(_deployments({k: v for k, v in settings.items() if v is not None}, cron))
        start = ["worker", "start", "--type", "process", "--install-policy", "never", "--pool"]
        flags = [
            f"--{name}={settings[name]}" for name in ("scheduler", "gpu") if settings.get(name)
        ]
        with (
            serving_review(work, archive, [port + 1, 0], flags) as app,
            supervised([*_PREFECT, *start, POOL], _WORKER | {REVIEW_URL: app}) as worker,
        ):
            if not chosen:
                show_password()
            log.info("The review app is at %s.", app)
            log.info("The UI is at %s. Ctrl-C stops it.", _ui_address())
            try:
                worker.wait()
            except KeyboardInterrupt:
                log.info("Stopping. Runs that are cut short go on when they are next started.")
                return
    raise OldfilmError("The Prefect worker has stopped: see its messages, and start it again.")


_WORKER = ENVIRONMENT | {"PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL": "WARNING"}


def _ui_address() -> str:
    address = os.environ.get("PREFECT_UI_URL") or os.environ["PREFECT_API_URL"]
    scheme, _, rest = address.removesuffix("/api").partition("//")
    return f"{scheme}//{rest.rpartition('@')[2]}"


def _deployments(settings: dict[str, Any], cron: str | None) -> dict[str, Any]:
    """prefect.yaml, with these settings as the flows' parameters."""
    from prefect.utilities.importtools import import_object

    project = yaml.safe_load((files("oldfilm.flows") / "prefect.yaml").read_text())
    for deployment in project["deployments"]:
        nightly = deployment["name"] == "nightly"
        known = import_object(deployment["entrypoint"]).parameters.properties.keys()
        # In another form, a night's recipe would overwrite what a reel remembers.
        wanted = known if nightly else known - {"recipe", "deadline"}
        deployment["parameters"] = {name: settings[name] for name in wanted & settings.keys()}
        for schedule in deployment.get("schedules", ()):
            schedule["cron"] = cron or schedule["cron"]
            schedule |= {"active": "inbox" in settings, "timezone": get_localzone_name()}
    return project


def _deploy(project: dict[str, Any]) -> None:
    from prefect import get_client
    from prefect.client.schemas.actions import WorkPoolCreate, WorkPoolUpdate
    from prefect.client.schemas.schedules import CronSchedule

    for schedule in (s for each in project["deployments"] for s in each.get("schedules", ())):
        try:
            CronSchedule(cron=schedule["cron"])
        except ValueError:
            raise OldfilmError(
                f"'{schedule['cron']}' is not a schedule: give five cron fields, like '0 22 * * *'."
            ) from None
    # Prefect's own template lets each run choose its command, its environment and its folder.
    template = json.loads((files("oldfilm.server") / "work-pool.json").read_text())
    with get_client(sync_client=True) as client:
        if POOL in [pool.name for pool in client.read_work_pools()]:
            client.update_work_pool(POOL, WorkPoolUpdate(base_job_template=template))
        else:
            client.create_work_pool(
                WorkPoolCreate(name=POOL, type="process", base_job_template=template)
            )
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "prefect.yaml").write_text(yaml.safe_dump(project))
        result = subprocess.run(
            [*_PREFECT, "deploy", "--all"], cwd=folder, capture_output=True, text=True
        )
    if result.returncode:
        cause = (result.stdout + result.stderr).strip().splitlines()[-1]
        raise OldfilmError(f"Prefect refused the deployments ({cause}): check its server.")
