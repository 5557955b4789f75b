import pytest

from oldfilm.stages import Restore
from reels import brighten_a_patch, two_small_shots


@pytest.fixture(autouse=True)
def quick_restoration(monkeypatch):
    monkeypatch.setattr(Restore, "__call__", brighten_a_patch)


@pytest.fixture
def scan(tmp_path):
    (tmp_path / "in").mkdir()
    return two_small_shots(tmp_path / "in" / "reel.mkv")
