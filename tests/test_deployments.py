"""The compose file and the documented commands, against what their programs need."""

import re

from servers import COMPOSE, ROOT


def test_prefect_keeps_its_leases_in_a_volume_that_its_user_can_write():
    home = "/home/oldfilm/.prefect"  # Leases lie in PREFECT_HOME, which is left at its default.
    assert "PREFECT_HOME" not in COMPOSE["prefect"]["environment"]
    assert f"prefect:{home}" in COMPOSE["prefect"]["volumes"]
    assert re.search(f"--owner oldfilm .*{home}", (ROOT / "deployments/Dockerfile").read_text())


def test_prefect_has_a_password_which_the_flows_know():
    password = COMPOSE["prefect"]["environment"]["PREFECT_SERVER_API_AUTH_STRING"]
    assert ":?" in password == COMPOSE["flows"]["environment"]["PREFECT_API_AUTH_STRING"]


def test_every_dask_worker_has_the_memory_of_its_host():
    texts = (ROOT / name for name in ("docs/unattended.md", "deployments/compose.yaml"))
    lines = [line for text in texts for line in re.findall("dask worker tcp.*", text.read_text())]
    assert len(lines) >= 3 and all("--memory-limit 0" in line for line in lines)
