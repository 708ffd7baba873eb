"""Long text in passages: to embed all of it, and to return the part that answers a query."""

import math
import re
from collections import Counter
from collections.abc import Iterator
from itertools import pairwise

from memories.search.terms import UNSPACED, document_terms, query_terms

# One match is about one token of a language model: a short word or a piece of a long one, up to
# three digits, or any other single character.
_TOKEN = re.compile(rf"[A-Za-z]{{1,7}}|\d{{1,3}}|[^\W\d_{UNSPACED}]{{1,3}}|\S")
_SENTENCE_END = frozenset(".!?\u3002\uff01\uff1f")


def count_tokens(text: str) -> int:
    """An estimate of the tokens that a text takes in a prompt. It needs no model."""
    return len(_TOKEN.findall(text))


def split(text: str, size: int) -> list[str]:
    """Passages of at most `size` tokens that overlap, and begin and end with sentences if they can.

    Text that fits is one passage, unchanged.
    """
    if len(text) <= size or count_tokens(text) <= size:
        return [text]
    return [text[start:end] for start, end in _windows(text, size)]


def best_passage(content: str, query: str, max_tokens: int) -> str:
    """The stretch of `content` within `max_tokens` that has the most of the query's rarer terms."""
    if max_tokens < 1:
        return ""
    candidates = split(content, max_tokens)
    if len(candidates) == 1:
        return candidates[0]
    wanted = set(query_terms(query))
    matches = [wanted & document_terms(passage).keys() for passage in candidates]
    holders = Counter(term for found in matches for term in found)
    scores = [
        sum(math.log(1 + len(candidates) / holders[term]) for term in found) for found in matches
    ]
    return candidates[scores.index(max(scores))]


def _windows(text: str, size: int) -> Iterator[tuple[int, int]]:
    spans = [match.span() for match in _TOKEN.finditer(text)]
    strengths = [0, *(_break_strength(text, a[1], b[0]) for a, b in pairwise(spans))]
    first = 0
    while first + size < len(spans):
        # `max` takes the first of equals: the latest good end, then the earliest good start.
        end = max(range(first + size, first + size // 2, -1), key=strengths.__getitem__)
        yield spans[first][0], spans[end - 1][1]
        starts = range(end - (end - first) // 3, end)
        first = max(starts, key=strengths.__getitem__, default=end)
    yield spans[first][0], spans[-1][1]


def _break_strength(text: str, left_end: int, right_start: int) -> int:
    """How well a gap between tokens suits a cut: 2 between sentences, 1 between words."""
    gap, last = text[left_end:right_start], text[left_end - 1]
    if "\n" in gap or (last in _SENTENCE_END and (gap or not last.isascii())):
        return 2
    return 1 if gap else 0
