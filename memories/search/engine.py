"""One search from end to end. It changes nothing.

embed the query → read the search space → update the cache → gather the pool → rank → read winners
"""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from datetime import UTC, datetime, tzinfo
from uuid import UUID

import numpy as np

from memories import ranking
from memories.access import Caller
from memories.embedding import embedders, registry, reranker
from memories.embedding.embedders import Embedder
from memories.errors import EmbedderUnavailable
from memories.filters import Filters
from memories.models import Memory
from memories.ranking import conflicts, first_pass, reranking
from memories.ranking.inputs import Embedding, Integers, Vectors
from memories.search import cache, candidates, postgres_index, result_details, search_space
from memories.search.cached_index import CachedIndex
from memories.search.search_space import SearchSpace
from memories.text.words import words_of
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
    # The fields of each memory that the caller will read, or None for all. It saves time.
    only: tuple[str, ...] | None = None


@dataclass(slots=True)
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
    # If a guess that a fact has changed lifted it: the `earlier` and the `later` statement.
    guess: dict[str, UUID] | None = None
    # The plain cosine of its best passage with the query.
    similarity: float | None = None
    # The unit vector of its best passage, if it has one.
    vector: Vectors | None = field(default=None, compare=False, repr=False)


@dataclass(slots=True)
class Found:
    hits: list[Hit]
    # The name of the profile that ranked them.
    profile: str
    query: ranking.Query
    degraded: bool = False
    truncated: bool = False


def run(search: Search, *, by: Caller, now: datetime) -> Found:
    """The best memories for a search."""
    by.readable(search.filters.namespace)
    embedder = embedders.get(search.model)
    query = ranking.Query.parse(search.query, now.astimezone(search.timezone))
    if search.search_type != SearchType.HYBRID:
        query = query.as_typed(search.query)
    asked = _embed(search, query, embedder)
    model = registry.id_of(embedder)
    space = search_space.read(search.filters, model=model, as_of=search.as_of, by=by, now=now)

    found = Found([], space.profile, query)
    found.degraded = asked is None and search.search_type == SearchType.HYBRID
    if not space.namespaces:
        return found
    # While a new model fills in, keywords find the memories that it hasn't reached.
    is_hybrid = search.search_type == SearchType.HYBRID or (asked and space.filling)
    judgments = result_details.judgments(space, asked.vectors[0]) if asked and is_hybrid else {}
    also, vector = search.related.union(judgments), asked.vectors[0] if asked else None
    with _index(space, query.terms, words_alone=not asked) as index:
        if asked and is_hybrid:
            vector = query.aim(asked, index.holders, space.entries)
        gathered = candidates.gather(index, space, query, vector, limit=search.limit, also=also)
    if gathered is None:
        return found

    def details_of(rows: Integers) -> ranking.Details:
        return result_details.details(space, gathered, rows, judgments, search.related, now)

    pool = gathered.pool
    if is_hybrid:
        shortlist = ranking.shortlist(query, pool, limit=search.limit, include=pool.rows_of(also))
        if not len(shortlist.rows):
            return found
        judged = ranking.judge(shortlist, details_of(shortlist.rows), asked)
        found.hits, reranker_failed = _hybrid(search, judged, asked, space.importance_weight)
        found.degraded |= reranker_failed
    else:
        found.hits = _by_one_score(search, pool, asked, details_of)
    return found


def closest(
    memory: Memory, vector: Vectors, *, count: int, at_least: float, now: datetime
) -> list[tuple[Memory, float]]:
    """Other live memories of this one's namespace, by a vector of the default model."""
    filters, model = Filters(namespace=[memory.namespace]), registry.id_of(embedders.get())
    space = search_space.read(filters, model=model, by=Caller.operator("search"), now=now)
    if not space.namespaces:
        return []
    with _index(space, (), thorough=False) as index:
        cosines = index.by_meaning(vector, 2 * (count + 1))
    close = [seq for seq, cosine in cosines.items() if cosine >= at_least and seq != memory.seq]
    found = result_details.winners(close[:count])
    return [(found[seq], cosines[seq]) for seq in close if seq in found]


