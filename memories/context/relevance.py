"""Which results of a search bear on the query, and how much.

A search's score says how far a memory stands out from the others, so something always scores
well. Here the plain cosine is asked for a second opinion. The constants are for the default
model. With one whose cosines are higher, the score decides alone.
"""

from collections.abc import Sequence, Set
from operator import itemgetter

from memories.context.items import Item
from memories.ranking.query import Mode, Query
from memories.text.terms import is_identifier, spelled

# The best result needs this score. Another note, or another conversation's best turn, needs this
# share of the best score and, unless its cosine is close, that score too.
ANSWERED, SHARE_TO_OPEN = 0.2, 0.25
# The other turns of such a conversation need this score.
WEAKEST = 0.1
# The cosine of texts that have nothing in common, and the one below which a score is cut.
UNRELATED, CLOSE = 0.1, 0.45
# With no more results than this, the best score is raised to the closest cosine less the margin.
FEW_RESULTS, MARGIN = 20, 0.15
# Where the closest result is closer still, the cut begins at this share of its cosine.
SHARE_OF_CLOSEST = 0.85
# A long text costs more of the budget, so more is asked of it. Between these lengths that rises.
SHORT_CHARS, LONG_CHARS = 150, 300
# The score is cut by the cosine's shortfall, raised to this power for a short and a long text.
SHORT_POWER, LONG_POWER = 0.5, 4
# Unless its cosine is close, a long turn needs this many times the score of a short one.
LONG_NEEDS = 2
# In the best conversation only this power of the cut applies, since a turn such as "No, use 30"
# matters there. The others' turns are cut by this power of how far they are behind it.
MILDLY = 0.25


def of(candidates: Sequence[Item], query: Query, asked: Set[str]) -> dict[Item, float]:
    """The candidates that are relevant, best first. A conversation stands or falls as a whole."""
    scores = _checked_scores(candidates, query, asked)
    # Small talk must not set the bar.
    telling = (item for item in scores if item.informs or item.wording.asked)
    leader = next(telling, None)
    if leader is None or (best := scores[leader]) < ANSWERED:
        return {}
    leads = {leader.group: best}
    for item, score in scores.items():
        if item.group not in leads and best >= score >= _needed_to_open(item, best):
            leads[item.group] = score
    found = {}
    for item, score in scores.items():
        if item.group == leader.group:
            found[item] = max(score, score**MILDLY * (item.score or 0) ** (1 - MILDLY))
        elif item.group in leads:
            found[item] = score * (leads[item.group] / best) ** MILDLY
    return _best_first({item: value for item, value in found.items() if value >= WEAKEST})


def _needed_to_open(item: Item, best: float) -> float:
    if item.similarity is None or item.similarity >= CLOSE:
        return SHARE_TO_OPEN * best
    return max(SHARE_TO_OPEN * best, ANSWERED) * by_length(item, 1, LONG_NEEDS)


def _checked_scores(candidates: Sequence[Item], query: Query, asked: Set[str]) -> dict[Item, float]:
    """Each score, cut where the cosine doesn't bear it out."""
    top = max((item.score or 0 for item in candidates), default=0)
    closest = max((item.similarity or 0 for item in candidates[:10]), default=0)
    # In a small store on one topic nothing stands out, though all of it may be close.
    lift = max(1, (closest - MARGIN) / top) if top and len(candidates) <= FEW_RESULTS else 1
    # What happened "yesterday" is found by its date, and a summary wants a topic's far ends too.
    is_exempt = query.periods or query.mode == Mode.OVERVIEW
    close = 0 if is_exempt else max(CLOSE, SHARE_OF_CLOSEST * closest)
    names = {term for term in query.terms if term in query.literal or is_identifier(term)}
    scores = {}
    for item in candidates:
        if (score := lift * (item.score or 0)) < WEAKEST:
            continue
        if item.similarity is not None and max(item.similarity, 0) < close:
            score *= _agreement(item, max(item.similarity, 0) / close, names)
        scores[item] = ANSWERED if score < ANSWERED and _holds_all(item, asked) else score
    return _best_first(scores)


def _agreement(item: Item, closeness: float, names: Set[str]) -> float:
    # The model knows no names, and a preference shares little with what it should steer.
    if any(_holds_all(item, {name}) for name in names):
        return 1
    if item.is_standing and not is_unrelated(item) and item.wording.is_liking:
        return 1
    return float(closeness ** by_length(item, SHORT_POWER, LONG_POWER))


def is_unrelated(item: Item) -> bool:
    return item.similarity is not None and item.similarity < UNRELATED


def _holds_all(item: Item, terms: Set[str]) -> bool:
    text = item.row.content.lower()
    return bool(terms) and all(spelled(term) in text for term in terms)


def by_length(item: Item, short: float, long: float) -> float:
    """The first value for a short text, the second for a long one, and in between a blend."""
    share = (len(item.row.content) - SHORT_CHARS) / (LONG_CHARS - SHORT_CHARS)
    return short + (long - short) * min(max(share, 0), 1)


def _best_first(scores: dict[Item, float]) -> dict[Item, float]:
    return dict(sorted(scores.items(), key=itemgetter(1), reverse=True))
