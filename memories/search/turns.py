"""The columns of a memory that a prompt needs, and the turns around a memory in its thread."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import date, datetime
from typing import NamedTuple
from uuid import UUID

from memories import db
from memories.models.memory import LAPSED_SQL

LIVE = f"state = 'live' AND NOT {LAPSED_SQL}"
# `models.memory.true_at`, for raw SQL.
TRUE_THEN = (
    f"created_at <= %(as_of)s AND ({LIVE} OR state = 'superseded' AND superseded_at > %(as_of)s)"
)


class MemoryRow(NamedTuple):
    seq: int
    id: UUID
    namespace: str
    content: str
    message: str | None
    author: str | None
    thread_id: str | None
    key: str | None
    tags: list[str]
    pinned: bool
    created_at: datetime
    reworded_at: datetime | None
    updated_at: datetime
    found_on: date | None


COLUMNS = ", ".join(MemoryRow._fields)
Turns = dict[int, list[MemoryRow]]


def around(
    seqs: Sequence[int], *, before: int, after: int, as_of: datetime | None, now: datetime
) -> tuple[Turns, Turns]:
    """For each of these memories, the turns before it and those after it, in their order.

    Call it within `db.using_indexes`.
    """
    statement = db.sql("turns_around").format(columns=COLUMNS, true=TRUE_THEN if as_of else LIVE)
    params = {"seqs": db.array(seqs), "before": before, "after": after, "as_of": as_of, "now": now}
    rows = db.rows(statement, params)
    earlier: Turns = defaultdict(list)
    later: Turns = defaultdict(list)
    for middle, *columns in sorted(rows, key=lambda row: row[1]):
        turn = MemoryRow(*columns)
        (later if turn.seq > middle else earlier)[middle].append(turn)
    return earlier, later
