"""The signals that are cheap enough for every memory in the pool, and the shortlist they make."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from memories.ranking import bm25, cues, threads, weights
from memories.ranking.inputs import Floats, Integers, Mask, Pool
from memories.ranking.query import Query
from memories.text import terms, traits

SHORTLIST = 60
COPIES = 3

# Meaning and keywords in one number, which orders the standing memories.
MATCH_MEANING, MATCH_KEYWORDS = 0.9, 5.0
# What a term counts for in each close neighbour, and in a question just before.
BORROWED = np.array([0.2, 0.2, 0.3, 0.1], dtype=np.float32)
BORROWED_FROM_QUESTION = 0.8

UNSEEN_TERM = 0.3  # a term that no memory holds is rare, but mostly just the asker's wording
LONG = 40  # in terms. A longer text holds some of any query's words by chance
USUAL_DEVIATION = 0.1  # of cosines, assumed until there are enough to measure it
DAYS_EARLY, DAYS_LATE = 2, 7  # things are told after they happen more often than before
# Of the standing memories, the one at this place in relevance gains half as much as the first.
STANDING_HALVED_AT = 3

Signals = dict[str, Floats]


@dataclass(frozen=True, slots=True)
class Shortlist:
    query: Query
    pool: Pool
    rows: Integers  # of the pool
    term_weights: Floats  # adding up to 1
    # The rest follow `rows`. A signal that the query gives no cause for is left out.
    signals: Signals
    points: Floats
    beside: Integers
    talk: Floats
    trust: Floats
    coverage: Floats  # the share of the query's terms that each holds, by their rarity


def shortlist(
    query: Query,
    pool: Pool,
    *,
    limit: int,
    include: Sequence[int] | Integers = (),
    size: int = SHORTLIST,
) -> Shortlist:
    """The rows worth a closer look, and those in `include`. The pool must not be empty."""
    rarity = _rarity(pool) * query.emphasis
    term_weights = _shares(rarity * np.where(pool.holders, 1, UNSEEN_TERM))
    has_vector = pool.cosine == pool.cosine  # not NaN
    meaning = _standardised(pool.cosine, has_vector, pool)
    keywords = _bm25(pool.frequencies, term_weights, pool)
    match = MATCH_MEANING * meaning + MATCH_KEYWORDS * keywords
    line, talk = threads.Line(pool), threads.talk(pool)
    close = line.neighbours(count=threads.CLOSE)
    trust = threads.trust(close, meaning if has_vector.any() else _centred(match, pool), talk)
    excess = np.log(np.maximum(pool.length / LONG, 1))
    borrowed = _bm25(_borrowed_terms(pool, close, trust), term_weights, pool)
    answer_type = np.bitwise_count(pool.traits & query.wants)
    signals = {
        "meaning": meaning,
        "meaning_of_a_note": meaning * (1 - talk),
        "meaning_at_the_start": talk * np.where(has_vector, pool.first_cosine - pool.cosine, 0),
        "keywords": keywords,
        "keywords_in_long_text": keywords * excess,
        "borrowed_keywords": (borrowed - keywords) / (1 + excess) ** 2,
        "answer_type": answer_type,
        "answer_type_of_a_note": answer_type * (1 - talk),
        "note": 1 - talk,
        **_exact_terms(query, pool, term_weights),
        **_speaker(query, pool, talk),
        **_standing(pool, match),
        **_dates(query, pool),
    }
    table = np.array(list(signals.values()), np.float32)
    points = weights.of(tuple(signals), query.mode, closely=False) @ table
    # With no vector to go by, only a shared word makes a memory a result.
    eligible = np.flatnonzero(has_vector | (keywords > 0))
    rows = _best(pool, points, eligible, max(size, limit + limit // 4))
    if len(include):
        rows = np.union1d(rows, include)
    return Shortlist(
        query,
        pool,
        rows,
        term_weights,
        signals=dict(zip(signals, table.take(rows, axis=1), strict=True)),
        points=points[rows],
        beside=line.neighbours(rows),
        talk=talk[rows],
        trust=trust[rows],
        coverage=_shares(rarity) @ (pool.frequencies.take(rows, axis=1) > 0),
    )


def keyword_scores(pool: Pool) -> Floats:
    """Plain BM25, as a share of the most that the query could score."""
    return _bm25(pool.frequencies, _shares(_rarity(pool)), pool) / (bm25.K1 + 1)


def semantic_scores(pool: Pool) -> Floats:
    """Plain cosine. Below 0.01 it is squeezed to stay above 0 and in order; 0 means no vector."""
    return np.nan_to_num(np.maximum(np.minimum(pool.cosine, 1), (pool.cosine + 1.01) / 102))


def _rarity(pool: Pool) -> Floats:
    return bm25.rarity(pool.holders, pool.total)


def _shares(values: Floats) -> Floats:
    return values / (values.sum() or 1)


def _bm25(frequencies: Floats, term_weights: Floats, pool: Pool) -> Floats:
    return term_weights @ bm25.saturation(frequencies, pool.length, pool.mean_length)


def _typical(values: Floats, pool: Pool) -> Floats:
    """The values of the rows that stand for the whole search space."""
    return values if pool.sample is None or not pool.sample.any() else values[pool.sample]


def _centred(values: Floats, pool: Pool) -> Floats:
    return values - _typical(values, pool).mean()


def _standardised(cosine: Floats, has_vector: Mask, pool: Pool) -> Floats:
    """Standard deviations above the search space's mean, and 0 where there is no vector."""
    known = _typical(cosine, pool)
    known = known[known == known]
    mean = float(known.sum()) / max(len(known), 1)
    squares = float(np.vdot(known - mean, known - mean))
    deviation = math.sqrt((squares + 10 * USUAL_DEVIATION**2) / (len(known) + 10))
    return np.where(has_vector, (cosine - mean) / deviation, 0)


