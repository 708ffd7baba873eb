"""Which results of a search bear on the query, and how much.

A search's score says how far a memory stands out from the others, so something always scores
well. Here the plain cosine is asked for a second opinion. The constants are for the default
model. One whose cosines are higher lets more through, and never less.
"""

from collections.abc import Sequence, Set

from memories.context.items import Item
from memories.ranking.query import Query
from memories.text.terms import is_identifier

# If any result scores at least ANSWERED, those that score at least WEAKEST are considered.
ANSWERED, WEAKEST = 0.2, 0.1
# A conversation or a note is opened if its best turn has this share of the best score.
SHARE_TO_OPEN, LEAST_TO_OPEN = 0.25, 0.13
# The cosine of texts that have nothing in common, and the one below which a score is cut.
UNRELATED, CLOSE = 0.15, 0.45
# Where the closest result is closer still, the cut begins at this share of its cosine.
SHARE_OF_CLOSEST = 0.7
# A long text costs more of the budget, so more is asked of it. Between these lengths that rises.
SHORT_CHARS, LONG_CHARS = 150, 350
POWER0, POWER1, BULK, MIX = 0.5, 2.5, 1.5, 0.25


def of(candidates: Sequence[Item], query: Query, asked: Set[str]) -> dict[Item, float]:
    """The candidates that are relevant, best first. A conversation stands or falls as a whole."""
    top = max((item.score or 0 for item in candidates), default=0)
    closest = max((item.similarity or 0 for item in candidates[:10]), default=0)
    # In a small store on one topic nothing stands out, though all of it may be close.
    lift = max(top, closest - UNRELATED) / (top or 1)
    scores = {item: lift * (item.score or 0) for item in candidates}
    scores = {item: score for item, score in scores.items() if score >= WEAKEST}

    close = max(CLOSE, SHARE_OF_CLOSEST * closest)
    names = {term for term in query.terms if term in query.literal or is_identifier(term)}
    leads: dict[object, float] = {}
    bids: dict[object, float] = {}
    best = 0.0
    for item, lead in scores.items():
        if not query.periods:
            lead *= _agreement(item, close, names)
        if lead < ANSWERED and asked and all(term in item.lower for term in asked):
            lead = ANSWERED
        # Small talk must not set the bar. Other items are examined when their turn comes.
        if lead <= best or item.informs or item.wording.asked:
            best = max(best, lead)
            leads[item.group] = max(leads.get(item.group, 0), lead)
            bids[item.group] = max(bids.get(item.group, 0), lead / (1 + BULK * _length(item)))
    if best < ANSWERED:
        return {}
    least = max(SHARE_TO_OPEN * best, LEAST_TO_OPEN)
    opened = {group: lead for group, lead in leads.items() if lead == best or bids[group] >= least}
    found = {e: s * (opened[e.group] / best) ** MIX for e, s in scores.items() if e.group in opened}
    return dict(sorted(found.items(), key=lambda pair: -pair[1]))


def _agreement(item: Item, close: float, names: Set[str]) -> float:
    """From 0 to 1: how far the cosine bears out the score."""
    if item.similarity is None or item.similarity >= close:
        return 1
    # The model knows no names, and a preference shares little with what it should steer.
    if any(name in item.lower for name in names):
        return 1
    if item.is_standing and item.wording.is_liking:
        return 1
    return float((max(item.similarity, 0) / close) ** (POWER0 + POWER1 * _length(item)))


def _length(item: Item) -> float:
    """0 for a short text and 1 for a long one."""
    return min(max(len(item.text) - SHORT_CHARS, 0) / (LONG_CHARS - SHORT_CHARS), 1)
