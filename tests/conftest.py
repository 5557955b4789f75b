import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def samples():
    """The folder of real scans and films that `OLDFILM_SAMPLES` names."""
    if "OLDFILM_SAMPLES" not in os.environ:
        pytest.skip("OLDFILM_SAMPLES is not set")
    return Path(os.environ["OLDFILM_SAMPLES"])
