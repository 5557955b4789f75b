"""The checkout, built and installed as a user would: away from it, with nothing pinned."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


def call(*words, **options):
    result = subprocess.run([*map(str, words)], capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout + result.stderr


@pytest.fixture(scope="session")
def clone(tmp_path_factory):
    """The tree as if committed. An egg-info left in the checkout could hide a missing rule."""
    folder = tmp_path_factory.mktemp("source")
    call("git", "init", "--bare", folder / "git")
    git = ["git", "--git-dir", folder / "git", "--work-tree", ROOT]
    git += ["-c", "user.name=test", "-c", "user.email=test@example.org"]
    call(*git, "add", "--all", cwd=ROOT)
    call(*git, "commit", "--no-gpg-sign", "--no-verify", "--message", "Snapshot", cwd=ROOT)
    call("git", "clone", folder / "git", folder / "clone")
    return folder / "clone"


@pytest.fixture(scope="session")
def wheel(clone, tmp_path_factory):
    """By way of the source distribution, which has none of the tree's symlinks."""
    folder = tmp_path_factory.mktemp("dist")
    call(sys.executable, "-m", "build", "--outdir", folder, clone, cwd=folder)
    return next(folder.glob("*.whl"))


@pytest.fixture(scope="session")
def wheel_from_git(clone, tmp_path_factory):
    """What `pip install git+file://...` builds, and then installs."""
    folder = tmp_path_factory.mktemp("from_git")
    call(sys.executable, "-m", "pip", "wheel", "--no-deps", f"git+{clone.as_uri()}", cwd=folder)
    return next(folder.glob("*.whl"))


@pytest.fixture(scope="session")
def environment(wheel, tmp_path_factory):
    """Installed as the README says."""
    folder = tmp_path_factory.mktemp("environment")
    variables = os.environ | {"CMAKE_ARGS": "-DPYBIND11_FINDPYTHON=ON"}
    call(sys.executable, "-m", "venv", folder)
    call(folder / "bin" / "pip", "install", "--no-compile", wheel, cwd=folder, env=variables)
    yield folder
    shutil.rmtree(folder)


@pytest.fixture
def command(environment, tmp_path, monkeypatch):
    """The installed `oldfilm`, in an empty folder, with no way back to the checkout."""
    monkeypatch.chdir(tmp_path)
    for name in [name for name in os.environ if name.startswith("PYTHON")]:
        monkeypatch.delenv(name)
    return environment / "bin" / "oldfilm"


@pytest.fixture
def installed(command):
    """Calls the command, which must succeed, and gives all that it printed."""

    def run(*words):
        said = call(command, *words, timeout=600)
        assert "Traceback" not in said and "Warning:" not in said, said
        return said

    return run
