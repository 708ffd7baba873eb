"""From points to the score that callers see, and the order of the results."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from memories.ranking import cues, threads
from memories.ranking.first_pass import Shortlist
from memories.ranking.inputs import Details, Floats, Integers, Pool
from memories.ranking.second_pass import ALL_TERMS, Judged
from memories.text import traits
from memories.vocabulary import RELEVANCE_PRIOR, SALIENCE_PRIOR

# The documented `min_score`, for the default model.
MIN_SCORE = 0.3

# A memory this many points behind the best has 1/e of its relevance.
POINTS_SCALE = 12.0
# The evidence at which a query is as likely answered as not, and how fast that changes.
EVIDENCE_MIDPOINT, EVIDENCE_SCALE = 0.325, 0.08

IMPORTANCE_WEIGHT, IMPORTANCE_BOUNDS = 0.15, (0.08, 0.2)
RECENCY_WEIGHT, RECENCY_DAYS = 0.01, 90
# Feedback counts in full for the same query, and not at all at this cosine or below.
REWORDING = 0.8
# Praise this sure puts a memory level with the best. One `useful` for the same query gives 0.96.
LEVEL_WITH_BEST, FEEDBACK_DOWN = 0.8, 0.6
# Leaves room above the best for one that is praised.
HIGHEST = 0.99
DISPUTED = 0.8
RELATED_UP = 0.4
# Enough to decide between equals, whatever their importance.
ELSEWHERE = 0.94

FACTORS = {
    "relevance": "How well it answers the question",
    "importance": "Its importance, decayed to now",
    "recency": "Its age",
    "posterior": "All feedback on it",
    "disputed": "It was last marked as wrong",
    "scope": "It lies outside the caller's project",
    "feedback": "Feedback on this question and its rewordings",
    "currency": "It is taken for a later value of a fact",
}


@dataclass(frozen=True, slots=True)
class Ranked:
    place: int  # in the shortlist and its details
    row: int  # in the pool
    score: float
    # If asked for: `factors`, which multiply to the score, and the `points` behind `relevance`.
    explain: dict[str, dict[str, float]] | None = None
    standing: bool = False  # an instruction or a preference
    outdated_by: int | None = None  # the row of a later result that gives another value
    # If a guess that a fact has changed lifted it: the rows of the earlier and the later statement.
    guess: tuple[int, int] | None = None


def importance_weight(*, relevance: float, salience: float) -> float:
    """How much importance counts, given the means of a profile's two posteriors."""
    shift = (salience / SALIENCE_PRIOR.mean) / (relevance / RELEVANCE_PRIOR.mean)
    return min(max(IMPORTANCE_WEIGHT * shift, IMPORTANCE_BOUNDS[0]), IMPORTANCE_BOUNDS[1])


def rank(
    judged: Judged,
    *,
    limit: int,
    weight: float = IMPORTANCE_WEIGHT,
    distinct: bool = True,
    explain: bool = False,
) -> list[Ranked]:
    """Hybrid results, best first."""
    chosen, details = judged.chosen, judged.details
    age = np.maximum(chosen.query.now - chosen.pool.worded_at(chosen.rows), 0)
    age /= RECENCY_DAYS * 86_400
    factors = {
        "relevance": _relevance(chosen, judged),
        "importance": _importance(details, weight),
        "recency": 1 - RECENCY_WEIGHT * age / (1 + age),
        "posterior": _posterior(details),
    }
    for name, places, factor in (
        ("disputed", details.disputed, DISPUTED),
        ("scope", details.elsewhere, ELSEWHERE),
    ):
        if places:
            factors[name] = np.ones(len(age))
            factors[name][list(places)] = factor
    score = np.minimum(math.prod(factors.values()), HIGHEST)
    factors["feedback"] = _feedback(score, details)
    score = score * factors["feedback"]
    # That boost decides who is a result, and `conflicts.resolve` applies it last of all.
    boosted = score * _related(score, details)
    places = _order(chosen.pool, chosen.rows, boosted, details, distinct)[:limit]
    rows, scores = chosen.rows.tolist(), score.tolist()
    standing = cues.is_standing(chosen.pool.traits, chosen.pool.author)[chosen.rows].tolist()
    explained = {"factors": factors, "points": judged.by_group()} if explain else None
    return [
        Ranked(
            place, rows[place], scores[place], explained and _at(place, explained), standing[place]
        )
        for place in places
    ]


