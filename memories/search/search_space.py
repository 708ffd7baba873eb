"""The memories that one search may return: granted, filtered, and true at its time."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

import numpy as np
from django.conf import settings
from django.contrib.postgres.aggregates import ArrayAgg

from memories import db, ranking
from memories.access import Caller, is_pattern
from memories.filters import Filters
from memories.index.entries import TERMS_PER_PASSAGE
from memories.models import Memory, MemoryQuerySet, Namespace
from memories.models.memory import LAPSED_SQL, live, true_at
from memories.ranking.inputs import Integers, Mask
from memories.search.columns import Columns
from memories.search.profiles import GLOBAL
from memories.vocabulary import RELEVANCE_PRIOR, SALIENCE_PRIOR, Beta

# A search of up to this many passages scores every one. A larger one chooses candidates first.
SMALL = 4_000


class NamespaceState(NamedTuple):
    id: int
    stamp: int
    entries: int
    terms: int

    @property
    def size(self) -> int:
        """About how many passages it has."""
        return max(self.entries, self.terms // TERMS_PER_PASSAGE)


@dataclass(frozen=True, slots=True)
class SearchSpace:
    names: list[str]
    # Those of the named namespaces that hold something.
    namespaces: list[NamespaceState]
    # The id of the one that the caller's connection is bound to, or 0 if that is empty. None if
    # the caller isn't bound to one of them.
    bound_to: int | None
    # With filters or `as_of`, the memories that pass. Otherwise all pass that are current and
    # whose `seq` isn't in `lapsed`.
    filtered: MemoryQuerySet | None
    lapsed: list[int]
    model: int
    # Whether the model lacks vectors for some memories.
    filling: bool
    # Whether any of its memories has had feedback, and whether any came with a query.
    has_feedback: bool
    has_questions: bool
    profile: str
    importance_weight: float

    @property
    def ids(self) -> list[int]:
        return [namespace.id for namespace in self.namespaces]

    @property
    def size(self) -> int:
        return sum(namespace.size for namespace in self.namespaces)

    @property
    def entries(self) -> int:
        return sum(namespace.entries for namespace in self.namespaces)

    @property
    def mean_length(self) -> float:
        return max(sum(namespace.terms for namespace in self.namespaces) / self.entries, 1.0)

    def passing(self, among: Sequence[int] | None = None) -> Integers | None:
        """The `seq` of each memory that passes the filters, or None if there are no filters."""
        if self.filtered is None:
            return None
        memories = self.filtered if among is None else self.filtered.filter(seq__in=among)
        return np.array(memories.aggregate(seqs=ArrayAgg("seq"))["seqs"] or (), np.int64)

    def passes(self, columns: Columns, passing: Integers | None) -> Mask:
        """For each row, whether the search may return it, given the answer of `passing`."""
        if passing is None:
            passes = columns.records["current"] & columns.kept
            if self.lapsed:
                passes[columns.rows_of(self.lapsed)] = False
            return passes
        passes = np.zeros(len(columns), np.bool_)
        passes[columns.rows_of(passing)] = True
        return passes & columns.kept


def read(
    filters: Filters, *, model: int, as_of: datetime | None = None, by: Caller, now: datetime
) -> SearchSpace:
    names = names_of(filters, by)
    named = [name for name in filters.namespace if not is_pattern(name)]
    params = {
        "names": names,
        "bound_to": by.scope,
        # Only feedback on this one namespace moves the weight of importance, so that no tenant
        # moves another's scores, even through a namespace that they share.
        "first": named[0] if named and by.user_id is None else by.home,
        "configured": by.profile or settings.REMEM_RECALL_PROFILE,
        "actor": by.actor,
        "binding": named[0] if named else by.profile_namespace,
        "global": GLOBAL,
        "model": model,
        "now": now,
    }
    [row] = db.rows(db.sql("search_space", lapsed=LAPSED_SQL), params)
    namespaces, bound_to, has_questions, has_feedback, profile, learned, filling, lapsed = row
    learned = learned or (*RELEVANCE_PRIOR, *SALIENCE_PRIOR)
    return SearchSpace(
        names=names,
        namespaces=sorted(map(NamespaceState._make, namespaces or ())),
        bound_to=(bound_to or 0) if by.scope in names else None,
        filtered=filtered_by(filters, names, as_of, now),
        lapsed=lapsed,
        model=model,
        filling=filling,
        has_feedback=bool(has_feedback),
        has_questions=bool(has_questions),
        profile=profile,
        importance_weight=ranking.importance_weight(
            relevance=Beta(*learned[:2]).mean, salience=Beta(*learned[2:]).mean
        ),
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
        conditions.append(true_at(as_of, now))
    elif conditions:
        conditions.append(live(now))
    return Memory.objects.filter(*conditions, namespace__in=names) if conditions else None
