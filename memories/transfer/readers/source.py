"""What every reader works with: the file, and the records and errors that come out of it."""

import hashlib
import json
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple, TextIO

from memories.errors import Malformed
from memories.transfer import Values

# The file is opened with errors="surrogateescape", so that a bad byte can be given a line.
_UNDECODED = re.compile("[\udc80-\udcff\x00]")
# What is left around a text that was copied from a chat.
CODE_FENCE = "```"
LONGEST_QUOTE = 60
NAMED_IN_A_NOTE = 30


class Line(NamedTuple):
    number: int
    # Which of the file's rows it is, where the line holds more than this one.
    row: int = 0
    # In a folder or an archive, the file that it is in.
    file: str = ""
    # What `number` counts. A chat export is one long line.
    unit: str = "line"

    def __str__(self) -> str:
        row = f" (row {self.row})" if self.row else ""
        return f"{self.number}{row} of {self.file}" if self.file else f"{self.number}{row}"


class BadLine(Malformed):
    def __init__(self, line: Line | int, cause: str) -> None:
        super().__init__(f"{line.unit if isinstance(line, Line) else 'line'} {line}: {cause}")


def quoted(value: object) -> str:
    text = str(value)
    return repr(text if len(text) <= LONGEST_QUOTE else text[:LONGEST_QUOTE] + "…")


@lru_cache(1024)
def folded(name: str) -> str:
    """What `created_at`, `createdAt` and `Created At` have in common."""
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKC", name).lower()))


def lines_of(file: TextIO, name: str = "") -> Iterator[tuple[int, str]]:
    number = 0
    try:
        for number, line in enumerate(file, 1):
            if _UNDECODED.search(line):
                raise UnicodeError
            yield number, line
    except UnicodeError:
        raise BadLine(Line(max(number, 1), file=name), not_text(file.encoding)) from None


def not_text(encoding: str) -> str:
    return (
        f"This is not {encoding.removesuffix('-sig').upper()} text, or holds a NUL. Save the file"
        " as UTF-8, or name its encoding, such as --encoding cp1252 or --encoding utf-16."
    )


def storable(text: str) -> str:
    """The text without NUL, and with U+FFFD for half an emoji. Postgres can hold neither."""
    return re.sub("[\ud800-\udfff]", "\ufffd", text.replace("\0", ""))


def digest_of(identity: object) -> str:
    return hashlib.sha256(json.dumps(identity, sort_keys=True).encode()).hexdigest()[:32]


def in_pieces(text: str, most_bytes: int) -> Iterator[str]:
    """The whole text, cut between paragraphs where it can be, else between lines or words."""
    data, start = text.encode(), 0
    while len(data) - start > most_bytes:
        piece = data[start : start + most_bytes].decode(errors="ignore")
        gaps = (piece.rfind(gap, len(piece) // 2) for gap in ("\n\n", "\n", ". ", "。", " "))
        piece = piece[: next((at + 1 for at in gaps if at > 0), None)]
        start += len(piece.encode())
        yield piece
    yield data[start:].decode()


class Record(NamedTuple):
    line: Line
    # The list of `POST /import` that it belongs in.
    part: str
    values: Values


class Tally:
    """Counts how often each text has come up, in 8 bytes for one that doesn't repeat."""

    BUCKETS = 4096

    def __init__(self) -> None:
        self._seen: dict[int, bytearray] = defaultdict(bytearray)
        self._repeats: Counter[bytes] = Counter()

    def add(self, text: str) -> int:
        """How many times it was added before."""
        bucket, digest = self._find(text)
        if digest not in bucket:
            bucket += digest
            return 0
        self._repeats[digest] += 1
        return self._repeats[digest]

    def __contains__(self, text: str) -> bool:
        bucket, digest = self._find(text)
        return digest in bucket

    def _find(self, text: str) -> tuple[bytearray, bytes]:
        digest = hashlib.blake2b(text.encode(errors="surrogatepass"), digest_size=10).digest()
        return self._seen[int.from_bytes(digest[8:]) % self.BUCKETS], digest[:8]


@dataclass
class Source:
    file: TextIO
    name: str = ""
    # For dates such as 01/02/2026: dmy, mdy or ymd.
    date_order: str | None = None
    # What the user should know, though it doesn't stop the import. A dict keeps them in order.
    warnings: dict[str, None] = field(default_factory=dict)
    rows: Tally = field(default_factory=Tally)
    # For a format whose records must name a namespace, where the file names none.
    own_namespace: Callable[[], str] = lambda: "default"
    # Where it lies, if that isn't a pipe. For a folder, `file` is empty and gives the encoding.
    path: Path | None = None
    # What a later import knows Markdown notes by, in place of their path.
    origin: str | None = None
    # Of a repository, read only the commits that came after this one, and at most so many.
    after: str | None = None
    max_commits: int | None = None
    # Of transcripts, read only the sessions that started in or under one of these folders.
    projects: list[Path] = field(default_factory=list)
    # A reader that knows how many bytes it has before it reports here: those read, and all.
    report: Callable[[int, int], None] = lambda done, total: None
    # What was kept under another name, skipped or joined: the first cases under each heading.
    _notes: dict[str, dict[str, None]] = field(default_factory=lambda: defaultdict(dict))

    @property
    def folder(self) -> Path | None:
        return self.path if self.path and self.path.is_dir() else None

    def lines(self) -> Iterator[tuple[int, str]]:
        """Each line with its number, from the start of the file."""
        if self.folder:
            raise Malformed("This is a folder, and the format is one of single files.")
        self.file.seek(0)
        return lines_of(self.file)

    def warn(self, message: str) -> None:
        self.warnings[message] = None

    def note(self, heading: str, case: str) -> None:
        if len(cases := self._notes[heading]) <= NAMED_IN_A_NOTE:
            cases[case[: 4 * LONGEST_QUOTE]] = None

    def notes(self) -> list[str]:
        return [
            f"{heading}: {', '.join(list(cases)[:NAMED_IN_A_NOTE])}"
            + (", and more." if len(cases) > NAMED_IN_A_NOTE else ".")
            for heading, cases in self._notes.items()
        ]

    def row(self, line: Line, body: Values, identity: object) -> Record:
        """A body for `POST /memories`, known in a later import by its `identity`.

        Equal rows are numbered, so that none is lost and none is imported twice.
        """
        body = {name: value for name, value in body.items() if value is not None}
        digest = digest_of(identity)
        return Record(line, "rows", {"import_id": f"{digest}-{self.rows.add(digest)}", **body})
