"""What `remem setup` keeps of a project, in the data folder: its namespace, server and settings.

A client starts Remem with an environment of its own, or with the project's. So the commands in the
client's files name this record, and take nothing from there.
"""

import hashlib
import json
import os
import re
import subprocess
import unicodedata
from dataclasses import asdict, dataclass, field
from functools import cache
from pathlib import Path

from remem import config, datadir
from remem.cli import detached, local
from remem.cli.remote import Remote
from remem.coding import repository
from remem.coding.hook import RECORD
from remem.config import Config
from remem.errors import Failure

# Claude Desktop's server is called after the project, and a tool's full name has 64 characters.
NAME_CHARS = 24
# A recorded secret would lie in a file, and come back at a later start after it was changed.
SECRET_VARIABLE = re.compile(r"PASSWORD|_KEY|DATABASE_URL")


def name_of(folder: Path) -> str:
    """The folder's name, and a hash that tells it from others of that name."""
    letters = unicodedata.normalize("NFKD", folder.name).encode("ascii", "ignore").decode()
    name = re.sub(r"[^a-z0-9]+", "-", letters.lower())[:NAME_CHARS].strip("-")
    return f"{name or 'project'}-{hashlib.sha256(bytes(folder)).hexdigest()[:8]}"


def home_of(folder: Path, loaded: Config) -> Path:
    return loaded.data_dir.absolute() / "projects" / name_of(folder)


def without_secrets(variables: dict[str, str]) -> dict[str, str]:
    secret = {
        name
        for name, value in variables.items()
        if SECRET_VARIABLE.search(name) or _has_login(value)
    }
    if any(name.startswith("REMEM_LLM_") for name in secret):  # the others don't work without it
        secret.update(name for name in variables if name.startswith("REMEM_LLM_"))
    return {name: value for name, value in variables.items() if name not in secret}


def _has_login(url: str) -> bool:
    return "@" in url.partition("://")[2]


def _related_folders(folder: Path) -> list[Path]:
    """The folders whose project this one belongs to, if one of them has any. The nearest first."""
    parents = repository.parents_below_home(folder)
    checkout, root = repository.checkout_of(folder), repository.root_of(folder)
    if not (checkout and root):
        return parents
    within = [each.relative_to(checkout) for each in parents if each.is_relative_to(checkout)]
    return [top / each for top in (checkout, root) for each in within] + repository.worktrees_of(
        root
    )


@dataclass
class Project:
    home: Path  # in the data folder
    folder: str
    namespace: str
    clients: list[str] = field(default_factory=list)
    # The clients whose files are in a worktree or subfolder, by that folder.
    elsewhere: dict[str, list[str]] = field(default_factory=dict)
    variables: dict[str, str] = field(default_factory=dict)
    key_file: str | None = None  # for the data folder's own server
    url: str | None = None  # for another
    key: str | None = field(default=None, repr=False)
    history: bool | None = None  # whether to import commits; None until `setup` has decided
    transcripts: list[str] = field(default_factory=list)  # the folders with past sessions
    start_tokens: int | None = None
    prompt_tokens: int | None = None

    @classmethod
    def load(cls, home: Path) -> "Project":
        try:
            project = cls(home.absolute(), **json.loads((home / RECORD).read_bytes()))
        except (OSError, ValueError, TypeError) as error:
            cause = error.strerror if isinstance(error, OSError) else "it is damaged"
            raise Failure(
                f"Cannot read {home / RECORD}: {cause}. Run `remem setup` in the project again."
            ) from None
        # Release 0.2.0 recorded passwords too.
        if (variables := without_secrets(project.variables)) != project.variables:
            project.variables = variables
            if home.stat().st_uid == os.geteuid():  # root's new file would lock the owner out
                project.save()
        return project

    @classmethod
    def around(cls, folder: Path, loaded: Config) -> "Project | None":
        """The project that is set up in this folder, above it, or elsewhere in its repository."""
        homes = (home_of(each, loaded) for each in _related_folders(folder))
        return next((cls.load(home) for home in homes if os.access(home / RECORD, os.F_OK)), None)

    @classmethod
    def at(cls, folder: Path, loaded: Config, namespace: str | None = None) -> "Project":
        """The project that `setup` works on in this folder, which may be a new one.

        A worktree or subfolder shares its repository's, unless it asks for another namespace.
        """
        root = repository.root_of(folder)
        try:
            found = cls.around(folder, loaded) if root else cls.load(home_of(folder, loaded))
        except Failure:
            found = None
        if found and (found.folder == str(folder) or namespace in (None, found.namespace)):
            return found
        folder = root if root and not found and not namespace else folder
        return cls(home_of(folder, loaded), str(folder), name_of(folder))

    @classmethod
    def all(cls, loaded: Config) -> list["Project"]:
        files = sorted(loaded.data_dir.glob(f"projects/*/{RECORD}"))
        return [cls.load(file.parent) for file in files]

    def clients_in(self, folder: Path) -> list[str]:
        """The list itself, for the caller to change."""
        is_own = str(folder) == self.folder
        return self.clients if is_own else self.elsewhere.setdefault(str(folder), [])

    def save(self) -> None:
        self.elsewhere = {folder: each for folder, each in self.elsewhere.items() if each}
        record = {name: value for name, value in asdict(self).items() if name != "home"}
        self.home.mkdir(mode=0o700, parents=True, exist_ok=True)
        datadir.replace_file(self.home / RECORD, json.dumps(record, indent=2))

    def adopt(self, loaded: Config) -> None:
        """Take on this command's configuration."""
        self.variables = without_secrets(detached.variables(loaded))

    def use_variables(self) -> None:
        """Make this process and its children see the configuration that was set up."""
        for name in [name for name in os.environ if re.match("REMEM_|DATABASE_URL$", name)]:
            del os.environ[name]
        os.environ.update(self.variables)

    def enter(self) -> None:
        self.use_variables()
        os.chdir("/")  # away from a project's remem-server.toml

    def local_key(self, role: str = "write") -> Path:
        loaded = config.load()
        if not (file := local.key_file(loaded, role, self.namespace)):
            raise Failure(
                f"{loaded.data_dir} belongs to another user. Choose another with --data-dir, or"
                " set REMEM_SERVER_URL and REMEM_API_KEY."
            )
        return file

    def connect(self, *, start: bool = True, role: str = "write") -> Remote:
        """Call `use_variables` or `enter` first. With `start`, a local server is started."""
        if self.url:
            advice = "Run `remem setup` again, with another REMEM_API_KEY."
            return _remote(self.url, self.key, advice, self.namespace)
        loaded = config.load()
        if not local.announced(loaded):
            if not start:
                raise Failure("Remem is not running. `remem start` starts it.")
            _start_server()
        file = self.local_key(role)
        url, key = local.running_url(loaded) or loaded.local_url, file.read_text().strip()
        return _remote(url, key, f"Delete {file} to get a new one.", self.namespace)


_remote = cache(Remote)


def _start_server() -> None:
    # Through a passing process, since a client may end all that descends from its own children.
    done = subprocess.run(
        [*local.REMEM, "start"],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        start_new_session=True,
    )
    if done.returncode:
        raise Failure(done.stderr.strip().rpartition("\n")[2].removeprefix("remem: "))
