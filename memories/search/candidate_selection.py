"""The members of a large scope's pool: those likely to rank well, and a sample of the usual."""

from collections.abc import Collection

import numpy as np

from memories import db
from memories.index.postings import Numbers
from memories.ranking import Query
from memories.ranking.inputs import Vectors
from memories.search import neighbours
from memories.search.search_space import Scope

# Vectors and keywords each propose one memory for so many passages, within these bounds.
PASSAGES_A_CANDIDATE, FEWEST, MOST = 4_000, 64, 256
# The share of each that brings its thread neighbours, and how many are drawn at random.
WITH_NEIGHBOURS = 0.25
SAMPLE = 64
# Each also proposes from the dates that the query names, and the time just after. Keywords choose
# among so many of those memories, and vectors among so many of the best by keywords.
TOLD_AFTER_SECS = 3 * 86_400
MOST_DATED, MOST_COMPARED = 40_000, 2_000


def members(
    scope: Scope, query: Query, vector: Vectors | None, *, limit: int, also: Collection[int]
) -> tuple[list[int], list[int]]:
    """The `seq` of every member, and of those that are the sample."""
    count = max(min(scope.size // PASSAGES_A_CANDIDATE, MOST), FEWEST, limit)
    dated = _ask_for_dated(scope, query) if query.periods else None
    nearest = None if vector is None else neighbours.Seeking(scope, vector, count, thorough=True)
    ranked = scope.postings.best_first(scope.entries, scope.mean_length, all=vector is None)
    # With no filter nearly all pass, and vectors make up for the few that turn out not to.
    trusted = vector is not None and scope.filtered is None
    proposals = [
        ranked[:count].tolist() if trusted else _first_that_pass(scope, ranked, count),
        *(_best_of(scope, dated, vector) if dated else []),
        list(nearest.cosines()) if nearest else [],
    ]
    leaders = {seq for each in proposals for seq in each[: int(WITH_NEIGHBOURS * count)]}
    params = {
        **scope.params(),
        "leaders": db.array(leaders),
        "also": db.array(also),
        "sample": SAMPLE,
    }
    statement = db.sql("surroundings").format(passes=scope.condition("entry"))
    [(around, sample)] = db.rows(statement, params, keep_plan=scope.filtered is None)
    return sorted(set(around).union(sample, *proposals)), sample


def _ask_for_dated(scope: Scope, query: Query) -> db.Pending:
    params = {
        "names": scope.names,
        "starts": [period.start for period in query.periods],
        "ends": [period.end + TOLD_AFTER_SECS for period in query.periods],
        "most": MOST_DATED,
    }
    return db.send(db.sql("dated"), params)


def _best_of(scope: Scope, dated: db.Pending, vector: Vectors | None) -> list[list[int]]:
    """Those of the dated memories that keywords propose, and those that vectors do."""
    seqs = np.unique(np.frombuffer(dated.one()[0], ">i8").astype(np.int64))
    ranked = scope.postings.in_order(seqs, scope.entries, scope.mean_length)
    by_words = _first_that_pass(scope, ranked, FEWEST)
    if vector is None or len(by_words) < FEWEST:
        return [by_words]
    compared = ranked[:MOST_COMPARED].tolist()
    return [by_words, neighbours.among(scope, compared, vector, FEWEST)]


def _first_that_pass(scope: Scope, ranked: Numbers, count: int) -> list[int]:
    best: list[int] = []
    start, step = 0, count + count // 5
    while len(best) < count and start < len(ranked):
        part = ranked[start : start + step].tolist()
        passing = scope.passing(part)
        best += [seq for seq in part if seq in passing]
        start, step = start + step, min(4 * step, 10_000)
    return best[:count]
