"""The pool that ranking chooses from: all of a small search space, or the likely part of a large.

The candidates come from an `Index`: the cache where it has the namespaces, and otherwise Postgres.
Both end in `Columns`, so the pool and its ranking are the same either way.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from memories.ranking import Pool, Query
from memories.ranking.inputs import Integers, Vectors
from memories.search.columns import Columns, Matches
from memories.search.search_space import SearchSpace
from memories.text.dates import Period

# Vectors and keywords each propose one memory for so many passages, within these bounds.
PASSAGES_A_CANDIDATE, FEWEST, MOST = 4_000, 64, 256
# The share of each proposal that brings along the two turns on either side of it.
WITH_NEIGHBOURS = 0.25
# How many memories are drawn at random, to show what is usual.
SAMPLE = 64
# Things are often told a few days after the date that a query names.
TOLD_AFTER_SECS = 3 * 86_400
POOL_FIELDS = (
    *("seq", "namespace", "thread", "turn", "author", "traits", "fingerprint", "length"),
    *("created_at", "reworded_after"),
)


class Selection(NamedTuple):
    """Some rows of one `Columns`, and where any of its rows hold the query's terms."""

    columns: Columns
    rows: Integers
    matches: Matches


class Index(Protocol):
    """Finds memories that pass a search's filters. It names them by `seq`, best first."""

    # For each term of the query, how many memories of the namespaces hold it.
    holders: Integers

    def all_if_few(self) -> list[Selection] | None: ...
    def by_words(self, count: int) -> list[int]: ...
    def by_meaning(self, vector: Vectors, count: int) -> dict[int, float]:
        """With their cosines."""

    def dated(
        self, periods: Sequence[Period], vector: Vectors | None, count: int
    ) -> list[list[int]]:
        """The best from these periods by words, and the best by meaning."""

    def neighbours_and_sample(
        self, leaders: Collection[int], count: int
    ) -> tuple[list[int], list[int]]: ...
    def select(self, seqs: Collection[int]) -> list[Selection]:
        """Those of these memories that lie in the namespaces and pass."""


@dataclass(frozen=True, slots=True)
class Candidates:
    pool: Pool
    parts: list[Columns]
    # For each row of the pool: which part it is from, and its best passage there, or -1.
    part: Integers
    passage: Integers

    def vectors(self, rows: Integers) -> Vectors:
        """The best passage of each of these rows, with zeros where there is none."""
        size = max(columns.vectors.shape[1] for columns in self.parts)
        vectors = np.zeros((len(rows), size), np.float32)
        parts, passages = self.part.take(rows), self.passage.take(rows)
        for number, columns in enumerate(self.parts):
            if len(own := np.flatnonzero((parts == number) & (passages >= 0))):
                vectors[own] = columns.vectors.take(passages[own], axis=0)
        return vectors


def gather(
    index: Index,
    space: SearchSpace,
    query: Query,
    vector: Vectors | None,
    *,
    limit: int,
    also: Collection[int],
) -> Candidates | None:
    """None if nothing passes. The pool has the memories in `also`, as far as they pass."""
    sample = None
    if (selections := index.all_if_few()) is None:
        count = max(min(space.size // PASSAGES_A_CANDIDATE, MOST), FEWEST, limit)
        proposals = [index.by_words(count)]
        if vector is not None:
            proposals.append(list(index.by_meaning(vector, count)))
        if periods := [Period(start, end + TOLD_AFTER_SECS) for start, end in query.periods]:
            proposals += index.dated(periods, vector, FEWEST)
        leaders = {seq for each in proposals for seq in each[: int(WITH_NEIGHBOURS * count)]}
        neighbours, sample = index.neighbours_and_sample(leaders, SAMPLE)
        selections = index.select({*also, *neighbours, *sample}.union(*proposals))
    if not (selections := [each for each in selections if len(each.rows)]):
        return None

    records = {
        name: np.concatenate([each.columns.records[name].take(each.rows) for each in selections])
        for name in POOL_FIELDS
    }
    cosines = [each.columns.cosines(vector, each.rows) for each in selections]
    best, first, passage = map(np.concatenate, zip(*cosines, strict=True))
    pool = Pool(
        **records,
        cosine=best,
        first_cosine=first,
        frequencies=np.hstack([_frequencies(each, len(query.terms)) for each in selections]),
        holders=np.minimum(index.holders, space.entries),
        total=space.entries,
        mean_length=space.mean_length,
        sample=None if sample is None else np.isin(records["seq"], sample),
    )
    part = np.arange(len(selections)).repeat([len(each.rows) for each in selections])
    return Candidates(pool, [each.columns for each in selections], part, passage)


def _frequencies(selection: Selection, terms: int) -> Vectors:
    """Query terms by selected rows."""
    columns, rows, matches = selection
    # The matches of all other rows land in one spare column.
    places = np.full(len(columns), len(rows))
    places[rows] = np.arange(len(rows))
    frequencies = np.zeros((terms, len(rows) + 1), np.float32)
    frequencies[matches.terms, places.take(matches.rows)] = matches.frequencies
    return frequencies[:, :-1]
