"""The memories that one search may return: granted, filtered, and true at its time."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cache
from typing import Any

from django.db import connection
from django.db.models import Q

from memories import db
from memories.access import Caller, is_pattern
from memories.filters import Filters
from memories.index import postings
from memories.index.entries import TERMS_PER_PASSAGE
from memories.index.postings import Postings
from memories.models import Memory, MemoryQuerySet, Namespace, Profile
from memories.models.memory import LAPSED_SQL, live
from memories.search import profiles
from memories.vocabulary import State

# Up to this many passages, a search scores every one.
SMALL = 4_000
# Scanning this many passages takes as long as a search of an HNSW index that holds no others.
SCAN_AS_FAST = 6_000
# How many neighbours an HNSW search keeps in view. At 100,000, 40 finds 94% of the exact top ten.
HNSW_BREADTH = 72


@dataclass(frozen=True, slots=True)
class Scope:
    names: list[str]
    ids: list[int]
    # The one of them that the caller's connection is bound to, if any.
    bound_to: str | None
    # For BM25, over the whole of these namespaces.
    entries: int
    terms: int
    # About how many passages they have.
    size: int
    model: int
    # Whether the model lacks vectors for some memories, and whether to search its HNSW index.
    filling: bool
    has_hnsw: bool
    lapsed: list[int]
    # With filters or `as_of`, the memories that pass. Otherwise all current ones do.
    filtered: MemoryQuerySet | None
    has_questions: bool
    profile: Profile
    is_small: bool
    # Read along with the rest: the postings of the query's terms and, if the scope is small and
    # unfiltered, its packed entries.
    postings: Postings
    packed: bytes | None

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
            return f"{row}.current AND {row}.seq NOT IN (SELECT unnest(%(lapsed)s::bigint[]))"
        statement = connection.ops.compose_sql(  # type: ignore[attr-defined]
            *self.filtered.values("seq").query.sql_with_params()
        ).replace("%", "%%")
        # OFFSET keeps this a check on each row, so that an index can deliver them in order.
        return f"EXISTS (SELECT FROM ({statement}) AS passes WHERE seq = {row}.seq OFFSET 0)"

    def params(self) -> dict[str, Any]:
        return {"ids": db.array(self.ids), "lapsed": db.array(self.lapsed), "model": self.model}


class Opening:
    """A scope that Postgres is reading, so that the query can be embedded meanwhile.

    Make it first within a `db.pipeline`: the search statements after it rely on its planner
    settings. Without `terms`, nothing is read for ranking.
    """

    def __init__(
        self,
        filters: Filters,
        *,
        model: int,
        terms: Sequence[str] | None = None,
        as_of: datetime | None = None,
        by: Caller,
        now: datetime,
    ) -> None:
        self.names, self.model = names_of(filters, by), model
        self.terms = terms or ()
        self.bound_to = by.scope if by.scope in self.names else None
        self.filtered = filtered_by(filters, self.names, as_of, now)
        named = [name for name in filters.namespace if not is_pattern(name)]
        params = {
            **profiles.choice(by.actor, named[0] if named else by.profile_namespace, by.profile),
            **postings.params(terms or ()),
            "names": self.names,
            "model": model,
            "now": now,
            "small": SMALL,
            "scan_as_fast": SCAN_AS_FAST,
            "terms_per_passage": TERMS_PER_PASSAGE,
            "with_entries": terms is not None and self.filtered is None,
        }
        db.execute(db.sql("search_settings"), {"breadth": str(HNSW_BREADTH)})
        self._pending = db.send(_statement(), params, named=True)

    def scope(self) -> Scope:
        row = self._pending.one()
        return Scope(
            names=self.names,
            ids=row.ids,
            bound_to=self.bound_to,
            entries=row.entries,
            terms=row.terms,
            size=int(row.size),
            model=self.model,
            filling=row.filling,
            has_hnsw=row.has_hnsw,
            lapsed=row.lapsed,
            filtered=self.filtered,
            has_questions=row.has_questions,
            profile=profiles.chosen([getattr(row, name) for name in profiles.COLUMNS]),
            is_small=row.is_small,
            postings=Postings.of(row, self.terms),
            packed=row.packed,
        )


def names_of(filters: Filters, by: Caller) -> list[str]:
    if (names := by.readable(filters.namespace)) is not None:
        return names
    matching = Namespace.objects.filter(by.reading(filters.namespace, "name"))
    return list(matching.values_list("name", flat=True))


def filtered_by(
    filters: Filters, names: list[str], as_of: datetime | None, now: datetime
) -> MemoryQuerySet | None:
    conditions = filters.conditions()
    if as_of:
        true_then = live(now) | Q(state=State.SUPERSEDED, superseded_at__gt=as_of)
        conditions += [true_then, Q(created_at__lte=as_of)]
    elif conditions:
        conditions.append(live(now))
    return Memory.objects.filter(*conditions, namespace__in=names) if conditions else None


@cache
def _statement() -> str:
    lists = db.sql("postings").format(ids="scope.ids", whole="scope.is_small")
    statement = db.sql("open_scope").format(
        postings=lists, profile=db.sql("resolve_profile"), lapsed=LAPSED_SQL
    )
    # Without comments and spare spaces, as psycopg parses one of over 4,096 bytes anew each time.
    return re.sub(" ?([(),]) ?", r"\1", " ".join(re.sub("--.*", "", statement).split()))