def _embed(search: Search, query: ranking.Query, embedder: Embedder) -> Embedding | None:
    if search.search_type == SearchType.KEYWORD:
        return None
    try:
        return query.embedded(embedder.embed_query)
    except EmbedderUnavailable:
        if search.search_type == SearchType.SEMANTIC:
            raise
        return None


def _index(
    space: SearchSpace, terms: Sequence[str], **options: bool
) -> AbstractContextManager[candidates.Index]:
    if parts := cache.parts_of(space):
        return nullcontext(CachedIndex(parts, space, terms))
    return postgres_index.opened(space, terms, **options)


def _hybrid(
    search: Search, judged: ranking.Judged, asked: Embedding | None, importance_weight: float
) -> tuple[list[Hit], bool]:
    """The hits, and whether they had to do without the reranker that was asked for."""
    query, pool, details = judged.chosen.query, judged.chosen.pool, judged.details

    def rank(judged: ranking.Judged) -> list[ranking.Ranked]:
        return ranking.rank(
            judged,
            # More than are asked for, as the steps that read their text may yet lift one.
            limit=max(search.limit, reranker.DEPTH if search.rerank else conflicts.NEW),
            weight=importance_weight,
            distinct=search.distinct,
            explain=search.explain,
        )

    results, memories = _with_memories(rank(judged), pool, search)
    read = max(conflicts.IN_VIEW, reranker.DEPTH)
    texts = [words_of(memories[result.row].content) for result in results[:read]]
    reranker_failed = False
    if search.rerank and results:
        best = texts[: reranker.DEPTH]
        if (opinions := reranker.opinions(query.question, best)) is not None:
            results = reranking.rescored(judged, results, best, opinions, rank)
        else:
            reranker_failed, most = True, max(search.limit, conflicts.NEW)
            results, texts = results[:most], texts[:most]
    results = ranking.resolve(judged, results, texts)[: search.limit]
    return _hits(results, memories, details, asked), reranker_failed


def _by_one_score(
    search: Search,
    pool: ranking.Pool,
    asked: Embedding | None,
    details_of: Callable[[Integers], ranking.Details],
) -> list[Hit]:
    """By cosine alone or, without `asked`, by BM25 alone."""
    scores = ranking.semantic_scores(pool) if asked else ranking.keyword_scores(pool)
    best = np.lexsort((pool.seq, scores))[::-1][: max(first_pass.SHORTLIST, 2 * search.limit)]
    rows = np.union1d(best[scores[best] > 0], pool.rows_of(search.related))
    details = details_of(rows)
    ranked = ranking.rank_by_one_score(pool, rows, scores, details, limit=search.limit)
    results, memories = _with_memories(ranked, pool, search)
    return _hits(results, memories, details, asked)


def _with_memories(
    results: list[ranking.Ranked], pool: ranking.Pool, search: Search
) -> tuple[list[ranking.Ranked], dict[int, Memory]]:
    """The results whose memory is still there, and those memories by their row in the pool."""
    rows = [result.row for result in results]
    seqs = pool.seq[rows].tolist()
    by_seq = result_details.winners(seqs, search.only)
    memories = {row: by_seq[seq] for row, seq in zip(rows, seqs, strict=True) if seq in by_seq}
    return [result for result in results if result.row in memories], memories


def _hits(
    results: list[ranking.Ranked],
    memories: dict[int, Memory],
    details: ranking.Details,
    asked: Embedding | None,
) -> list[Hit]:
    # By place in the shortlist. A memory that has no vector yet has zeros for one.
    vectors = details.vectors if asked and details.vectors is not None else np.zeros((0, 0))
    cosines = (vectors @ asked.vectors[0]).tolist() if asked and vectors.size else []
    hits = []
    for result in results:
        memory, cosine = memories[result.row], cosines[result.place] if cosines else 0
        guess = [memories[row].id for row in result.guess or ()]
        hit = Hit(
            memory=memory,
            content=memory.content,
            score=result.score,
            explain=result.explain,
            standing=result.standing,
            outdated_by=None if result.outdated_by is None else memories[result.outdated_by].id,
            guess={"earlier": guess[0], "later": guess[1]} if guess else None,
            similarity=cosine or None,
            vector=vectors[result.place] if cosine else None,
        )
        hits.append(hit)
    return hits
