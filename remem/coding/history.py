"""The background process that starts the server and imports a project's past.

That is its commits, of which each session brings in the new ones, and once its past sessions.
"""

import fcntl
import json
import os
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from remem import datadir
from remem.cli.remote import Remote
from remem.coding import handoff, repository
from remem.coding.hook import SESSIONS
from remem.coding.project import Project
from remem.errors import Failure

PROGRESS = "imported.json"
# As long as the server remembers what a session was given.
SESSION_SECS = 14 * 86_400


def transcript_folders() -> list[Path]:
    """Where Claude Code and Codex keep the sessions of all projects."""
    claude = Path(os.environ.get("CLAUDE_CONFIG_DIR") or Path.home() / ".claude")
    codex = Path(os.environ.get("CODEX_HOME") or Path.home() / ".codex")
    folders = [claude / "projects", codex / "sessions", codex / "archived_sessions"]
    return [folder.absolute() for folder in folders if folder.is_dir()]


def main(home: Path, lock: int, folder: Path, start_server: bool) -> None:
    fcntl.flock(lock, fcntl.LOCK_EX)
    with _logging_failure():
        project = Project.load(home)
        project.enter()
        remote = project.connect(start=start_server)
        os.nice(10)  # only now, or the server would inherit it
        with _logging_failure():
            import_commits(project, folder, remote)
        import_transcripts(project, remote)
        for file in home.glob(f"{SESSIONS}/*"):
            if file.lstat().st_mtime < time.time() - SESSION_SECS:
                file.unlink()


@contextmanager
def _logging_failure() -> Iterator[None]:
    try:
        yield
    except (Failure, OSError) as failure:
        handoff.log(failure)


@dataclass
class Progress:
    """How far the imports have come. One that is cut off starts again, and adds nothing twice."""

    into: list[str | None]  # the server and the namespace, both of which `setup` can change
    commit: str | None = None
    has_transcripts: bool = False

    @classmethod
    def of(cls, project: Project) -> "Progress":
        new = cls([project.url, project.namespace])
        with suppress(FileNotFoundError, ValueError, TypeError):
            saved = cls(**json.loads((project.home / PROGRESS).read_bytes()))
            return saved if saved.into == new.into else new
        return new

    def save(self, project: Project) -> None:
        datadir.replace_file(project.home / PROGRESS, json.dumps(asdict(self)))


def awaits_transcripts(project: Project) -> bool:
    return bool(project.transcripts) and not Progress.of(project).has_transcripts


def import_commits(project: Project, folder: Path, remote: Remote) -> None:
    """`folder` is where the session runs, which may be a worktree on another branch."""
    progress, own = Progress.of(project), Path(project.folder)
    root = repository.root_of(own) or own  # a bare repository is no checkout
    checkout = repository.checkout_of(folder if repository.root_of(folder) == root else own)
    if project.history and checkout and (head := _head(checkout)) and head != progress.commit:
        _import(remote, project, checkout, format="git", after=progress.commit)
        progress.commit = head
        progress.save(project)


def import_transcripts(project: Project, remote: Remote) -> None:
    progress, own = Progress.of(project), Path(project.folder)
    if awaits_transcripts(project):
        folders = [own, *repository.worktrees_of(own)]
        for path in filter(Path.is_dir, map(Path, project.transcripts)):
            _import(remote, project, path, format="transcripts", projects=folders)
        progress.has_transcripts = True
        progress.save(project)


def _head(checkout: Path) -> str:
    """Its hash, or nothing before the first commit."""
    command = ["git", f"--git-dir={checkout / '.git'}", "rev-parse", "--verify", "--quiet", "HEAD"]
    return subprocess.run(command, capture_output=True, text=True).stdout.strip()


def _import(remote: Remote, project: Project, path: Path, **options: Any) -> None:
    from remem.cli.importing import import_path  # slow, and most sessions have nothing new

    totals = import_path(remote, path, namespace=project.namespace, **options)
    handoff.log(f"Imported {totals.added.total():,} from {path}.")


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]), Path(sys.argv[3]), bool(sys.argv[4]))
