"""The Postgres server inside the data folder.

Any number of commands share it. Each holds a shared lock while it runs, and the last to leave
stops the server. One that outlives its users, after a `kill -9`, is adopted by the next.
"""

import fcntl
import hashlib
import os
import pwd
import shutil
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import psutil

from remem import datadir
from remem.config import Config
from remem.errors import Failure
from remem.postgres import binaries, tuning

USER = DATABASE = "remem"
PORT = 5432
SOCKET = f".s.PGSQL.{PORT}"
LONGEST_SOCKET_PATH = 100
ACCOUNTS_FOR_ROOT = ("remem", "postgres", "nobody")
# The backends of a killed server take a moment to notice, and keep a new one out until then.
ORPHAN_WAIT_SECS = 60
STOP_WAIT_SECS = 60
LOG_LIMIT_BYTES = 10 * 2**20


class Cluster:
    def __init__(self, config: Config) -> None:
        self.config = config
        self.folder = config.data_dir / "postgres"
        self.log = config.data_dir / "postgres.log"
        self._start_lock = config.data_dir / "postgres-start.lock"
        self._hold: int | None = None
        self._child: subprocess.Popen[bytes] | None = None

    @property
    def socket_dir(self) -> Path:
        if len(bytes(self.folder / SOCKET)) < LONGEST_SOCKET_PATH and "," not in str(self.folder):
            return self.folder
        return Path("/tmp") / f"remem-{hashlib.sha256(bytes(self.folder)).hexdigest()[:16]}"

    def connection(self) -> dict[str, str]:
        """Parameters for libpq."""
        return {
            "host": str(self.socket_dir),
            "port": str(PORT),
            "user": USER,
            "password": datadir.read_secret(self.config.data_dir, datadir.POSTGRES_PASSWORD) or "",
            "dbname": DATABASE,
        }

    def programs(self) -> Path:
        """The folder of programs for the major version that made the data."""
        try:
            major = (self.folder / "PG_VERSION").read_text().strip()
        except OSError as error:
            raise Failure(f"Cannot read the database in {self.folder}: {error.strerror}.") from None
        return binaries.find(self.config, major)

    def hold(self) -> None:
        """Keep other commands from stopping the server until `release`."""
        if self._hold is None:
            self._hold = datadir.open_lock(self.config.data_dir / "postgres-users.lock")
            fcntl.flock(self._hold, fcntl.LOCK_SH)

    def hold_as_orphan(self) -> None:
        """Trade a dead parent's hold, which its forks share, for one of this process's own."""
        inherited, self._hold, self._child = self._hold, None, None
        self.hold()
        if inherited is not None:
            fcntl.flock(inherited, fcntl.LOCK_UN)
            os.close(inherited)

    def release(self) -> None:
        with suppress(FileNotFoundError), datadir.locked(self._start_lock):
            if self._hold is not None:
                fcntl.flock(self._hold, fcntl.LOCK_UN)
                if datadir.try_lock(self._hold):
                    self.stop()
                os.close(self._hold)
                self._hold = None

    def start(self) -> None:
        """Return once the server takes connections, whoever started it."""
        drop_libpq_variables()
        self.hold()
        with datadir.locked(self._start_lock):
            if not self.folder.exists():
                self._initialise()
            launched, give_up = False, time.monotonic() + ORPHAN_WAIT_SECS
            while not self._is_ready():
                if self.process():
                    time.sleep(0.01)
                elif launched:
                    cause = last_complaint(self.log.read_text(errors="replace"))
                    raise Failure(f"PostgreSQL did not start: {cause} (see {self.log}).")
                elif time.monotonic() > give_up:
                    raise Failure(f"Processes of an earlier PostgreSQL still use {self.folder}.")
                else:
                    launched = self._launch_if_vacant()

    def stop(self) -> None:
        # Postgres's fast shutdown, then its immediate one.
        for request in (signal.SIGINT, signal.SIGQUIT):
            if server := self.process():
                with suppress(psutil.NoSuchProcess):
                    server.send_signal(request)
                give_up = time.monotonic() + STOP_WAIT_SECS
                while is_alive(server) and time.monotonic() < give_up:
                    time.sleep(0.01)
        if self._child:
            self._child.poll()
        if self.socket_dir != self.folder:
            shutil.rmtree(self.socket_dir, ignore_errors=True)

    def process(self) -> psutil.Process | None:
        """The running server. A pid file may name a zombie, or a stranger after a reboot."""
        if self._child and self._child.poll() is None:
            return psutil.Process(self._child.pid)
        with suppress(psutil.Error, ValueError, IndexError):
            server = psutil.Process(int(self._pid_file()[0]))
            if is_alive(server) and server.name() == "postgres" and self._runs_here(server):
                return server
        return None

    def _runs_here(self, server: psutil.Process) -> bool:
        return f"--cluster-name={self._name}" in server.cmdline()

    @property
    def _name(self) -> str:
        folder = self.folder.stat()
        return f"remem-{folder.st_dev}-{folder.st_ino}"

    def _pid_file(self) -> list[str]:
        try:
            return (self.folder / "postmaster.pid").read_text().split()
        except FileNotFoundError:
            return []

    def _is_ready(self) -> bool:
        with socket.socket(socket.AF_UNIX) as probe:
            listens = probe.connect_ex(str(self.socket_dir / SOCKET)) == 0
        return listens and "ready" in self._pid_file()

    def _launch_if_vacant(self) -> bool:
        """Every Postgres process inherits this lock, so a free one proves that none is left.

        A pid cannot prove that: the server may be in another container, or outlived by backends.
        """
        lock = datadir.open_lock(self.config.data_dir / "postgres-running.lock")
        try:
            if datadir.try_lock(lock):
                self._launch(lock)
                return True
        finally:
            os.close(lock)
        time.sleep(0.05)
        return False

    def _initialise(self) -> None:
        """Build the cluster beside its place and move it in, so that none is ever half made."""
        programs = binaries.find(self.config, binaries.MAJOR_VERSION)
        draft = self.folder.with_suffix(".new")
        shutil.rmtree(draft, ignore_errors=True)
        make_private(draft, self._account())
        password = self.connection()["password"]
        # initdb reads a password only from a file or a terminal, so it is set afterwards.
        options = ["--encoding=UTF8", *binaries.locale_options(programs), "--auth=reject"]
        self._run([programs / "initdb", *options, "--username", USER], draft, "")
        datadir.replace_file(draft / "pg_hba.conf", "local all all scram-sha-256\n", 0o644)
        self._run(
            [programs / "postgres", "--single", "--exit-on-error=on", "postgres"],
            draft,
            f"ALTER ROLE {USER} PASSWORD '{password}'\nCREATE DATABASE {DATABASE}\n",
        )
        draft.rename(self.folder)

    def _run(self, command: list[Any], folder: Path, feed: str) -> None:
        child = self._spawn(command, folder, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        try:
            output, _ = child.communicate(feed.encode())
        finally:
            if child.poll() is None:  # interrupted
                os.killpg(child.pid, signal.SIGKILL)
        if child.returncode:
            cause = last_complaint(output.decode(errors="replace"))
            raise Failure(f"Cannot create the database in {self.folder}: {cause}.")

    def _launch(self, lock: int) -> None:
        programs = self.programs()
        sockets = Path()  # Postgres works from within its folder
        if self.socket_dir != self.folder:
            sockets = self.socket_dir
            make_private(sockets, self._account())
        # Postgres would take a zombie or a stranger with the old pid for a running server.
        (self.folder / "postmaster.pid").unlink(missing_ok=True)
        (self.socket_dir / f"{SOCKET}.lock").unlink(missing_ok=True)
        with suppress(OSError):  # a full disk must not keep the old settings from being used
            datadir.replace_file(self.folder / "postgresql.conf", tuning.render(self.config), 0o644)
        if self.log.exists() and self.log.stat().st_size > LOG_LIMIT_BYTES:
            self.log.replace(self.log.with_suffix(".log.old"))
        command = [programs / "postgres", f"--cluster-name={self._name}", "-k", f'"{sockets}"']
        with open(self.log, "a", opener=partial(os.open, mode=0o600)) as log:
            self._child = self._spawn(
                command, self.folder, stdin=subprocess.DEVNULL, stdout=log, inherit=[lock]
            )

    def _spawn(
        self, command: list[Any], folder: Path, *, inherit: Sequence[int] = (), **streams: Any
    ) -> subprocess.Popen[bytes]:
        identity: dict[str, Any] = {}
        path, handle = str(folder), os.open(folder, os.O_RDONLY)
        if account := self._account():
            identity = {"user": account[0], "group": account[1], "extra_groups": []}
            if sys.platform == "linux":
                # That account may have no way through the folders above, such as root's home.
                # An open handle leads in without passing through them.
                path = f"/proc/self/fd/{handle}"
        try:
            return subprocess.Popen(
                command,
                cwd="/",
                # With no locale named, a library of macOS starts a thread, and Postgres then quits.
                env={"PGDATA": path, "PATH": os.defpath, "LC_ALL": "C"},
                stderr=subprocess.STDOUT,
                pass_fds=[handle, *inherit],
                start_new_session=True,  # Ctrl-C must reach Postgres last, through `release`
                **identity,
                **streams,
            )
        except OSError as error:
            hint = " Postgres does not run as root, so other accounts must be able to read it."
            raise Failure(
                f"Cannot run {command[0]}: {error.strerror}.{hint if account else ''}"
            ) from None
        finally:
            os.close(handle)

    def _account(self) -> tuple[int, int] | None:
        """The user and group that Postgres runs as in place of root, which it refuses."""
        if os.geteuid() != 0:
            return None
        for folder in (self.folder, self.config.data_dir):
            if folder.exists() and (owner := folder.stat()).st_uid != 0:
                return owner.st_uid, owner.st_gid
        for name in ACCOUNTS_FOR_ROOT:
            with suppress(KeyError):
                return pwd.getpwnam(name).pw_uid, pwd.getpwnam(name).pw_gid
        raise Failure("Postgres does not run as root. Add an account named remem for it.")


def drop_libpq_variables() -> None:
    """libpq takes whatever a connection leaves unset from variables such as `PGHOSTADDR`.

    They are meant for another database, and no parameter overrides `PGSERVICE`.
    """
    for name in [name for name in os.environ if name.startswith("PG")]:
        del os.environ[name]


def is_alive(process: psutil.Process) -> bool:
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def make_private(folder: Path, account: tuple[int, int] | None) -> None:
    with suppress(FileExistsError):
        folder.mkdir(mode=0o700)
        if account:
            os.chown(folder, *account)
    if folder.lstat().st_uid != (account[0] if account else os.geteuid()):
        raise Failure(f"{folder} belongs to another account. Remove it, and start again.")


def last_complaint(output: str) -> str:
    lines = output.strip().splitlines() or ["it gave no reason"]
    complaints = [line for line in lines if any(w in line for w in ("FATAL", "PANIC", "error"))]
    return (complaints or lines)[-1].split(":  ", 1)[-1].rstrip(".")
