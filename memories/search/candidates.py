"""The pool that ranking chooses from: all of a small scope, or the likely part of a large one.

Postgres hands over each list as one packed value, so Python does no work per row.
"""

from collections.abc import Collection
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pgvector import HalfVector

from memories import db
from memories.index import postings
from memories.index.entries import ENTRY
from memories.index.postings import Numbers
from memories.ranking import Pool, Query
from memories.ranking.inputs import Vectors
from memories.search import candidate_selection
from memories.search.search_space import Scope

# The order keeps the plan on the index by namespace.
IN_NAMESPACES = "namespace = ANY (%(ids)s::int[]) AND model = %(model)s ORDER BY namespace"
# Adding 0 keeps the plan on the index by `seq`.
AMONG_MEMBERS = "seq = ANY (%(seqs)s::bigint[]) AND model + 0 = %(model)s"

DISTANCE = np.dtype([("seq", ">i8"), ("number", ">i4"), ("distance", ">f4")])
TRAITS = ("length", "thread", "turn", "author", "created_at", "traits", "fingerprint")


def gather(
    scope: Scope, query: Query, vector: Vectors | None, *, limit: int, also: Collection[int]
) -> tuple[Numbers, Pool]:
    """The pool for a query, and the `seq` of each row in rising order.

    It includes the memories in `also`, as far as they pass.
    """
    lists = scope.postings
    if scope.packed is not None:
        distances = _distances(scope, vector, IN_NAMESPACES)
        entries = np.frombuffer(scope.packed, ENTRY)
        return _pool(scope, entries, (lists.terms, lists.seqs, lists.frequencies), distances)

    sample = None
    if (members := scope.few_that_pass()) is None:
        if vector is None and not lists.read.all():
            # Keywords are all there is to go by, so none may be left out.
            scope = replace(scope, postings=postings.all_of(query.terms, scope.ids))
        members, sample = candidate_selection.members(scope, query, vector, limit=limit, also=also)
    seqs = db.array(members)
    passes = scope.condition("entry") if scope.filtered is None else "true"
    statement = db.sql("members").format(passes=passes)
    [(packed, terms, sizes)] = db.rows(statement, {**scope.params(), "seqs": seqs})
    distances = _distances(scope, vector, AMONG_MEMBERS, seqs=seqs)
    entries = np.frombuffer(packed, ENTRY)
    places, owners, frequencies = postings.matches(query.terms, terms, sizes)
    found = places, entries["seq"][owners], frequencies
    return _pool(scope, entries, found, distances, sample)


def _distances(scope: Scope, vector: Vectors | None, which: str, **more: str) -> db.Pending | None:
    if vector is None:
        return None
    params = {"ids": db.array(scope.ids), "model": scope.model, "vector": HalfVector(vector)}
    return db.send(db.sql("distances").format(which=which), params | more)


def _pool(
    scope: Scope,
    entries: NDArray[Any],
    found: tuple[Numbers, Numbers, Numbers],
    distances: db.Pending | None,
    sample: list[int] | None = None,
) -> tuple[Numbers, Pool]:
    """`found` has the place in the query, the `seq` and the frequency of each term that is held."""
    order = entries["seq"].argsort(kind="stable")
    seqs = entries["seq"].take(order)
    traits = {name: entries[name].take(order) for name in TRAITS}

    holders, (terms, holding, counts) = scope.postings.holders, found
    frequencies = np.zeros((len(holders), len(seqs)), np.float32)
    places, present = places_of(seqs, holding)
    frequencies[terms[present], places] = counts[present]

    # Last, since Postgres has been working them out meanwhile.
    passages = np.frombuffer((distances and distances.one()[0]) or b"", DISTANCE)
    places, present = places_of(seqs, passages["seq"].astype(np.int64))
    numbers, closeness = passages["number"][present], -passages["distance"].astype("f4")[present]
    cosines, first = np.full((2, len(seqs)), np.nan, np.float32)
    np.fmax.at(cosines, places, closeness)
    first[places[numbers == 0]] = closeness[numbers == 0]
    best, is_best = np.zeros(len(seqs), np.int32), closeness == cosines[places]
    best[places[is_best]] = numbers[is_best]

    return seqs, Pool(
        **traits,
        cosine=cosines,
        passage=best,
        first_cosine=first,
        frequencies=frequencies,
        holders=np.minimum(holders, scope.entries).astype(np.int64),
        total=scope.entries,
        mean_length=scope.mean_length,
        sample=None if sample is None else np.isin(seqs, sample),
        namespace=entries["namespace"].take(order) if len(scope.ids) > 1 else None,
    )


def places_of(seqs: Numbers, wanted: Numbers) -> tuple[Any, NDArray[np.bool_]]:
    """Where those of `wanted` that are among the sorted `seqs` stand, and which they are."""
    if not len(seqs):
        return seqs, np.zeros(len(wanted), np.bool_)
    places = seqs.searchsorted(wanted)
    present = seqs.take(places, mode="clip") == wanted
    return places[present], present
