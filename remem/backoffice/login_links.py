"""The one-time login links of `remem open`. The command issues them, and the server redeems them.

Each link is a file in the data folder, so only that folder's owner can make one. The file is a
page that forwards to the link. The browser is started on the file and not on the link itself,
because other users of the machine can read a program's arguments.
"""

import hashlib
import html
import secrets
import time
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlencode

from remem import datadir

ROUTE = "open/"
VALID_MINUTES = 2
FOLDER = "login-links"


def issue(data_dir: Path, server_url: str, namespace: str | None) -> tuple[str, Path]:
    """A new link, which leads to `namespace` if one is given, and the file that forwards to it."""
    token = secrets.token_urlsafe(32)
    query = {"token": token, **({"namespace": namespace} if namespace else {})}
    link, file = f"{server_url}/admin/{ROUTE}?{urlencode(query)}", _file_of(data_dir, token)
    file.parent.mkdir(mode=0o700, exist_ok=True)
    for earlier in file.parent.iterdir():
        with suppress(FileNotFoundError):
            if _has_expired(earlier):
                earlier.unlink()
    forward = f'<meta http-equiv="refresh" content="0; url={html.escape(link)}">'
    datadir.replace_file(file, f"<!DOCTYPE html><title>Remem</title>{forward}")
    return link, file


def redeem(data_dir: Path, token: str) -> bool:
    """Whether the token is valid. Of two requests with one token, only one can delete its file."""
    file = _file_of(data_dir, token)
    try:
        expired = _has_expired(file)
        file.unlink()
    except FileNotFoundError:
        return False
    return not expired


def _file_of(data_dir: Path, token: str) -> Path:
    return data_dir.absolute() / FOLDER / f"{hashlib.sha256(token.encode()).hexdigest()}.html"


def _has_expired(file: Path) -> bool:
    return time.time() - file.stat().st_mtime > 60 * VALID_MINUTES
