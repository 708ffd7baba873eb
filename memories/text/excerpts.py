"""Cutting a text to a budget of tokens, without changing what it says."""

import math
import re
from collections import Counter
from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import filterfalse

from memories.text import outline
from memories.text.terms import document_terms

GAP = "…"
# A second place in the text is quoted if it matches the query at least this well, beside the best.
NEARLY_AS_GOOD = 0.5
# A sentence counts for what its heading matches too, at this share.
FROM_ABOVE = 0.5
# The most sentences that are tried in vain, which bounds the time that one cut takes.
MOST_MISSES = 8


class Excerpts:
    """The cuts of one text: whole sentences, each with the heading or lead-in that governs it.

    They hold the sentences with the most of the rarer `terms`, and then what surrounds the best
    one. `count` gives the tokens of a text.
    """

    def __init__(self, text: str, terms: Sequence[str], count: Callable[[str], int]) -> None:
        self.text, self.terms, self.count = text, terms, count

    def fits(self, budget: int) -> bool:
        # No token stands for this many characters, so a far longer text needn't be counted.
        return len(self.text) <= 8 * budget and self._tokens <= budget

    @cached_property
    def _tokens(self) -> int:
        return self.count(self.text)

    def within(self, budget: int, or_up_to: int = 0) -> str:
        """The text if it fits, or else a cut, or "". One sentence may take `or_up_to` tokens."""
        if self.fits(budget):
            return self.text
        steps = self._steps(budget, or_up_to)
        # Each step was costed alone, and the space between two may turn out to cost more.
        while steps:
            cut = self._joined(set().union(*steps))
            if self.count(cut) <= (budget if len(steps) > 1 else max(budget, or_up_to)):
                return cut
            steps.pop()
        return ""

    def _steps(self, budget: int, or_up_to: int) -> list[set[int]]:
        """The sentences to take, in the order of their claim: matches, then neighbours."""
        steps: list[set[int]] = []
        chosen: set[int] = set()

        def take(place: int) -> bool:
            nonlocal budget
            if not (more := self._with_needs(place) - chosen):
                return True
            cost = self.count(self._joined(more, with_space=bool(steps)))
            is_apart = steps and chosen.isdisjoint([min(more) - 1, max(more) + 1])
            cost += self._gap if is_apart else 0
            if cost > (budget if steps else max(budget, or_up_to)):
                return False
            budget -= cost
            steps.append(more)
            chosen.update(more)
            return True

        taken, misses = [], 0
        for place in self._ranked:
            if take(place):
                taken.append(place)
            elif (misses := misses + 1) == MOST_MISSES:
                break
        if not taken:
            return []
        # A heading comes only with what it heads.
        sides = [
            filterfalse(self._only_leads, places)
            for places in (range(taken[0] + 1, len(self._sentences)), range(taken[0] - 1, -1, -1))
        ]
        while sides:
            sides = [s for s in sides if (at := next(s, None)) is not None and take(at)]
        return steps

    @cached_property
    def _sentences(self) -> list[outline.Sentence]:
        return outline.sentences(self.text)

    @cached_property
    def _needed(self) -> set[int]:
        return {place for sentence in self._sentences for place in sentence.needs}

    @cached_property
    def _gap(self) -> int:
        return self.count(f"\n{GAP}\n")

    def _only_leads(self, place: int) -> bool:
        return self._sentences[place].leads and place in self._needed

    def _with_needs(self, place: int) -> set[int]:
        found, waiting = set(), [place]
        while waiting:
            if (place := waiting.pop()) not in found:
                found.add(place)
                waiting += self._sentences[place].needs
        return found

    def _joined(self, places: set[int], with_space: bool = False) -> str:
        parts: list[str] = []
        for place in sorted(places):
            sentence = self._sentences[place]
            space = self.text[self._sentences[place - 1].end if place else 0 : sentence.start]
            if place - 1 not in places and parts:
                _, newline, indent = space.rpartition("\n")
                space = f"\n{GAP}\n{indent}" if newline else f" {GAP} "
            parts += [space, self.text[sentence.start : sentence.end]]
        return "".join(parts if with_space else parts[1:])

    @cached_property
    def _ranked(self) -> list[int]:
        """The places worth quoting, best first. With no match at all, that is the first."""
        own = self._scores()
        scores = {}
        above = [0.0] * len(own)
        for place, sentence in enumerate(self._sentences):
            leading = (need for need in sentence.needs if need < place and self._only_leads(need))
            above[place] = max((own[need] + above[need] for need in leading), default=0)
            if not self._only_leads(place):
                scores[place] = own[place] + FROM_ABOVE * above[place]
        if not (best := max(scores.values(), default=0)):
            return list(scores)[:1]
        good = [place for place, score in scores.items() if score >= NEARLY_AS_GOOD * best]
        return sorted(good, key=lambda place: -scores[place])

    def _scores(self) -> list[float]:
        texts = [self.text[sentence.start : sentence.end] for sentence in self._sentences]
        wanted = set(self.terms)
        # Finding the terms of every sentence would take longer than the search did.
        hint = re.compile("|".join(re.escape(term[:3]) for term in wanted) or "$^")
        matches = [
            wanted & document_terms(text).keys()
            if wanted and (hint.search(text.lower()) or not text.isascii())
            else set()
            for text in texts
        ]
        holders = Counter(term for found in matches for term in found)
        weights = {term: math.log(1 + len(texts) / count) for term, count in holders.items()}
        return [sum(map(weights.__getitem__, found)) for found in matches]
