"""The few columns of a memory that a prompt shows, and the turns around a memory."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from datetime import datetime
from typing import NamedTuple
from uuid import UUID

from memories import db
from memories.models import Memory
from memories.models.memory import LAPSED_SQL

LIVE = f"state = 'live' AND NOT {LAPSED_SQL}"
TRUE_THEN = (
    f"created_at <= %(as_of)s AND ({LIVE} OR state = 'superseded' AND superseded_at > %(as_of)s)"
)


class MemoryRow(NamedTuple):
    seq: int
    id: UUID
    namespace: str
    content: str
    author: str | None
    thread_id: str | None
    key: str | None
    pinned: bool
    created_at: datetime

    @classmethod
    def of(cls, memory: Memory) -> "MemoryRow":
        return cls(*(getattr(memory, name) for name in cls._fields))


COLUMNS = ", ".join(MemoryRow._fields)
Turns = dict[int, list[MemoryRow]]


def around(
    seqs: Sequence[int], *, before: int, after: int, as_of: datetime | None, now: datetime
) -> Callable[[], tuple[Turns, Turns]]:
    """For each of these memories, the turns before it and those after it, in their order."""
    statement = db.sql("turns_around").format(columns=COLUMNS, true=TRUE_THEN if as_of else LIVE)
    params = {"seqs": db.array(seqs), "before": before, "after": after, "as_of": as_of, "now": now}
    rows = db.send(statement, params).rows if seqs else list

    def grouped() -> tuple[Turns, Turns]:
        sides: tuple[Turns, Turns] = defaultdict(list), defaultdict(list)
        for middle, *row in sorted(rows(), key=lambda row: row[1]):
            sides[row[0] > middle][middle].append(MemoryRow(*row))
        return sides

    return grouped
