import logging
import os
from pathlib import Path

import pytest

from reels import make_scan

os.environ.update(DO_NOT_TRACK="1", PREFECT_SERVER_ANALYTICS_ENABLED="false")
os.environ.pop("PREFECT_API_URL", None)
os.environ.pop("OLDFILM_SCHEDULER", None)


@pytest.fixture(scope="session")
def samples():
    """The folder of real scans and films that `OLDFILM_SAMPLES` names."""
    if "OLDFILM_SAMPLES" not in os.environ:
        pytest.skip("OLDFILM_SAMPLES is not set")
    return Path(os.environ["OLDFILM_SAMPLES"])


@pytest.fixture(scope="session", autouse=True)
def private_homes(tmp_path_factory):
    """Keeps the tests out of the user's own work folder, password and Prefect database."""
    os.environ["PREFECT_HOME"] = str(tmp_path_factory.mktemp("prefect"))
    os.environ["XDG_CONFIG_HOME"] = str(tmp_path_factory.mktemp("config"))
    os.environ["XDG_STATE_HOME"] = str(tmp_path_factory.mktemp("state"))
    os.environ["OLDFILM_WORK"] = str(tmp_path_factory.mktemp("work"))
    os.environ["OLDFILM_SCRATCH"] = str(tmp_path_factory.mktemp("scratch"))


@pytest.fixture(scope="session")
def scan(tmp_path_factory):
    """Three dirty shots of eight frames, in 10-bit RGB."""
    return make_scan(tmp_path_factory.mktemp("scans") / "street.mkv")


@pytest.fixture(scope="session")
def matcher():
    """The folder of DINOv2, which is fetched once."""
    from oldfilm.errors import OldfilmError
    from oldfilm.rtn.hub import DINOV2, model_folder

    try:
        return str(model_folder(DINOV2))
    except OldfilmError as error:
        pytest.skip(str(error))


@pytest.fixture(autouse=True)
def log_for_caplog():
    """The command takes the log for itself, in whichever test ran it last."""
    logging.getLogger("oldfilm").propagate = True