def rank_by_one_score(
    pool: Pool, rows: Integers, scores: Floats, details: Details, *, limit: int
) -> list[Ranked]:
    """Semantic or keyword results among `rows`, given the whole pool's scores."""
    score = scores[rows] * _importance(details, IMPORTANCE_WEIGHT)
    score = score * _related(score, details)
    places = [place for place in _order(pool, rows, score, details, False) if score[place] > 0]
    return [Ranked(place, int(rows[place]), float(score[place])) for place in places[:limit]]


def _relevance(chosen: Shortlist, judged: Judged) -> Floats:
    """From 0 to 1, in the order of the points.

    Points only compare memories, and the best of a bad lot has as many as a real answer. So the
    level comes from evidence that means the same for every query. A memory is credited with the
    evidence of any that it outranks, and a reply with that of its question.
    """
    total = judged.points
    words, cosine = chosen.term_weights @ judged.similar, chosen.pool.cosine[chosen.rows]
    evidence = np.where(cosine == cosine, (words + cosine) / 2, words)
    evidence = np.maximum(evidence, ALL_TERMS * chosen.coverage)
    evidence += chosen.signals.get("identifier", 0) / 2
    evidence = np.maximum(evidence, ALL_TERMS * chosen.signals.get("date_alone", 0))
    evidence = np.maximum(evidence, _of_questions(chosen, evidence))
    rising = np.lexsort((-evidence, total))
    evidence[rising] = np.maximum.accumulate(evidence[rising])
    confidence = 1 / (1 + np.exp((EVIDENCE_MIDPOINT - evidence) / EVIDENCE_SCALE))
    return confidence * np.exp((total - total.max()) / POINTS_SCALE)


def _of_questions(chosen: Shortlist, evidence: Floats) -> Floats:
    """For each reply to a shortlisted question, that question's evidence."""
    asked = np.zeros(len(chosen.pool.length) + 1)
    asked[chosen.rows] = evidence * chosen.pool.has(traits.ASKS)[chosen.rows]
    return chosen.trust * asked.take(chosen.beside[threads.PREVIOUS])


def _importance(details: Details, weight: float) -> Floats:
    return 1 - weight * (1 - details.importance)


def _posterior(details: Details) -> Floats:
    factor = np.ones(len(details.importance))
    for place, (alpha, beta) in details.posteriors.items():
        seen = alpha + beta - 2
        factor[place] = 1 + 0.3 * (alpha / (alpha + beta) - 0.5) * seen / (seen + 16)
    return factor


def _feedback(score: Floats, details: Details) -> Floats:
    """Praise lifts a memory up to the best and then past it. Blame takes part of its score."""
    factor, best = np.ones(len(score)), score.max()
    for place, judgements in details.judgements.items():
        verdict, own = _verdict(judgements), score[place]
        if verdict > 0:
            top = best + (1 - best) * (0.5 + 0.4 * own / best)
            factor[place] = np.interp(verdict, [0, LEVEL_WITH_BEST, 1], [own, best, top]) / own
        else:
            factor[place] = 1 + FEEDBACK_DOWN * verdict
    return factor


def _verdict(judgements: Sequence[tuple[float, float]]) -> float:
    """From -1 to 1. No amount of feedback on a distant query outweighs its distance."""
    close = [((min(cos, 1) - REWORDING) / (1 - REWORDING), w) for cos, w in judgements]
    close = [(closeness, weight) for closeness, weight in close if closeness > 0]
    nearest = max((closeness for closeness, _ in close), default=0)
    if not nearest:
        return 0
    return nearest * math.tanh(2 * sum(closeness * weight for closeness, weight in close) / nearest)


def related_boost(score: float) -> float:
    """It shrinks as the score nears 1, so it never takes it past."""
    return 1 + RELATED_UP * (1 - score)


def _related(score: Floats, details: Details) -> Floats:
    factor = np.ones(len(score))
    for place in details.related:
        factor[place] = related_boost(score[place])
    return factor


def _order(
    pool: Pool, rows: Integers, score: Floats, details: Details, distinct: bool
) -> list[int]:
    keys = (pool.seq[rows], pool.worded_at(rows), details.importance, score)
    places = [place for place in np.lexsort(keys)[::-1].tolist() if place not in details.gone]
    if not distinct:
        return places
    fingerprints = pool.fingerprint[rows].tolist()
    first: dict[int, int] = {}
    for place in places:
        first.setdefault(fingerprints[place], place)
    return list(first.values())


def _at(place: int, groups: dict[str, dict[str, Floats]]) -> dict[str, dict[str, float]]:
    return {
        group: {name: round(float(values[place]), 4) + 0.0 for name, values in columns.items()}
        for group, columns in groups.items()
    }
