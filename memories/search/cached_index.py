"""Candidates from columns that are in memory. It is pure, but for asking what passes a filter."""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
from django.utils.functional import cached_property
from numpy.typing import NDArray

from memories.index.entries import term_keys
from memories.ranking import bm25
from memories.ranking.inputs import Floats, Integers, Mask, Vectors
from memories.search import search_space
from memories.search.candidates import Selection
from memories.search.columns import Columns
from memories.search.search_space import SearchSpace
from memories.text.dates import Period


class CachedIndex:
    """A `candidates.Index`. Its own arrays run through the rows of all parts."""

    def __init__(self, parts: list[Columns], space: SearchSpace, terms: Sequence[str]) -> None:
        self.parts, self.space = parts, space
        keys, passing = term_keys(terms), space.passing()
        self.matches = [part.matches(keys) for part in parts]
        self.holders: Integers = sum(
            (np.bincount(each.terms, minlength=len(keys)) for each in self.matches),
            np.zeros(len(keys), np.int64),
        )
        self.passes = [space.passes(part, passing) for part in parts]

    def all_if_few(self) -> list[Selection] | None:
        if sum(map(np.count_nonzero, self.passes)) > search_space.SMALL:
            return None
        return list(map(Selection, self.parts, map(np.flatnonzero, self.passes), self.matches))

    def by_words(self, count: int) -> list[int]:
        return list(self._best(self._keyword_scores, self._all_passes, count))

    def by_meaning(self, vector: Vectors, count: int) -> dict[int, float]:
        return self._closest(vector, self.passes, count)

    def dated(
        self, periods: Sequence[Period], vector: Vectors | None, count: int
    ) -> list[list[int]]:
        within = [
            passes & _within(part.records["created_at"], periods)
            for part, passes in zip(self.parts, self.passes, strict=True)
        ]
        scores = np.nan_to_num(self._keyword_scores)
        by_words = list(self._best(scores, np.concatenate(within), count))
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
        sample = self._best(-1.0 * self._column("lot"), self._all_passes, count)
        return neighbours.tolist(), list(sample)

    def select(self, seqs: Collection[int]) -> list[Selection]:
        wanted = np.sort(np.fromiter(seqs, np.int64))
        found = [part.rows_of(wanted) for part in self.parts]
        rows = [each[passes[each]] for each, passes in zip(found, self.passes, strict=True)]
        return list(map(Selection, self.parts, rows, self.matches))

    @cached_property
    def _all_passes(self) -> Mask:
        return np.concatenate(self.passes)

    @cached_property
    def _seqs(self) -> Integers:
        return self._column("seq")

    @cached_property
    def _keyword_scores(self) -> Floats:
        """BM25, and NaN for a row that holds no term."""
        rarity, scores = bm25.rarity(self.holders, self.space.entries), []
        for part, (terms, rows, frequencies) in zip(self.parts, self.matches, strict=True):
            lengths = part.records["length"].take(rows)
            worth = bm25.saturation(frequencies, lengths, self.space.mean_length)
            scores.append(np.bincount(rows, rarity.take(terms) * worth, minlength=len(part)))
        joined = np.concatenate(scores)
        return np.where(joined > 0, joined, np.nan)

    def _closest(self, vector: Vectors, among: list[Mask], count: int) -> dict[int, float]:
        pairs = [
            (part, part.likely_closest(vector, passes, count))
            for part, passes in zip(self.parts, among, strict=True)
        ]
        seqs = np.concatenate([part.seqs.take(rows) for part, rows in pairs])
        cosines = np.concatenate([part.cosines(vector, rows)[0] for part, rows in pairs])
        return _best(seqs, cosines, count)

    def _best(self, scores: Floats, among: Mask, count: int) -> dict[int, float]:
        return _best(self._seqs, np.where(among, scores, np.nan), count)

    def _column(self, name: str) -> NDArray[Any]:
        return np.concatenate([part.records[name] for part in self.parts])


def _best(seqs: Integers, scores: Floats, count: int) -> dict[int, float]:
    """The highest scores by `seq`, with the newer of equals first. NaN is no score."""
    rows = np.flatnonzero(scores == scores)
    if len(rows) > count:
        least = np.partition(scores.take(rows), -count)[-count]
        rows = np.flatnonzero(scores >= least)
    rows = rows[np.lexsort((seqs[rows], scores[rows]))[::-1][:count]]
    return dict(zip(seqs[rows].tolist(), scores[rows].tolist(), strict=True))


def _within(moments: Floats, periods: Sequence[Period]) -> Mask:
    starts, ends = np.array(periods).T[:, :, None]
    return ((starts <= moments) & (moments <= ends)).any(axis=0)
