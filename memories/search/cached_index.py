"""Candidates from columns that are in memory. It is pure, but for asking what passes a filter."""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
from django.utils.functional import cached_property

from memories.index.entries import term_keys
from memories.ranking import bm25
from memories.ranking.inputs import Floats, Integers, Mask, Vectors
from memories.search import search_space
from memories.search.candidates import Selection
from memories.search.columns import Columns
from memories.search.search_space import SearchSpace
from memories.text.dates import Period

# Among many vectors, their signs choose those whose cosines are worked out: this share of them,
# and at least this many for each one that is wanted.
COMPARED_SHARE, COMPARED_FOR_EACH = 0.01, 8


class CachedIndex:
    """A `candidates.Index`. Each of its lists has one array for each part."""

    def __init__(self, parts: list[Columns], space: SearchSpace, terms: Sequence[str]) -> None:
        self.parts, self.space = parts, space
        keys, passing = term_keys(terms), space.passing()
        self.matches = [part.matches(keys) for part in parts]
        self.holders: Integers = sum(
            (np.bincount(each.terms, minlength=len(keys)) for each in self.matches),
            np.zeros(len(keys), np.int64),
        )
        self.passes = [space.passes(part, passing) for part in parts]
        self.passing = int(sum(map(np.count_nonzero, self.passes)))

    def all_if_few(self) -> list[Selection] | None:
        if self.passing > search_space.SMALL:
            return None
        return list(map(Selection, self.parts, map(np.flatnonzero, self.passes), self.matches))

    def by_words(self, count: int) -> list[int]:
        pairs = zip(self.passes, self._keyword_scores, strict=True)
        rows = [np.flatnonzero(passes & (scores > 0)) for passes, scores in pairs]
        return self._best_by_words(rows, count)

    def by_meaning(self, vector: Vectors, count: int) -> dict[int, float]:
        return self._closest(vector, self.passes, count)

    def dated(
        self, periods: Sequence[Period], vector: Vectors | None, count: int
    ) -> list[list[int]]:
        within = [
            passes & _within(part.records["created_at"], periods)
            for part, passes in zip(self.parts, self.passes, strict=True)
        ]
        by_words = self._best_by_words([np.flatnonzero(each) for each in within], count)
        if vector is None or len(by_words) < count:
            return [by_words]
        return [by_words, list(self._closest(vector, within, count))]

    def neighbours_and_sample(
        self, leaders: Collection[int], count: int
    ) -> tuple[list[int], list[int]]:
        seqs = np.fromiter(leaders, np.int64)
        places = np.concatenate([part.places.take(part.rows_of(seqs)) for part in self.parts])
        wanted = (places[:, None] + [-2, -1, 1, 2]).ravel()
        neighbours = np.concatenate([part.seqs.take(part.rows_at(wanted)) for part in self.parts])
        # The lowest lots, of which about twice as many lie below this one.
        highest = min(2**32 * 2 * count // self.passing, 2**32 - 1) - 2**31
        lots = [part.records["lot"] for part in self.parts]
        rows = [
            np.flatnonzero(p & (lot <= highest)) for p, lot in zip(self.passes, lots, strict=True)
        ]
        sample = self._best(rows, [-1.0 * lot for lot in map(np.take, lots, rows)], count)
        return neighbours.tolist(), list(sample)

    def select(self, seqs: Collection[int]) -> list[Selection]:
        wanted = np.sort(np.fromiter(seqs, np.int64))
        found = [part.rows_of(wanted) for part in self.parts]
        rows = [each[passes[each]] for each, passes in zip(found, self.passes, strict=True)]
        return list(map(Selection, self.parts, rows, self.matches))

    @cached_property
    def _keyword_scores(self) -> list[Floats]:
        rarity = bm25.rarity(self.holders, self.space.entries)
        scores: list[Any] = []
        for part, (terms, rows, frequencies) in zip(self.parts, self.matches, strict=True):
            lengths = part.records["length"].take(rows)
            worth = bm25.saturation(frequencies, lengths, self.space.mean_length)
            scores.append(np.bincount(rows, rarity.take(terms) * worth, minlength=len(part)))
        return scores

    def _best_by_words(self, rows: Sequence[Integers], count: int) -> list[int]:
        return list(self._best(rows, list(map(np.take, self._keyword_scores, rows)), count))

    def _closest(self, vector: Vectors, among: list[Mask], count: int) -> dict[int, float]:
        sizes = [np.count_nonzero(each) for each in among]
        share = max(COMPARED_SHARE, COMPARED_FOR_EACH * count / max(sum(sizes), 1))
        rows = [
            # The closest may all lie in one part.
            part.likely_closest(vector, passes, max(int(share * size), 2 * count))
            for part, passes, size in zip(self.parts, among, sizes, strict=True)
        ]
        cosines = [part.cosines(vector, own)[0] for part, own in zip(self.parts, rows, strict=True)]
        return self._best(rows, cosines, count)

    def _best(
        self, rows: Sequence[Integers], values: Sequence[Floats], count: int
    ) -> dict[int, float]:
        """The highest values of these rows by `seq`, the newer of equals first. NaN is none."""
        seqs = np.concatenate([p.seqs.take(own) for p, own in zip(self.parts, rows, strict=True)])
        scores = np.concatenate(values)
        least = -np.partition(-scores, count)[count] if len(scores) > count else np.nan
        best = np.flatnonzero(scores >= (-np.inf if np.isnan(least) else least))
        best = best[np.lexsort((seqs[best], scores[best]))[::-1][:count]]
        return dict(zip(seqs[best].tolist(), scores[best].tolist(), strict=True))


def _within(moments: Floats, periods: Sequence[Period]) -> Mask:
    starts, ends = np.array(periods).T[:, :, None]
    return ((starts <= moments) & (moments <= ends)).any(axis=0)
