import socket

import pytest


@pytest.fixture(autouse=True)
def offline(monkeypatch, tmp_path):
    """No test here may look up or reach a host, or touch the user's own torch cache."""
    attempts = []

    def refuse(*arguments, **_):
        attempts.append(arguments)
        raise OSError("offline")

    monkeypatch.setattr(socket, "getaddrinfo", refuse)
    monkeypatch.setattr(socket.socket, "connect", refuse)
    monkeypatch.setenv("TORCH_HOME", str(tmp_path / "torch"))
    yield
    assert not attempts


@pytest.fixture(scope="session")
def torchvision():
    try:
        import torchvision
    except ImportError, RuntimeError:
        pytest.skip("the torchvision extra does not import")
    return torchvision


@pytest.fixture
def checkpoints(tmp_path):
    """Where torch keeps what it has downloaded."""
    folder = tmp_path / "torch" / "hub" / "checkpoints"
    folder.mkdir(parents=True)
    return folder
