"""The server on this machine: where it listens, and a key for it.

Whoever can read the data folder holds the database's password. So a key that is kept there gives
them nothing new, and saves them from passing one to every command.
"""

import fcntl
import hashlib
import os
import subprocess
import sys
from pathlib import Path

from remem import datadir
from remem.config import Config
from remem.errors import Failure

KEY_FILES = {"admin": "cli-key", "write": "mcp-key"}
# Without -P, a project's own `tasks.py` or `secrets.py` would be imported in place of ours.
REMEM = [sys.executable, "-P", "-m", "remem"]


def running_url(config: Config) -> str | None:
    """Where the server that holds the data folder listens, if one does."""
    url = announced(config)
    return config.local_url if url == "" else url


def announced(config: Config, half: str = "web") -> str | None:
    """What the holder of this half's lock wrote in it: its address, once it has the port."""
    try:
        with (config.data_dir / f"{half}.lock").open() as lock:
            if datadir.try_lock(lock.fileno(), fcntl.LOCK_SH):
                return None
            return lock.read().strip()
    except OSError:
        return None


def key_file(config: Config, role: str, scope: str | None = None) -> Path | None:
    """The file with a key of the actor `default`, made on first use. Only the owner gets one.

    Each scope has a `write` key of its own, which reaches no other.
    """
    if config.data_dir.stat().st_uid != os.geteuid():
        return None
    name, grants = KEY_FILES[role], []
    if scope and role != "admin":
        # A hash, as some file systems don't tell letter cases apart.
        name += f"-{hashlib.sha256(scope.encode()).hexdigest()[:16]}"
        grants = [f"--namespace={each}" for each in (scope, "default")]
    file = config.data_dir / name
    with datadir.locked(config.data_dir / "keys.lock"):
        if not file.exists():
            datadir.replace_file(file, _new_key("--role", role, *grants))
    return file


def _new_key(*flags: str) -> str:
    # In a passing process: one that has opened the embedded database keeps it from stopping.
    command = [*REMEM, "keys", "create", "default", *flags]
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    if done.returncode:
        cause = done.stderr.strip().rpartition("\n")[2].removeprefix("remem: ")
        raise Failure(f"Cannot make a key for this machine: {cause} Set REMEM_API_KEY.")
    return done.stdout.strip()
