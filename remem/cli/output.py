"""What commands print: tables for people, JSON for programs, progress, and files."""

import argparse
import json
import os
import re
import shutil
import sys
import tempfile
import textwrap
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import IO, Any

from remem.errors import Failure

# Characters that a terminal obeys instead of showing: controls, and those that reorder text.
_COMMANDS = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
NARROWEST_COLUMN = 30


def add_json_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print JSON, for programs")


def inert(text: str) -> str:
    """Text that can't drive a terminal. JSON stays JSON, with the same values."""
    return _COMMANDS.sub(lambda found: f"\\u{ord(found[0]):04x}", text)


def plain(value: object) -> str:
    """Someone's text on one line, safe to print."""
    return inert(re.sub(r"[ \t\r\n]+", " ", str(value)).strip())


def print_json(value: object) -> None:
    print(inert(json.dumps(value, ensure_ascii=False, indent=2)))


def note(message: str) -> None:
    print(f"remem: {plain(message)}", file=sys.stderr)


def counted(count: int, one: str = "memory", many: str = "memories") -> str:
    return f"{count:,} {one if count == 1 else many}"


def local_time(moment: datetime | None) -> str:
    return f"{moment.astimezone():%Y-%m-%d %H:%M}" if moment else ""


def table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """On a terminal, the last column wraps. In a pipe, each row stays one line."""
    cells = [
        [heading.upper() for heading in headings],
        *([plain(cell) if cell not in (None, "") else "-" for cell in row] for row in rows),
    ]
    widths = [max(map(_width, column)) + 2 for column in zip(*cells, strict=True)][:-1]
    room = max(shutil.get_terminal_size().columns - sum(widths), NARROWEST_COLUMN)
    for *first, last in cells:
        start = "".join(c + " " * (w - _width(c)) for c, w in zip(first, widths, strict=True))
        lines = textwrap.wrap(last, room) if sys.stdout.isatty() else [last]
        print(start + ("\n" + " " * sum(widths)).join(lines))


def _width(text: str) -> int:
    return sum(
        2 if unicodedata.east_asian_width(character) in "WF" else 1
        for character in text
        if not unicodedata.combining(character)
    )


def progress(label: str, total: int | None = None, unit: str = " rows", **options: Any) -> Any:
    """A bar on stderr if that is a terminal. Use it in `with`, and call `update(count)`."""
    from tqdm import tqdm

    return tqdm(desc=label, total=total, unit=unit, disable=None, leave=False, **options)


@contextmanager
def whole_file(name: str) -> Iterator[IO[bytes]]:
    """A file for its owner alone. It replaces an earlier one only once it is complete."""
    target = Path(name).resolve()
    try:
        if target.exists() and not target.is_file():
            raise Failure(plain(f"{name} is not a file. Name one, or - for stdout."))
        with tempfile.TemporaryDirectory(dir=target.parent, prefix=".remem-") as folder:
            draft = Path(folder, target.name)
            draft.touch(0o600)
            with draft.open("wb") as file:
                yield file
                file.flush()
                os.fsync(file)
            draft.replace(target)
    except OSError as error:
        raise Failure(plain(f"Cannot write {name}: {error.strerror}.")) from None
