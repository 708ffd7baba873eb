"""Ranking, as pure functions: columns in, an order out.

query = Query.parse(text, now)
asked = query.embedded(embedder.embed_query)      # `query.aim` gives the vector for the pool
chosen = shortlist(query, pool, limit=10)         # cheap signals, over the whole pool
judged = judge(chosen, details, asked)            # dear ones, over `chosen.rows`
results = rank(judged, limit=10)                  # points and factors make a score
results = resolve(judged, results, texts)         # a fact's later value goes first
"""

from memories.ranking.conflicts import resolve
from memories.ranking.cues import author_key, fingerprint
from memories.ranking.first_pass import Shortlist, keyword_scores, semantic_scores, shortlist
from memories.ranking.inputs import Details, Pool
from memories.ranking.query import Query
from memories.ranking.score import MIN_SCORE, Ranked, importance_weight, rank, rank_by_one_score
from memories.ranking.second_pass import Judged, judge

__all__ = [
    "MIN_SCORE",
    "Details",
    "Judged",
    "Pool",
    "Query",
    "Ranked",
    "Shortlist",
    "author_key",
    "fingerprint",
    "importance_weight",
    "judge",
    "keyword_scores",
    "rank",
    "rank_by_one_score",
    "resolve",
    "semantic_scores",
    "shortlist",
]
