"""A real `remem serve`, on a free port and in a folder of its own."""

import atexit
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import httpx2
import psutil
import pytest

from remem import config, datadir
from remem.postgres.embedded import Cluster, is_alive

KEY = "test-admin-key-0123456789abcdef"
PASSWORD = "test-admin-password"


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def wait_for(condition, seconds=60):
    """The first true value of `condition()`."""
    began = time.monotonic()
    while not (value := condition()):
        waited = time.monotonic() - began
        assert waited < seconds, f"still false after {seconds} s"
        time.sleep(min(0.02 + waited / 10, 0.2))  # asking takes CPU time from what we wait for
    return value


class Server:
    """`flags` follow `remem serve`. In `env`, None unsets a variable. `toml` is its config file.

    Unless it is `fresh`, an embedded database starts as a copy of a migrated one.
    """

    def __init__(self, *flags, env=None, toml="", data_dir=None, fresh=False):
        self.flags = flags
        self.fresh = fresh
        self.folder = Path(tempfile.mkdtemp(prefix="remem-test-"))
        self.data_dir = Path(data_dir or self.folder / "data")
        self.log_file = self.folder / "output.log"
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.process = None
        (self.folder / config.FILE_NAME).write_text(toml)
        merged = {
            **os.environ,
            "DJANGO_SETTINGS_MODULE": None,
            "REMEM_CONFIG": self.folder / config.FILE_NAME,
            "REMEM_DATA_DIR": self.data_dir,
            "REMEM_PORT": self.port,
            "REMEM_SERVER_URL": self.url,
            "REMEM_WORKERS": 1,
            "REMEM_API_KEY": KEY,
            "REMEM_ADMIN_PASSWORD": PASSWORD,
            **(env or {}),
        }
        self.env = {name: str(value) for name, value in merged.items() if value is not None}
        self.key = self.env.get("REMEM_API_KEY")
        self.password = self.env.get("REMEM_ADMIN_PASSWORD")

    def __enter__(self):
        try:
            return self.start()
        except AssertionError:
            self.remove()
            raise

    def __exit__(self, *_):
        self.remove()

    @property
    def log(self):
        """All that the latest start has written to stdout and stderr."""
        return self.log_file.read_text()

    @property
    def cluster(self):
        """The embedded Postgres: see its `process()` and `connection()`."""
        return Cluster(config.load(self.env))

    def client(self, key=None, **options):
        """An HTTP client for paths under /api/v1, with the admin key unless given another."""
        headers = {"Authorization": f"Bearer {key or self.key}"}
        # There is no TLS to verify, and loading the certificates takes longer than a request.
        options = {"timeout": 60, "trust_env": False, "verify": False, **options}
        return httpx2.Client(base_url=f"{self.url}/api/v1", headers=headers, **options)

    def launch(self):
        """Start without waiting."""
        if not (self.fresh or self.data_dir.exists() or "DATABASE_URL" in self.env):
            subprocess.run(["cp", "-Rp", migrated_folder(), self.data_dir], check=True)
        with self.log_file.open("w") as log:
            self.process = subprocess.Popen(
                [sys.executable, "-m", "remem", "serve", *map(str, self.flags)],
                env=self.env,
                cwd=self.folder,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )
        return self

    def wait_until_running(self):
        wait_for(lambda: " is running." in self.log or self.process.poll() is not None, 300)
        assert self.process.poll() is None, self.log
        return self

    def start(self):
        return self.launch().wait_until_running()

    def stop(self, number=signal.SIGTERM):
        """Signal the supervisor alone, and return its exit status."""
        self.process.send_signal(number)
        return self.process.wait(timeout=90)

    def kill(self):
        """`kill -9` of every process at once, Postgres among them."""
        doomed = self.processes()
        for number in (signal.SIGSTOP, signal.SIGKILL):
            for process in doomed:
                with suppress(psutil.NoSuchProcess):
                    process.send_signal(number)
        if self.process:
            self.process.wait()
        wait_for(lambda: not any(map(is_alive, doomed)))

    def remove(self):
        if self.process and self.process.poll() is None:
            self.stop()
        shutil.rmtree(self.folder)

    def processes(self):
        """The supervisor, its embedded Postgres, and all their descendants."""
        roots = [] if "DATABASE_URL" in self.env else [self.cluster.process()]
        if self.process and self.process.poll() is None:
            roots.insert(0, psutil.Process(self.process.pid))
        families = [[root, *root.children(recursive=True)] for root in roots if root]
        return list(dict.fromkeys(process for family in families for process in family))

    def web_workers(self):
        def listens(process):
            with suppress(psutil.NoSuchProcess):
                return any(each.laddr.port == self.port for each in process.net_connections("tcp"))

        return [child for child in psutil.Process(self.process.pid).children() if listens(child)]

    def remem(self, *arguments, **options):
        """Run `remem ...` with this server's configuration, whether or not it is running."""
        options = {"env": self.env, "cwd": self.folder, "text": True, "timeout": 300, **options}
        command = [sys.executable, "-m", "remem", *map(str, arguments)]
        return subprocess.run(command, capture_output=True, **options)

    def manage(self, *arguments, **options):
        """Run a Django command that must succeed, and return its output."""
        done = self.remem("manage", *arguments, **options)
        assert done.returncode == 0, done.stderr
        return done.stdout


def shared_folder():
    """A temporary folder that this process shares with those it starts, such as xdist's workers."""
    if "TESTS_SHARED_FOLDER" not in os.environ:
        os.environ["TESTS_SHARED_FOLDER"] = tempfile.mkdtemp(prefix="remem-test-")
        atexit.register(shutil.rmtree, os.environ["TESTS_SHARED_FOLDER"])
    return Path(os.environ["TESTS_SHARED_FOLDER"])


def migrated_folder():
    """A data folder to copy. Its Postgres skips fsync, which only a power cut would show."""
    folder = shared_folder() / "migrated"
    with datadir.locked(shared_folder() / "migrating.lock"):
        if not folder.exists():
            template = Server()
            template.manage("migrate", "--skip-checks")
            with (template.cluster.folder / "postgresql.auto.conf").open("a") as overrides:
                overrides.write("fsync = off\n")
            template.data_dir.rename(folder)
            template.remove()
    return folder


@pytest.fixture(scope="session")
def server():
    """One server that many tests share. Each keeps to namespaces of its own."""
    with Server() as running:
        yield running


@pytest.fixture
def make_server():
    """Makes servers that are not started yet, and removes them after the test."""
    made = []

    def make(*flags, **options):
        made.append(Server(*flags, **options))
        return made[-1]

    yield make
    for each in reversed(made):
        each.remove()


@pytest.fixture
def start_server(make_server):
    return lambda *flags, **options: make_server(*flags, **options).start()
