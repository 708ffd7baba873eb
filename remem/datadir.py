"""The data folder: its secrets, and the locks that processes take in it."""

import errno
import fcntl
import os
import secrets
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from remem.errors import Failure

SECRET_KEY = "secret-key"
POSTGRES_PASSWORD = "postgres-password"


def create(folder: Path) -> None:
    """Make the folder and its secrets, for the owner's eyes only, unless they are there."""
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        if not os.access(folder, os.W_OK):
            raise PermissionError(errno.EACCES, os.strerror(errno.EACCES))
        for name in {SECRET_KEY, POSTGRES_PASSWORD} - {file.name for file in folder.iterdir()}:
            # A link appears whole or not at all, and the first of two simultaneous starts wins.
            with draft(folder, secrets.token_urlsafe(48)) as file, suppress(FileExistsError):
                os.link(file, folder / name)
    except OSError as error:
        raise Failure(
            f"Cannot write to the data folder {folder}: {error.strerror}. "
            "Choose another with --data-dir or REMEM_DATA_DIR."
        ) from None


def read_secret(folder: Path, name: str) -> str | None:
    try:
        return (folder / name).read_text().strip()
    except FileNotFoundError:
        return None
    except OSError as error:
        raise Failure(f"Cannot read {folder / name}: {error.strerror}.") from None


def replace_file(target: Path, content: str, mode: int = 0o600) -> None:
    with draft(target.parent, content) as file:
        file.chmod(mode)
        file.replace(target)


@contextmanager
def draft(folder: Path, content: str) -> Iterator[Path]:
    descriptor, name = tempfile.mkstemp(dir=folder, prefix=".draft-")
    try:
        with os.fdopen(descriptor, "w") as file:
            file.write(content)
            file.flush()
            os.fsync(file)
        yield Path(name)
    finally:
        Path(name).unlink(missing_ok=True)


def open_lock(file: Path) -> int:
    """A descriptor for `flock`. The kernel frees such a lock however its holder ends."""
    return os.open(file, os.O_RDONLY | os.O_CREAT, 0o644)


def try_lock(descriptor: int, mode: int = fcntl.LOCK_EX) -> bool:
    try:
        fcntl.flock(descriptor, mode | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


@contextmanager
def locked(file: Path) -> Iterator[None]:
    descriptor = open_lock(file)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)
