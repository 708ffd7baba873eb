"""Candidates from Postgres, for a search space that is too large for the cache."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from operator import itemgetter
from typing import Any

import numpy as np
from django.db import connection
from pgvector import HalfVector

from memories import db
from memories.index import postings
from memories.index.entries import TERMS_PER_PASSAGE, term_keys
from memories.ranking.inputs import Integers, Vectors
from memories.search import columns, search_space
from memories.search.candidates import Selection
from memories.search.search_space import SearchSpace
from memories.text.dates import Period

# Scanning this many passages takes as long as a search of an HNSW index that holds no others.
SCAN_AS_FAST = 6_000
# An HNSW search keeps one neighbour in view for so many passages, within these bounds. At a
# million, 72 find 56% of the exact top ten, and 1,000, which is pgvector's limit, find 92%.
PASSAGES_A_NEIGHBOUR, LEAST_BREADTH, MOST_BREADTH = 1_000, 72, 1_000
# Of the memories from a query's dates, keywords choose among this many, and vectors among this
# many of the best by keywords.
MOST_DATED, MOST_COMPARED = 40_000, 2_000


@contextmanager
def opened(
    space: SearchSpace, terms: Sequence[str], *, words_alone: bool = False, thorough: bool = True
) -> Iterator["PostgresIndex"]:
    """With `words_alone` no vector will make up for a term that is left unread, so none is."""
    breadth = min(space.size // PASSAGES_A_NEIGHBOUR, MOST_BREADTH) if thorough else 0
    with db.using_indexes(hnsw_breadth=max(breadth, LEAST_BREADTH)):
        yield PostgresIndex(space, terms, words_alone)


class PostgresIndex:
    """A `candidates.Index`."""

    def __init__(self, space: SearchSpace, terms: Sequence[str], words_alone: bool) -> None:
        self.space, self.terms, self.words_alone = space, terms, words_alone
        self.postings = postings.read(terms, space.ids, whole=words_alone)
        self.holders: Integers = self.postings.holders

    def all_if_few(self) -> list[Selection] | None:
        if self.space.filtered is None:
            return None
        seqs = list(self.space.filtered.values_list("seq", flat=True)[: search_space.SMALL + 1])
        return self.select(seqs) if len(seqs) <= search_space.SMALL else None

    def by_words(self, count: int) -> list[int]:
        space = self.space
        ranked = self.postings.best_first(space.entries, space.mean_length, all=self.words_alone)
        if space.filtered is None and not self.words_alone:
            # Nearly all pass, and vectors make up for the few that turn out not to.
            return list(ranked[:count].tolist())
        return self._first_that_pass(ranked, count)

    def by_meaning(self, vector: Vectors, count: int) -> dict[int, float]:
        space, params = self.space, {"vector": HalfVector(vector), "count": count}

        def nearest(name: str, rows: str = "") -> list[Any]:
            return self._rows(
                name, "passage", params, model=space.model, size=len(vector), rows=rows
            )

        found = nearest("nearest_in_hnsw") if self._uses_hnsw() else []
        # The index gives up after a while if a filter rejects most of what it finds, and the
        # passages of a few long memories can take up every place.
        if len(found) == count and len({seq for seq, _ in found}) >= count // 2:
            found += nearest("nearest_by_scan", "AND NOT in_hnsw")
        else:
            found = nearest("nearest_by_scan")
        cosines: dict[int, float] = {}
        for seq, distance in sorted(found, key=itemgetter(1)):
            if len(cosines) < count:
                cosines.setdefault(seq, -distance)
        return cosines

    def dated(
        self, periods: Sequence[Period], vector: Vectors | None, count: int
    ) -> list[list[int]]:
        space, (starts, ends) = self.space, map(list, zip(*periods, strict=True))
        params = {"names": space.names, "starts": starts, "ends": ends, "most": MOST_DATED}
        [(packed,)] = db.rows(db.sql("dated"), params)
        seqs = np.unique(np.frombuffer(packed, ">i8").astype(np.int64))
        ranked = self.postings.in_order(seqs, space.entries, space.mean_length)
        by_words = self._first_that_pass(ranked, count)
        if vector is None or len(by_words) < count:
            return [by_words]
        among = {"seqs": db.array(ranked[:MOST_COMPARED].tolist()), "vector": HalfVector(vector)}
        found = self._rows("nearest_among", "passage", {**among, "count": count})
        return [by_words, list(dict.fromkeys(seq for (seq,) in found))]

    def neighbours_and_sample(
        self, leaders: Collection[int], count: int
    ) -> tuple[list[int], list[int]]:
        params = {"leaders": db.array(leaders), "sample": count}
        [(neighbours, sample)] = self._rows("neighbours_and_sample", "entry", params)
        return neighbours, sample

    def select(self, seqs: Collection[int]) -> list[Selection]:
        found = columns.of_memories(seqs, self.space.model)
        passes = self.space.passes(found, self.space.passing(list(seqs)))
        passes &= np.isin(found.records["namespace"], self.space.ids)
        return [Selection(found, np.flatnonzero(passes), found.matches(term_keys(self.terms)))]

    def _uses_hnsw(self) -> bool:
        params = {
            "ids": db.array(self.space.ids),
            "model": self.space.model,
            "most_indexed": self.space.size**2 / SCAN_AS_FAST,
            "terms_per_passage": TERMS_PER_PASSAGE,
        }
        return bool(db.rows(db.sql("uses_hnsw"), params)[0][0])

    def _first_that_pass(self, ranked: Integers, count: int) -> list[int]:
        best: list[int] = []
        start, step = 0, count + count // 5
        while len(best) < count and start < len(ranked):
            part = ranked[start : start + step].tolist()
            [(found,)] = self._rows("passing", "entry", {"seqs": db.array(part)})
            passing = set(found or ())
            best += [seq for seq in part if seq in passing]
            start, step = start + step, min(4 * step, 10_000)
        return best[:count]

    def _rows(self, name: str, row: str, params: dict[str, Any], **parts: object) -> list[Any]:
        """Run a statement in which `{passes}` tests the entry or passage called `row`."""
        space = self.space
        if space.filtered is None:
            passes = f"{row}.current AND {row}.seq NOT IN (SELECT unnest(%(lapsed)s::bigint[]))"
        else:
            filtered = connection.ops.compose_sql(  # type: ignore[attr-defined]
                *space.filtered.values("seq").query.sql_with_params()
            ).replace("%", "%%")
            # OFFSET keeps this a check on each row, so that an index can deliver them in order.
            passes = f"EXISTS (SELECT FROM ({filtered}) AS passes WHERE seq = {row}.seq OFFSET 0)"
        own = {"ids": db.array(space.ids), "lapsed": db.array(space.lapsed), "model": space.model}
        statement = db.sql(name).format(passes=passes, **parts)
        return db.rows(statement, own | params, keep_plan=space.filtered is None)
