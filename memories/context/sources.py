"""The ways to pick memories for a block without a search."""

from collections.abc import Callable
from datetime import datetime
from typing import Any
from uuid import UUID

import numpy as np
from django.db import connection

from memories import db
from memories.access import Caller
from memories.filters import Filters
from memories.index.entries import ENTRY
from memories.models.memory import LAPSED_SQL
from memories.search import scope
from memories.search.notes import COLUMNS, LIVE, Note
from memories.text import traits

# Each has an index by namespace and date.
PINNED = "pinned"
KEYED = "NOT pinned AND key IS NOT NULL"
# A day's leeway is for a client's clock. What is dated further ahead isn't recent.
ANY = "created_at <= %(now)s::timestamptz + interval '1 day'"
LOOSE = f"(thread_id IS NULL OR thread_id = '') AND entity IS NULL AND {ANY}"
# How many of a namespace's latest instructions and preferences are weighed.
STANDING_IN_VIEW = 1_000

Waiting = Callable[[], list[Note]]


def _notes(pending: db.Pending) -> Waiting:
    return lambda: [Note(*row) for row in pending.rows()]


class Source:
    """The memories that a read may return: granted, filtered, and true at its time."""

    def __init__(self, filters: Filters, as_of: datetime | None, by: Caller, now: datetime) -> None:
        names = scope.names_of(filters, by)
        self.params = {"names": names, "scope": by.scope, "now": now}
        self.as_of = as_of
        filtered = scope.filtered_by(filters, names, as_of, now)
        self.is_plain = filtered is None
        self.memories = f"(SELECT * FROM remem_memory WHERE {LIVE} AND NOT silent)"
        if filtered is not None:
            rows = filtered.filter(silent=False).values(*Note._fields, "entity")
            statement = connection.ops.compose_sql(*rows.query.sql_with_params())  # type: ignore[attr-defined]
            self.memories = f"({statement.replace('%', '%%')})"

    def _send(self, statement: str, **params: Any) -> db.Pending:
        return db.send(statement, self.params | params, keep_plan=self.is_plain)

    def latest(self, which: str, count: int) -> Waiting:
        """Newest first, and those of the caller's scope before all others."""
        statement = db.sql("latest_notes").format(
            columns=COLUMNS, memories=self.memories, which=which
        )
        return _notes(self._send(statement, count=count))

    def standing(self, count: int) -> Waiting:
        """Instructions and preferences: lasting orders first, then those that were stored alone."""
        passes = f"EXISTS (SELECT FROM {self.memories} AS m WHERE m.seq = entry.seq)"
        statement = db.sql("standing_entries").format(
            passes="current" if self.is_plain else passes if self.as_of else f"current AND {passes}"
        )
        [(packed, scope_id)] = self._send(statement, count=STANDING_IN_VIEW).rows()
        entries = np.frombuffer(packed, ENTRY)
        is_rule, is_alone = entries["traits"] & traits.RULE != 0, entries["thread"] == 0
        keys = entries["seq"], entries["created_at"], is_alone, is_rule
        seqs = entries["seq"][np.lexsort((*keys, entries["namespace"] == scope_id))[::-1][:count]]
        statement = (
            f"SELECT {COLUMNS} FROM {self.memories} AS memory WHERE seq = ANY (%(seqs)s::bigint[])"
            " ORDER BY array_position(%(seqs)s::bigint[], seq)"
        )
        return _notes(self._send(statement, seqs=db.array(seqs)))

    def last_turns(self, thread_id: str | None, count: int) -> Callable[[], set[UUID]]:
        """The ids of a thread's final messages, whatever the filters."""
        if not (thread_id and count):
            return set
        params = self.params | {"thread": thread_id, "count": count}
        pending = db.send(db.sql("last_turns").format(lapsed=LAPSED_SQL), params)
        return lambda: {id for (id,) in pending.rows()}
