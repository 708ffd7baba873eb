"""`max_tokens` for a list of results."""

from collections.abc import Sequence

from memories.embedding import tokens
from memories.text.excerpts import MOST_MISSES, Excerpts
from memories.text.terms import query_terms

# Less than this isn't worth dividing.
LEAST_TO_SHARE = 64
# Nor, once there is a result, is less than this worth cutting another for.
SHORTEST_CUT = 8


def within(texts: Sequence[str], query: str, budget: int) -> list[str]:
    """Each text whole, cut, or "" if it is left out. A long one gets half of what is left."""
    terms, kept, misses = query_terms(query), [], 0
    for place, text in enumerate(texts, 1):
        excerpts = Excerpts(text, terms, tokens.count)
        if not excerpts.fits(budget):
            is_hopeless = misses >= MOST_MISSES or (budget < SHORTEST_CUT and place > 1)
            share = budget if place == len(texts) or budget < LEAST_TO_SHARE else budget // 2
            text = "" if is_hopeless else excerpts.within(share, or_up_to=budget)
            misses += not text
        budget -= tokens.count(text)
        kept.append(text)
    return kept
