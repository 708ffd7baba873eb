"""The memories that one search may return: granted, filtered, and true at its time."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from django.db import connection, transaction
from django.db.models import Q

from memories import db
from memories.access import Caller
from memories.filters import Filters
from memories.models import Memory, MemoryQuerySet, Namespace
from memories.models.memory import FETCHES_TO_PROMOTE, live
from memories.vocabulary import State

# Up to this many passages, a search scores every one.
SMALL = 4_000
# About how many terms one passage holds, by which we reckon the passages of long memories.
TERMS_PER_PASSAGE = 50
# How many neighbours an HNSW search keeps in view.
HNSW_BREADTH = 120


@dataclass(frozen=True, slots=True)
class Scope:
    names: list[str]
    ids: list[int]
    # For BM25, over the whole of these namespaces.
    entries: int
    terms: int
    model: int
    # Whether the model lacks vectors for some memories, and whether it has any in HNSW here.
    filling: bool
    has_hnsw: bool
    lapsed: list[int]
    # With filters or `as_of`, the memories that pass. Otherwise all current ones do.
    filtered: MemoryQuerySet | None

    @property
    def is_small(self) -> bool:
        return max(self.entries, self.terms // TERMS_PER_PASSAGE) <= SMALL

    @property
    def mean_length(self) -> float:
        return max(self.terms / max(self.entries, 1), 1.0)

    def few_that_pass(self) -> list[int] | None:
        """Every memory that passes the filters, unless there are too many to score them all."""
        if self.filtered is None:
            return None
        seqs = list(self.filtered.values_list("seq", flat=True)[: SMALL + 1])
        return seqs if len(seqs) <= SMALL else None

    def passing(self, seqs: Sequence[int]) -> set[int]:
        """Those that pass, of memories that lie in these namespaces."""
        if self.filtered is not None:
            return set(self.filtered.filter(seq__in=seqs).values_list("seq", flat=True))
        current = db.rows(
            "SELECT array_agg(seq) FROM remem_entry"
            " WHERE seq = ANY (%(seqs)s::bigint[]) AND current",
            {"seqs": db.array(seqs)},
        )
        return set(current[0][0] or ()).difference(self.lapsed)

    def condition(self, row: str) -> str:
        """SQL for whether an entry or passage called `row` passes. It needs `params`."""
        if self.filtered is None:
            return f"{row}.current AND {row}.seq <> ALL (%(lapsed)s::bigint[])"
        statement = connection.ops.compose_sql(  # type: ignore[attr-defined]
            *self.filtered.values("seq").query.sql_with_params()
        ).replace("%", "%%")
        # OFFSET keeps this a check on each row, so that an index can deliver them in order.
        return f"EXISTS (SELECT FROM ({statement}) AS passes WHERE seq = {row}.seq OFFSET 0)"

    def params(self) -> dict[str, Any]:
        return {"ids": db.array(self.ids), "lapsed": db.array(self.lapsed), "model": self.model}


@contextmanager
def opened(
    filters: Filters, *, model: int, as_of: datetime | None = None, by: Caller, now: datetime
) -> Iterator[Scope]:
    """The scope, within a transaction whose planner settings suit the search statements."""
    names = by.readable(filters.namespace)
    if names is None:
        names = list(Namespace.objects.filter(by.granted("name")).values_list("name", flat=True))
    conditions = filters.conditions()
    filtered = None
    if conditions or as_of:
        state = live(now)
        if as_of:
            state |= Q(state=State.SUPERSEDED, superseded_at__gt=as_of)
            conditions.append(Q(created_at__lte=as_of))
        filtered = Memory.objects.filter(state, *conditions, namespace__in=names)
    params = {
        "names": names,
        "model": model,
        "now": now,
        "fetches": FETCHES_TO_PROMOTE,
        "breadth": str(HNSW_BREADTH),
    }
    with transaction.atomic(savepoint=False):
        [(ids, entries, terms, filling, has_hnsw, lapsed, _)] = db.rows(
            db.sql("open_scope"), params
        )
        yield Scope(names, ids, entries, terms, model, filling, has_hnsw, lapsed, filtered)
