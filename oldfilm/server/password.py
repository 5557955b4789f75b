"""The password of `oldfilm serve`, which each user has one of."""

import os
import secrets
import tempfile
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

import psutil
from platformdirs import user_config_path

from oldfilm.errors import OldfilmError

LOOPBACK = "127.0.0.1", "localhost", "::1"
SERVER_MODULE = "oldfilm.server.embedded"


def password_file() -> Path:
    return user_config_path("oldfilm") / "password"


def new_password() -> str:
    """Prefect takes HTTP's basic credentials, name and all, as one string."""
    return f"oldfilm:{secrets.token_urlsafe(24)}"


def stored_password() -> str:
    """This user's password, which is generated on first use."""
    if not (file := password_file()).exists():
        file.parent.mkdir(parents=True, exist_ok=True)
        # The draft has mode 0600. A link makes it appear whole, and lets one of two starts win.
        with tempfile.NamedTemporaryFile("w", dir=file.parent) as draft, suppress(FileExistsError):
            print(new_password(), file=draft, flush=True)
            os.fsync(draft.fileno())
            file.hardlink_to(draft.name)
    if file.stat().st_mode & 0o077:
        file.chmod(0o600)
    password = file.read_text(errors="replace").strip()
    if not (password and password.isascii()):
        raise OldfilmError(f"{file} holds no password in ASCII: delete it to get a new one.")
    return password


def is_own_server(url: str) -> bool:
    """Whether this user's `oldfilm serve` answers at a URL. No other may be sent the password."""
    with suppress(ValueError, psutil.Error):
        address = urlsplit(url)
        listeners = {
            socket.pid
            for socket in (psutil.net_connections("tcp") if address.hostname in LOOPBACK else ())
            if socket.status == psutil.CONN_LISTEN and socket.laddr.port == address.port
        }
        if len(listeners) == 1 and (pid := listeners.pop()):
            server = psutil.Process(pid)
            return server.uids().real == os.getuid() and SERVER_MODULE in server.cmdline()
    return False
