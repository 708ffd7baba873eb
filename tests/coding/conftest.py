import json
import os
import shutil
import subprocess
import uuid
from pathlib import Path
from unittest import mock

import pytest

from remem import cli
from remem.cli import setup
from remem.cli.remote import Remote
from tests.support.agents import new_key
from tests.support.commands import Finished


class Desk:
    """A user's home folder with a project in it. Commands run in process, and leave no trace."""

    def __init__(self, folder, capsys):
        self.home, self.data, self.capsys = folder / "home", folder / "data", capsys
        self.project = self.home / "shop"
        self.project.mkdir(parents=True)
        self.env = {name: v for name, v in os.environ.items() if not name.startswith("REMEM_")}
        self.env |= {"HOME": str(self.home), "REMEM_DATA_DIR": str(self.data)}
        for name in ("CLAUDE_CONFIG_DIR", "CODEX_HOME"):
            self.env.pop(name, None)
        self.env.setdefault("XDG_CACHE_HOME", str(Path.home() / ".cache"))  # Kingfisher's rules
        self.env["XDG_CONFIG_HOME"] = str(self.home / ".config")

    def run(self, *arguments, folder=None):
        self.capsys.readouterr()
        before = Path.cwd()
        os.chdir(folder or self.project)
        try:
            with (
                mock.patch.dict(os.environ, self.env, clear=True),
            ):
                return Finished(cli.main(list(arguments)), *self.capsys.readouterr())
        finally:
            os.chdir(before)

    def setup(self, *arguments, **options):
        done = self.run("setup", *arguments, **options)
        assert done.status == 0, done.err
        return done.out

    def write(self, name, text):
        file = self.project / name
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(text if isinstance(text, bytes) else text.encode())
        return file

    def git(self, *arguments, folder=None):
        identity = ["-c", "user.name=Dev", "-c", "user.email=dev@example.com"]
        command = ["git", *identity, *map(str, arguments)]
        env = {name: value for name, value in self.env.items() if not name.startswith("GIT_")}
        subprocess.run(
            command, cwd=folder or self.project, env=env, check=True, capture_output=True
        )

    def commit(self, message, folder=None):
        if not ((folder or self.project) / ".git").exists():
            self.git("init", folder=folder)
        self.git("commit", "--allow-empty", "-m", message, folder=folder)

    @property
    def record(self):
        """The file that describes the only project."""
        [file] = self.data.glob("projects/*/project.json")
        return file

    def files(self):
        """All that the home folder holds."""
        return {path: path.is_file() and path.read_bytes() for path in self.home.rglob("*")}

    def hook(self, name, *, folder=None, python=(), **fields):
        """Run the hook that Claude Code's settings name, as a client does."""
        folder = folder or self.project
        settings = json.loads((folder / ".claude/settings.local.json").read_text())
        command = settings["hooks"]["SessionStart"][0]["hooks"][0]["command"]
        done = subprocess.run(
            command.replace(" -P ", f" {' '.join(python)} -P "),
            shell=True,
            cwd=folder,
            input=json.dumps({"hook_event_name": name, "session_id": "one", **fields}),
            capture_output=True,
            text=True,
            timeout=60,
        )
        assert done.returncode == 0, done.stderr
        return done


@pytest.fixture
def desk(tmp_path, capsys):
    desk = Desk(tmp_path.resolve(), capsys)
    yield desk
    shutil.rmtree(desk.data, ignore_errors=True)  # at which a background process ends


@pytest.fixture
def remote(desk, server):
    """The shared server, as one that is elsewhere, with a key for one new namespace."""
    name = f"hook-{uuid.uuid4().hex[:8]}"
    key = new_key(server, name, namespaces=[name])
    desk.env |= {"REMEM_SERVER_URL": server.url, "REMEM_API_KEY": key}
    remote = Remote(server.url, key, "", name)
    remote.namespace = name
    with remote.client:
        yield remote


@pytest.fixture
def offline(desk, monkeypatch):
    """For tests of the files alone, which need no database to make a key in."""
    monkeypatch.setattr(setup.Project, "local_key", lambda project: desk.data / "key")
    return desk
