"""The first member of a backup, which says how to read the others."""

import json
from dataclasses import asdict, dataclass

from remem import __version__
from remem.backup.archive import DAMAGED, FOREIGN
from remem.errors import Failure

FORMAT = "remem-backup"
VERSION = 1


@dataclass(frozen=True)
class Table:
    columns: list[str]
    # The format of COPY: "text" or "binary".
    format: str
    # The last value of each column's sequence, or None if it is unused.
    sequences: dict[str, int | None]


@dataclass(frozen=True)
class Manifest:
    remem_version: str
    created_at: str
    memories: int
    # Those that had been applied, each as "app.name".
    migrations: list[str]
    tables: dict[str, Table]

    def dumps(self) -> bytes:
        return json.dumps({"format": FORMAT, "version": VERSION, **asdict(self)}, indent=1).encode()

    @classmethod
    def loads(cls, data: bytes) -> "Manifest":
        try:
            fields = json.loads(data)
        except ValueError:
            raise Failure(FOREIGN) from None
        if not isinstance(fields, dict) or fields.pop("format", None) != FORMAT:
            raise Failure(FOREIGN)
        try:
            if fields.pop("version") > VERSION:
                raise too_new(fields.get("remem_version", ""))
            tables = {name: Table(**table) for name, table in fields.pop("tables").items()}
            return cls(**fields, tables=tables)
        except (AttributeError, KeyError, TypeError):
            raise Failure(DAMAGED) from None


def too_new(remem_version: str) -> Failure:
    return Failure(
        f"The backup comes from a newer installation (Remem {remem_version}) than this one"
        f" ({__version__}). Upgrade, then restore it."
    )
