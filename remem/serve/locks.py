"""What a server must have to itself: its data folder and its port."""

import errno
import os
import socket
import time
from contextlib import suppress

from remem import datadir
from remem.config import Config
from remem.errors import Failure

# The web workers of a killed server need a moment to notice, and to give the port back.
PORT_WAIT_SECS = 1.5
# Commands take the lock for an instant, to see whether a server runs.
LOCK_WAIT_SECS = 0.1


def data_folder(config: Config, halves: list[str]) -> list[int]:
    """Lock the folder for each half, and return the descriptors that hold the locks."""
    if config.database_url and len(halves) == 1:
        return []  # halves that share an outside database may be as many as one likes
    locks = [datadir.open_lock(config.data_dir / f"{half}.lock") for half in halves]
    give_up = time.monotonic() + LOCK_WAIT_SECS
    while not all(datadir.try_lock(lock) for lock in locks):
        if time.monotonic() > give_up:
            raise Failure(
                f"Another server is using the data folder {config.data_dir}. "
                "Stop it, or choose another folder with --data-dir."
            )
        time.sleep(0.02)
    for half in halves:
        with suppress(OSError):  # a full disk must not keep the server from starting
            (config.data_dir / f"{half}.lock").write_text("")
            (config.data_dir / f"{half}.pid").write_text(str(os.getpid()))
    return locks


def announce(config: Config) -> None:
    """Tell commands the address. Only once the port is ours, since they send their key to it."""
    with suppress(OSError):  # they then look for the server at the configured one
        (config.data_dir / "web.lock").write_text(config.local_url)


def port(config: Config) -> socket.socket:
    family = socket.AF_INET6 if ":" in config.host else socket.AF_INET
    give_up = time.monotonic() + PORT_WAIT_SECS
    while True:
        try:
            return socket.create_server((config.host, config.port), family=family, backlog=2048)
        except OSError as error:
            if error.errno != errno.EADDRINUSE:
                known = error.errno and error.errno > 0
                cause = os.strerror(error.errno or 0) if known else "the name is unknown"
                raise Failure(f"Cannot listen on {config.host}:{config.port}: {cause}.") from None
            if time.monotonic() > give_up:
                raise Failure(
                    f"Port {config.port} on {config.host} is in use. "
                    "Choose another with --port or REMEM_PORT."
                ) from None
            time.sleep(0.05)
