"""The pool that ranking chooses from: all of a small scope, or the likely part of a large one.

Postgres hands over each list as one packed value, so Python does no work per row.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pgvector import HalfVector

from memories import db
from memories.search import neighbours
from memories.search.embedders.base import Vectors
from memories.search.entries import ENTRY, term_key
from memories.search.ranking import Pool
from memories.search.ranking.first_pass import K1, B
from memories.search.scope import Scope

# From a large scope: how many come from each of vectors and keywords, how many of each bring
# their thread neighbours, and how many are drawn at random to show what is usual.
CANDIDATES = 100
WITH_NEIGHBOURS = 20
SAMPLE = 100
# A commoner term still counts in full for every candidate, but proposes only this many.
POSTINGS_PER_TERM = 3_000

DISTANCE = np.dtype([("seq", ">i8"), ("distance", ">f4")])
Seqs = NDArray[np.int64]


@dataclass(frozen=True, slots=True)
class Postings:
    """The memories that hold one term, in the namespaces and whether or not they pass."""

    seqs: Seqs
    frequencies: NDArray[np.int64]
    lengths: NDArray[np.int64]
    holders: float

    @classmethod
    def unpacked(cls, packed: bytes | None, holders: float = 0) -> "Postings":
        numbers = np.frombuffer(packed or b"", ">i8").astype(np.int64)
        return cls(numbers >> 24, numbers >> 16 & 255, numbers & 65_535, holders)


def gather(
    scope: Scope, terms: Sequence[str], vector: Vectors | None, *, limit: int, also: Collection[int]
) -> tuple[Seqs, Pool]:
    """The pool for a query, and the `seq` of each row in rising order. It includes `also`, as far as those pass."""
    keys = [term_key(term) for term in terms]
    # With no vector, keywords are all there is, so none may be left out.
    everything = scope.is_small or vector is None
    postings = _postings(scope, keys, None if everything else POSTINGS_PER_TERM)
    if scope.is_small and scope.filtered is None:
        return _load(scope, None, vector, postings, postings)

    sample = None
    if (members := scope.few_that_pass()) is None:
        members, sample = _likely(scope, postings, vector, max(CANDIDATES, limit), also)
    complete = all(len(term.seqs) == term.holders for term in postings)
    exact = postings if complete else _postings_of(members, keys, postings)
    return _load(scope, members, vector, postings, exact, sample)


def _postings(scope: Scope, keys: list[int], most: int | None) -> list[Postings]:
    if not keys:
        return []
    params = {"ids": db.array(scope.ids), "terms": db.array(keys), "most": most}
    found = {term: rest for term, *rest in db.rows(db.sql("postings"), params)}
    return [Postings.unpacked(*found.get(key, [None])) for key in keys]


def _postings_of(seqs: list[int], keys: list[int], partial: list[Postings]) -> list[Postings]:
    """The postings of `seqs`, read anew for the terms whose lists were cut short."""
    cut = [key for key, term in zip(keys, partial, strict=True) if len(term.seqs) != term.holders]
    params = {"seqs": db.array(seqs), "terms": db.array(cut)}
    found = dict(db.rows(db.sql("postings_of"), params))
    return [
        Postings.unpacked(found.get(key)) if key in cut else term
        for key, term in zip(keys, partial, strict=True)
    ]


def _likely(
    scope: Scope, postings: list[Postings], vector: Vectors | None, count: int, also: Collection[int]
) -> tuple[list[int], list[int]]:
    """The members of a large scope's pool, and those of them that are the sample."""
    by_words = _best_by_words(scope, postings, count)
    by_meaning = [] if vector is None else list(neighbours.nearest(scope, vector, count))
    params = {
        **scope.params(),
        "leaders": db.array({*by_words[:WITH_NEIGHBOURS], *by_meaning[:WITH_NEIGHBOURS]}),
        "also": db.array(also),
        "sample": SAMPLE,
    }
    statement = db.sql("surroundings").format(passes=scope.condition("entry"))
    [(around, sample)] = db.rows(statement, params, keep_plan=scope.filtered is None)
    return sorted({*by_words, *by_meaning, *around, *sample}), sample


def _best_by_words(scope: Scope, postings: list[Postings], count: int) -> list[int]:
    if not postings:
        return []
    weights = [
        np.log1p((scope.entries - term.holders + 0.5) / (term.holders + 0.5))
        * term.frequencies
        / (term.frequencies + K1 * (1 - B + B * term.lengths / scope.mean_length))
        for term in postings
    ]
    seqs, places = np.unique(np.concatenate([term.seqs for term in postings]), return_inverse=True)
    ranked = seqs[np.argsort(np.bincount(places, np.concatenate(weights)), kind="stable")[::-1]]
    best: list[int] = []
    start, step = 0, count + count // 5
    while len(best) < count and start < len(ranked):
        part = ranked[start : start + step].tolist()
        passing = scope.passing(part)
        best += [seq for seq in part if seq in passing]
        start, step = start + step, min(4 * step, 10_000)
    return best[:count]


def _load(
    scope: Scope,
    members: list[int] | None,
    vector: Vectors | None,
    postings: list[Postings],
    exact: list[Postings],
    sample: list[int] | None = None,
) -> tuple[Seqs, Pool]:
    params: dict[str, Any] = {**scope.params(), "vector": None if vector is None else HalfVector(vector)}
    if members is None:
        [(packed, distances)] = db.rows(db.sql("pool_of_namespaces"), params)
    else:
        params["seqs"] = db.array(members)
        [(packed, distances)] = db.rows(db.sql("pool_of_members"), params)
    entries = np.frombuffer(packed or b"", ENTRY)
    entries = entries.take(entries["seq"].argsort(kind="stable"))
    seqs = np.ascontiguousarray(entries["seq"])

    passages = np.frombuffer(distances or b"", DISTANCE)
    cosines = np.full(len(seqs), np.nan, np.float32)
    places, present = places_of(seqs, passages["seq"].astype(np.int64))
    np.fmax.at(cosines, places, -passages["distance"].astype(np.float32)[present])

    frequencies = np.zeros((len(exact), len(seqs)), np.float32)
    for row, term in zip(frequencies, exact, strict=True):
        places, present = places_of(seqs, term.seqs)
        row[places] = term.frequencies[present]
    traits = ("length", "thread", "turn", "author", "created_at", "traits", "fingerprint")
    return seqs, Pool(
        **{name: np.ascontiguousarray(entries[name]) for name in traits},
        cosine=cosines,
        frequencies=frequencies,
        holders=np.array([min(term.holders, scope.entries) for term in postings], np.float32),
        total=scope.entries,
        mean_length=scope.mean_length,
        sample=None if sample is None else np.isin(seqs, sample),
        namespace=entries["namespace"] if len(scope.ids) > 1 else None,
    )


def places_of(seqs: Seqs, wanted: Seqs) -> tuple[Any, NDArray[np.bool_]]:
    """Where those of `wanted` that are among the sorted `seqs` stand, and which they are."""
    if not len(seqs):
        return seqs, np.zeros(len(wanted), np.bool_)
    places = seqs.searchsorted(wanted)
    present = seqs.take(places, mode="clip") == wanted
    return places[present], present