def _borrowed_terms(pool: Pool, close: Integers, trust: Floats) -> Floats:
    """With those of its close neighbours: "Blue" answers "What colour is your car?"."""
    shares = BORROWED[:, None] * trust
    is_reply = pool.has(traits.ASKS).take(close[threads.PREVIOUS])
    shares[threads.PREVIOUS] = np.where(is_reply, BORROWED_FROM_QUESTION, BORROWED[0]) * trust
    return pool.frequencies + (threads.of(pool.frequencies, close) * shares).sum(axis=1)


def _speaker(query: Query, pool: Pool, talk: Floats) -> Signals:
    assistant = pool.author == cues.ASSISTANT
    user, named = pool.author == cues.USER, np.zeros(len(assistant), bool)
    if query.names:
        # The first author that the query names is mostly its subject.
        matches = np.array(query.names)[:, None] == pool.author
        named = matches[matches.any(axis=1).argmax()] & ~user
    by_the_user = user & (query.about_the_user and not named.any())
    if (talk * (pool.author != 0) * ~(user | assistant)).any():
        named |= by_the_user  # one speaker among others
    return {
        "named_author": named * 1.0,
        "by_the_user": by_the_user * 1.0,
        "assistant": assistant * talk * (query.speaker != cues.ASSISTANT),
        "asked_speaker": assistant * {cues.ASSISTANT: 1, cues.USER: -1}.get(query.speaker, 0),
        "own_words": talk * pool.has(traits.FIRST_PERSON) * ~assistant,
    }


def _standing(pool: Pool, match: Floats) -> Signals:
    """Only the few closest gain much, or a store of rules would answer everything with them."""
    rows = np.flatnonzero(cues.is_standing(pool.traits, pool.author))
    rows = rows[np.argsort(-match[rows], kind="stable")]
    signals: Signals = {}
    for name, chosen in (("standing", rows), ("rule", rows[pool.has(traits.RULE)[rows]])):
        signals[name] = np.zeros(len(match))
        signals[name][chosen] = 1 / (1 + np.arange(len(chosen)) / STANDING_HALVED_AT)
    return signals


def _exact_terms(query: Query, pool: Pool, term_weights: Floats) -> Signals:
    """For terms that the default model can't tell apart: codes, and words in other scripts."""
    signals = {}
    if foreign := [place for place, term in enumerate(query.terms) if not term.isascii()]:
        signals["foreign_words"] = term_weights[foreign] @ (pool.frequencies[foreign] > 0)
    if codes := [place for place, term in enumerate(query.terms) if terms.is_identifier(term)]:
        # One that many memories hold, such as "python3", is a word like any other.
        rarity = np.minimum(1, 5 / np.maximum(pool.holders[codes], 1))
        rarity *= np.minimum(query.emphasis[codes], 1)
        signals["identifier"] = (_shares(term_weights[codes]) * rarity) @ (
            pool.frequencies[codes] > 0
        )
    return signals


def _dates(query: Query, pool: Pool) -> Signals:
    """Being written or reworded within a period that the query names, and near one."""
    if not query.periods:
        return {}
    starts, ends = np.array(query.periods).T[:, :, None, None]
    moments = np.array([pool.created_at, pool.created_at + pool.reworded_after])
    early, late = (starts - moments) / DAYS_EARLY, (moments - ends) / DAYS_LATE
    days = np.maximum(early, late).min(axis=(0, 1)) / 86_400
    return {
        "in_period": 1.0 * (days <= 0),
        "near_period": np.exp(-np.clip(days, 0, 50)),
        # "What did I do yesterday?" asks for nothing but its date.
        "date_alone": 1.0 * (days <= 0) * (query.emphasis.max(initial=0) < 1),
    }


def _best(pool: Pool, points: Floats, rows: Integers, count: int) -> Integers:
    """The `count` best of `rows`, with room made where copies of one text would fill the list."""
    if len(rows) <= count:
        return rows
    best = rows[np.argpartition(-points[rows], count)[:count]]
    if len(set(pool.fingerprint[best].tolist())) > count - COPIES:
        return best
    distinct: list[int] = []
    spare: list[int] = []
    copies: Counter[int] = Counter()
    for row in rows[np.lexsort((-pool.created_at[rows], -points[rows]))].tolist():
        copies[pool.fingerprint[row]] += 1
        (distinct if copies[pool.fingerprint[row]] == 1 else spare).append(row)
        if len(distinct) == count:
            break
    return np.array(distinct + spare[:count])
