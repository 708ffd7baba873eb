"""What every reader works with: the file, and the records and errors that come out of it."""

import hashlib
import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TextIO

from memories.errors import Malformed

Values = dict[str, Any]

# The file is opened with errors="surrogateescape", so that a bad byte can be given a line.
_UNDECODED = re.compile("[\udc80-\udcff\x00]")
LONGEST_QUOTE = 60


class BadLine(Malformed):
    def __init__(self, line: int, cause: str) -> None:
        super().__init__(f"line {line}: {cause}")


def quoted(value: object) -> str:
    text = str(value)
    return repr(text if len(text) <= LONGEST_QUOTE else text[:LONGEST_QUOTE] + "…")


class Record(NamedTuple):
    line: int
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

    def lines(self) -> Iterator[tuple[int, str]]:
        """Each line with its number, from the start of the file."""
        self.file.seek(0)
        number = 0
        try:
            for number, line in enumerate(self.file, 1):
                if _UNDECODED.search(line):
                    raise UnicodeError
                yield number, line
        except UnicodeError:
            encoding = self.file.encoding.removesuffix("-sig").upper()
            raise BadLine(
                max(number, 1),
                f"This is not {encoding} text, or holds a NUL. Save the file as UTF-8, or name its"
                " encoding, such as --encoding cp1252 or --encoding utf-16.",
            ) from None

    def warn(self, message: str) -> None:
        self.warnings[message] = None

    def row(self, line: int, body: Values, identity: object = None) -> Record:
        """A body for `POST /memories`, known by its `identity` or else by all that it says.

        Equal rows are numbered, so that none is lost and none is imported twice.
        """
        body = {name: value for name, value in body.items() if value is not None}
        text = json.dumps(identity or body, sort_keys=True)
        digest = hashlib.sha256(text.encode()).hexdigest()[:32]
        return Record(line, "rows", {"import_id": f"{digest}-{self.rows.add(digest)}", **body})
