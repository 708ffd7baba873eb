"""One search from end to end: scope, candidates, a shortlist, its details, the ranking."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime

import numpy as np

from memories import decay, profiles
from memories.access import EVERYTHING, Caller
from memories.errors import EmbedderUnavailable
from memories.filters import Filters
from memories.models import Memory, Profile
from memories.search import candidates, embedders, finalists, ranking, registry, scope
from memories.search.embedders import Embedding
from memories.search.finalists import Finalist
from memories.search.ranking.first_pass import SHORTLIST
from memories.search.scope import Scope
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


@dataclass(frozen=True, slots=True)
class Hit:
    memory: Memory
    # The memory's content, or the part of it that fits a token budget.
    content: str
    score: float
    explain: dict[str, dict[str, float]] | None = None


@dataclass(slots=True)
class Found:
    hits: list[Hit]
    profile: Profile
    degraded: bool = False
    truncated: bool = False


def run(search: Search, *, by: Caller, now: datetime) -> Found:
    """The best memories for a search. It changes nothing."""
    by.readable(search.filters.namespace)
    embedder, asked = embedders.get(search.model), None
    try:
        if search.search_type != SearchType.KEYWORD:
            asked = embedder.embed_query(search.query)
    except EmbedderUnavailable:
        if search.search_type == SearchType.SEMANTIC:
            raise
    named = [name for name in search.filters.namespace if name != EVERYTHING]
    model = registry.id_of(embedder)
    with scope.opened(search.filters, model=model, as_of=search.as_of, by=by, now=now) as within:
        profile = profiles.resolve(by.actor, named[0] if named else by.actor)
        hits = _hits(search, within, asked, profile, now) if within.entries else []
    return Found(hits, profile, degraded=asked is None and search.search_type == SearchType.HYBRID)


def _hits(
    search: Search, within: Scope, asked: Embedding | None, profile: Profile, now: datetime
) -> list[Hit]:
    # While a new model fills in, keywords find the memories that it hasn't reached.
    by_meaning = search.search_type == SearchType.SEMANTIC and not within.filling
    hybrid = not by_meaning and search.search_type != SearchType.KEYWORD
    query = ranking.Query.parse(search.query, now)
    vector = None if asked is None else asked.vectors[0]
    judged = finalists.judgments(within, vector) if hybrid and vector is not None else {}
    also = search.related.union(judged)
    terms = [] if by_meaning else query.terms
    seqs, pool = candidates.gather(within, terms, vector, limit=search.limit, also=also)
    if not len(seqs):
        return []
    include = candidates.places_of(seqs, np.fromiter(also, np.int64))[0].tolist() if also else []

    if hybrid:
        chosen = ranking.shortlist(query, pool, limit=search.limit, include=include)
        rows = chosen.rows
    else:
        scores = ranking.semantic_scores(pool) if by_meaning else ranking.keyword_scores(pool)
        best = np.argsort(scores, kind="stable")[::-1][: max(SHORTLIST, 2 * search.limit)]
        rows = np.union1d(best[scores[best] > 0], np.array(include, np.intp))
    shortlisted = finalists.load(within, seqs[rows].tolist(), profile)
    details = _details(shortlisted, judged, search.related, now)

    if hybrid:
        weight = ranking.importance_weight(
            relevance=profile.relevance.mean, salience=profile.salience.mean
        )
        ranked = ranking.rank(
            chosen,
            details,
            asked,
            limit=search.limit,
            weight=weight,
            distinct=search.distinct,
            explain=search.explain,
        )
    else:
        ranked = ranking.rank_by_one_score(pool, rows, scores, details, limit=search.limit)
    return [
        Hit(finalist.memory, finalist.memory.content, result.score, result.explain)
        for result in ranked
        if (finalist := shortlisted[result.place])
    ]


def _details(
    shortlisted: list[Finalist | None],
    judged: dict[int, list[tuple[float, float]]],
    related: Collection[int],
    now: datetime,
) -> ranking.Details:
    here = [(place, each) for place, each in enumerate(shortlisted) if each]
    return ranking.Details(
        importance=np.array([decay.importance_at(f.memory, now) if f else 0 for f in shortlisted]),
        tokens=[each.tokens if each else b"" for each in shortlisted],
        posteriors={place: each.posterior for place, each in here if each.posterior},
        judgements={place: judged[f.memory.seq] for place, f in here if f.memory.seq in judged},
        related=[place for place, each in here if each.memory.seq in related],
        gone=[place for place, each in enumerate(shortlisted) if not each],
    )
