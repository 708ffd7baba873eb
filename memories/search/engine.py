"""One search from end to end: scope, candidates, a shortlist, its details, the ranking."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, tzinfo
from uuid import UUID

import numpy as np

from memories import db, ranking
from memories.access import Caller
from memories.embedding import embedders, registry, reranker
from memories.embedding.embedders import Embedder
from memories.errors import EmbedderUnavailable
from memories.filters import Filters
from memories.index.postings import Numbers
from memories.models import Memory, Profile
from memories.ranking import conflicts, first_pass, reranking
from memories.ranking.inputs import Embedding, Integers, Vectors
from memories.search import candidates, result_details, search_space
from memories.search.search_space import Scope
from memories.vocabulary import SearchType


@dataclass(frozen=True, slots=True)
class Search:
    query: str
    filters: Filters
    limit: int
    search_type: str = SearchType.HYBRID
    # The `seq` of each memory to boost.
    related: frozenset[int] = frozenset()
    as_of: datetime | None = None
    model: str | None = None
    # Whether to leave out word-for-word repeats.
    distinct: bool = False
    explain: bool = False
    # In which the query's dates are read.
    timezone: tzinfo = UTC
    rerank: bool = False


@dataclass(frozen=True, slots=True)
class Hit:
    memory: Memory
    # The memory's content, or the part of it that fits a token budget.
    content: str
    score: float
    explain: dict[str, dict[str, float]] | None = None
    # Whether it states an instruction or a preference.
    standing: bool = False
    # A later result that gives another value for the same thing.
    outdated_by: UUID | None = None
    # The unit vector of its best passage, if it has one.
    vector: Vectors | None = field(default=None, compare=False, repr=False)


@dataclass(slots=True)
class Found:
    hits: list[Hit]
    profile: Profile
    degraded: bool = False
    truncated: bool = False


@dataclass(frozen=True, slots=True)
class Chosen:
    """Results in order, before their memories are read. `seqs` names the rows of the pool."""

    results: list[ranking.Ranked]
    seqs: Numbers
    judged: ranking.Judged | None = None


def run(search: Search, *, by: Caller, now: datetime) -> Found:
    """The best memories for a search. It changes nothing."""
    by.readable(search.filters.namespace)
    embedder = embedders.get(search.model)
    query = ranking.Query.parse(search.query, now.astimezone(search.timezone))
    if search.search_type != SearchType.HYBRID:
        query = query.as_typed(search.query)
    # A remote model can take seconds, for which no transaction should stay open.
    asked = _embed(search, query, embedder) if embedder.config.url else None
    with db.pipeline():
        opening = search_space.Opening(
            search.filters,
            model=registry.id_of(embedder),
            terms=query.terms,
            as_of=search.as_of,
            by=by,
            now=now,
        )
        if not embedder.config.url:
            asked = _embed(search, query, embedder)
        within = opening.scope()
        chosen = _choose(search, query, asked, within, now)
        pending = result_details.ask_for_winners([chosen.seqs[each.row] for each in chosen.results])
    by_seq = result_details.winners(pending)
    rows = {result.row: int(chosen.seqs[result.row]) for result in chosen.results}
    memories = {row: by_seq[seq] for row, seq in rows.items() if seq in by_seq}
    chosen = replace(chosen, results=[each for each in chosen.results if each.row in memories])
    # Only now, with the transaction over: the model may have yet to be downloaded.
    reranked = _reranked(search, chosen, memories, within.profile) if search.rerank else chosen
    final = reranked or replace(chosen, results=chosen.results[: max(search.limit, conflicts.NEW)])
    degraded = reranked is None or (asked is None and search.search_type == SearchType.HYBRID)
    return Found(_hits(final, memories)[: search.limit], within.profile, degraded)


def _embed(search: Search, query: ranking.Query, embedder: Embedder) -> Embedding | None:
    if search.search_type == SearchType.KEYWORD:
        return None
    try:
        return query.embedded(embedder.embed_query)
    except EmbedderUnavailable:
        if search.search_type == SearchType.SEMANTIC:
            raise
        return None


def _choose(
    search: Search, query: ranking.Query, asked: Embedding | None, within: Scope, now: datetime
) -> Chosen:
    nothing = Chosen([], np.zeros(0, np.int64))
    if not within.entries:
        return nothing
    # While a new model fills in, keywords find the memories that it hasn't reached.
    by_meaning = search.search_type == SearchType.SEMANTIC and not within.filling
    hybrid = not by_meaning and search.search_type != SearchType.KEYWORD
    vector = None if asked is None else asked.vectors[0]
    judgments = result_details.judgments(within, vector) if hybrid and vector is not None else {}
    if hybrid and asked:
        vector = query.aim(asked, within.postings.holders, within.entries)
    also = search.related.union(judgments)
    seqs, pool = candidates.gather(within, query, vector, limit=search.limit, also=also)
    if not len(seqs):
        return nothing
    include = _rows_of(seqs, also)

    if not hybrid:
        scores = ranking.semantic_scores(pool) if by_meaning else ranking.keyword_scores(pool)
        best = np.argsort(scores, kind="stable")[::-1][
            : max(first_pass.SHORTLIST, 2 * search.limit)
        ]
        rows = np.union1d(best[scores[best] > 0], np.array(include, np.intp))
        details = result_details.details(
            within, _passages(seqs, pool, rows), {}, search.related, now
        )
        return Chosen(
            ranking.rank_by_one_score(pool, rows, scores, details, limit=search.limit), seqs
        )

    shortlist = ranking.shortlist(query, pool, limit=search.limit, include=include)
    if not len(shortlist.rows):
        return nothing
    passages = _passages(seqs, pool, shortlist.rows)
    details = result_details.details(within, passages, judgments, search.related, now)
    judged = ranking.judge(shortlist, details, asked)
    return Chosen(_rank(search, judged, within.profile), seqs, judged)


def _rank(search: Search, judged: ranking.Judged, profile: Profile) -> list[ranking.Ranked]:
    relevance, salience = profile.relevance.mean, profile.salience.mean
    return ranking.rank(
        judged,
        # More than are asked for, as the steps that read their text may yet lift one.
        limit=max(search.limit, reranker.DEPTH if search.rerank else conflicts.NEW),
        weight=ranking.importance_weight(relevance=relevance, salience=salience),
        distinct=search.distinct,
        explain=search.explain,
    )


def _reranked(
    search: Search, chosen: Chosen, memories: dict[int, Memory], profile: Profile
) -> Chosen | None:
    """With new scores, which `_hits` sorts by. None if the search has to do without them."""
    if not chosen.judged or not chosen.results:
        return chosen
    texts = [memories[result.row].content for result in chosen.results[: reranker.DEPTH]]
    opinions = reranker.opinions(chosen.judged.chosen.query.question, texts)
    if opinions is None:
        return None
    results = reranking.rescored(
        chosen.judged, chosen.results, texts, opinions, lambda each: _rank(search, each, profile)
    )
    return replace(chosen, results=results)


def _hits(chosen: Chosen, memories: dict[int, Memory]) -> list[Hit]:
    """With rivals put in order, which takes their text. `memories` are by row."""
    results, judged = chosen.results, chosen.judged
    if judged:
        results = ranking.resolve(judged, results, [memories[each.row].content for each in results])
    return [
        Hit(
            memory=memories[result.row],
            content=memories[result.row].content,
            score=result.score,
            explain=result.explain,
            standing=result.standing,
            outdated_by=None if result.outdated_by is None else memories[result.outdated_by].id,
            vector=_vector(judged, result.place),
        )
        for result in results
    ]


def _vector(judged: ranking.Judged | None, place: int) -> Vectors | None:
    vectors = judged.details.vectors if judged else None
    return vectors[place] if vectors is not None and vectors[place].any() else None


def _rows_of(seqs: Numbers, wanted: Collection[int]) -> list[int]:
    return candidates.places_of(seqs, np.fromiter(wanted, np.int64))[0].tolist() if wanted else []


def _passages(seqs: Numbers, pool: ranking.Pool, rows: Integers) -> dict[int, int]:
    return dict(zip(seqs[rows].tolist(), pool.passage[rows].tolist(), strict=True))
