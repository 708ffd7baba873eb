"""The closest memories for many at once, by the stored vectors of the default model.

A memory is compared with those that have left the discovery queue or stand before it. So the
result doesn't depend on how many were waiting, and no pair is found from both of its ends.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from heapq import nlargest

import numpy as np
from django.db import connection, transaction
from numpy.typing import NDArray

from memories import db

# From this many memories on, reading a namespace's vectors once is faster than a scan for each.
MANY = 16
# Passages read at a time, which bounds the worker's memory.
CHUNK = 500
# The neighbours that an HNSW search keeps in view. Half of them come later in the queue.
BREADTH = 24

PLAN = """
SELECT set_config('enable_seqscan', 'off', true), set_config('jit', 'off', true),
    set_config('max_parallel_workers_per_gather', '0', true),
    set_config('hnsw.ef_search', %(breadth)s, true),
    set_config('hnsw.iterative_scan', 'relaxed_order', true)
"""
VECTORS_OF = """
SELECT seq, halfvec_send(l2_normalize(sum(embedding))) FROM remem_passage
WHERE seq = ANY (%(seqs)s::bigint[]) AND model = %(model)s GROUP BY seq
"""
PASSAGES = """
DECLARE passages NO SCROLL CURSOR FOR
SELECT seq, ticket, halfvec_send(embedding)
FROM (
    SELECT *, coalesce((SELECT id FROM remem_discovery WHERE seq = passage.seq), 0) AS ticket
    FROM remem_passage AS passage
    WHERE namespace = %(namespace)s AND model = %(model)s AND current {rows}
    OFFSET 0
) AS passage
WHERE ticket < %(before)s
"""

Found = tuple[int, int, float]


@dataclass(frozen=True, slots=True)
class Space:
    namespace: int
    model: int
    dimensions: int
    # Whether a usable HNSW index covers some of its passages.
    indexed: bool

    @property
    def scanned_rows(self) -> str:
        return "AND NOT in_hnsw" if self.indexed else ""


def closest(
    space: Space, turns: Mapping[int, int], *, count: int, at_least: float
) -> dict[int, list[int]]:
    """Up to `count` others for each `seq` in `turns`, which holds their tickets in the queue."""
    tickets = turns  # the argument keeps its released name
    breadth = max(BREADTH, 3 * count)
    params = {
        "seqs": db.array(tickets),
        "tickets": db.array(tickets.values()),
        "namespace": space.namespace,
        "model": space.model,
        "at_least": at_least,
        # A long memory can take several places.
        "count": 4 * count,
        "breadth": breadth,
    }
    cosines: dict[int, dict[int, float]] = defaultdict(dict)
    with transaction.atomic():
        db.rows(PLAN, {"breadth": str(breadth)})
        if len(tickets) < MANY:
            statement = db.sql("similar_by_scan").format(rows=space.scanned_rows)
            found = db.rows(statement, params, keep_plan=False)
        else:
            found = _multiplied(space, tickets, 2 * count, at_least)
        if space.indexed:
            statement = db.sql("similar_in_hnsw").format(model=space.model, size=space.dimensions)
            found += db.rows(statement, params, keep_plan=False)
    for seq, other, cosine in found:
        cosines[seq][other] = max(cosine, cosines[seq].get(other, cosine))
    return {seq: nlargest(count, near, near.__getitem__) for seq, near in cosines.items()}


def _multiplied(
    space: Space, tickets: Mapping[int, int], count: int, at_least: float
) -> list[Found]:
    """What `similar_by_scan` finds, by one product of matrices for each chunk of passages."""
    own = db.rows(VECTORS_OF, {"seqs": db.array(tickets), "model": space.model}, keep_plan=False)
    if not own:
        return []
    seqs, vectors = [seq for seq, _ in own], db.matrix(b"".join(v for _, v in own), len(own))
    places = np.array([tickets[seq] for seq in seqs])[:, None]
    best = np.full((len(seqs), count), -np.inf, np.float32)
    others = np.zeros(best.shape, np.int64)
    for chunk, their_places, theirs in _passages(space, max(tickets.values())):
        scores = vectors @ theirs.T
        scores[their_places >= places] = -np.inf
        rows = np.flatnonzero(scores.max(axis=1) > np.maximum(best.min(axis=1), at_least - 1e-6))
        joined = np.hstack([best[rows], scores[rows]])
        kept = np.argpartition(joined, -count, axis=1)[:, -count:]
        before = np.take_along_axis(others[rows], np.minimum(kept, count - 1), axis=1)
        others[rows] = np.where(kept < count, before, chunk[np.maximum(kept - count, 0)])
        best[rows] = np.take_along_axis(joined, kept, axis=1)
    return [
        (seqs[row], int(others[row, column]), float(best[row, column]))
        for row, column in zip(*np.nonzero(best >= at_least), strict=True)
    ]


def _passages(
    space: Space, before: int
) -> Iterator[tuple[NDArray[np.int64], NDArray[np.int64], NDArray[np.float32]]]:
    """Chunks of the scanned passages: their `seq`, place in the queue or 0, and vectors."""
    with connection.cursor() as cursor:
        params = {"namespace": space.namespace, "model": space.model, "before": before}
        cursor.execute(PASSAGES.format(rows=space.scanned_rows), params)
    while rows := db.rows(f"FETCH {CHUNK} FROM passages", keep_plan=False):
        seqs, places, vectors = zip(*rows, strict=True)
        yield np.array(seqs), np.array(places), db.matrix(b"".join(vectors), len(vectors))
    db.rows("CLOSE passages", keep_plan=False)
