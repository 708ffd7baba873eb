"""The last step: of two results that give values for the same thing, the later one leads.

Where the wording proves it, the earlier is marked as outdated. Where it is only likely, as a small
fitted model judges, the two just change places, unless the earlier is clearly the better answer.
Nothing is ever hidden.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from django.utils.functional import cached_property

from memories.ranking import cues, late_interaction, weights
from memories.ranking.query import Mode, Query, Time
from memories.ranking.score import MIN_SCORE, Ranked, related_boost
from memories.ranking.second_pass import WHOLE, Judged
from memories.text import claims, traits

# The best few results are looked at as old values, and this many as new ones.
OLD, NEW = 3, 10
# Only this many of the best are compared at all.
IN_VIEW = 30
# Any two results this close have their wording compared, the closest pairs first.
ALIKE, MOST_COMPARED = 0.6, 6
# Two turns that announce no change are read only if they are this close, or this short together.
NEARLY_THE_SAME, SHORT_PAIR_CHARS = 0.85, 200
# In log odds. A pair below UNLIKELY isn't worth reading, one above LIKELY changes places, and
# above SURE "switched X to Y" counts as proof. Who asks about the past knows that something has
# changed, so LIKELY_IN_THE_PAST is enough then.
UNLIKELY, LIKELY_IN_THE_PAST, LIKELY, SURE = -2.5, -1.0, 0.0, 1.5
# A result this many points behind another isn't its successor, nor is one this close to it.
FURTHEST, SAME = 8.0, 0.999
# A result this many points ahead is clearly the better answer.
CLEARLY_AHEAD = 5.5
# The least mean of a note's cosines with the query and with the old value.
UNRELATED = 0.28
# Notes less close than UNLIKE are seldom about one thing, and below ON_ONE_THING more often not.
UNLIKE, ON_ONE_THING = 0.45, 0.5
# Memories of more words than this aren't compared word by word.
MOST_WORDS = 40
JUST_AHEAD = 1.001
VALUES = traits.TELLS_TIME | traits.COUNTS

Pair = tuple[int, int]


class Result(NamedTuple):
    """What comparing needs to know of one result."""

    worded_at: float
    seq: int
    namespace: int
    author: int
    traits: int
    cosine: float
    talk: float
    coverage: float
    points: float

    @property
    def announces_change(self) -> bool:
        return bool(self.traits & traits.ANNOUNCES_CHANGE)

    @property
    def speaks_for_itself(self) -> bool:
        """Among notes, who wrote one down matters only if they speak of themselves."""
        is_someone = self.author not in (cues.USER, cues.ASSISTANT)
        return self.talk > 0.5 or (is_someone and bool(self.traits & traits.FIRST_PERSON))


class Conflicts:
    """For one list of results. A pair names the old one and the new one by their index in it."""

    def __init__(self, judged: Judged, results: Sequence[Ranked], texts: Sequence[str]) -> None:
        chosen, pool = judged.chosen, judged.chosen.pool
        self.judged, self.query, self.texts = judged, chosen.query, texts
        self.places = np.array([result.place for result in results[:IN_VIEW]])
        self.rows = rows = chosen.rows.take(self.places)
        self.alike = judged.cosines.take(self.places, axis=0).take(self.places, axis=1)
        of_pool = pool.seq, pool.namespace, pool.author, pool.traits, pool.cosine
        columns = (
            pool.worded_at(rows),
            *(column.take(rows) for column in of_pool),
            *(column.take(self.places) for column in (chosen.talk, chosen.coverage, judged.points)),
        )
        self.results = list(map(Result, *(column.tolist() for column in columns)))
        self._claims: dict[int, list[claims.Claim]] = {}

    def claims_of(self, index: int) -> list[claims.Claim]:
        if index not in self._claims:
            self._claims[index] = claims.claims(self.texts[index])
        return self._claims[index]

    def may_replace(self, old: int, new: int) -> bool:
        """Whether it is later, and from the same namespace and the same mouth."""
        earlier, later = self.results[old], self.results[new]
        if earlier[:2] >= later[:2] or earlier.namespace != later.namespace:
            return False
        if earlier.author == later.author or not (earlier.author and later.author):
            return True
        return not (earlier.speaks_for_itself or later.speaks_for_itself)

    @cached_property
    def _possible(self) -> dict[Pair, float]:
        """The pairs among the best results that `may_replace` allows, with their cosines."""
        return {
            (old, new): alike
            for old, cosines in enumerate(self.alike[:OLD, :NEW].tolist())
            for new, alike in enumerate(cosines)
            if self.may_replace(old, new)
        }

    def candidates(self) -> list[Pair]:
        """The pairs worth a guess."""
        found = []
        for (old, new), alike in self._possible.items():
            earlier, later = self.results[old], self.results[new]
            is_near = earlier.points - later.points < FURTHEST and alike < SAME
            is_related = later.talk == 1 or (alike + later.cosine) / 2 >= UNRELATED
            if is_near and is_related and not self._lacks_an_exact_term(old, new):
                found.append((old, new))
        return found

    def _lacks_an_exact_term(self, old: int, new: int) -> bool:
        """A guess never passes over a name, a number or a foreign word that the query asks for."""
        query, chosen = self.query, self.judged.chosen
        # In a conversation, what was named once isn't named again.
        is_implied = self.results[new].talk == 1 and "identifier" not in chosen.signals
        if query.time == Time.EARLIER or is_implied:
            return False
        return any(
            held[self.rows[old]] and not held[self.rows[new]]
            for term, held in zip(query.terms, chosen.pool.frequencies, strict=True)
            if term in query.literal or not (term.isascii() and term.isalpha())
        )

    def keeps_its_lead(self, old: int, new: int) -> bool:
        """Whether the old one is clearly the better answer, which no guess may displace.

        No small model tells a reworded new value from another fact on the same subject.
        """
        earlier, later = self.results[old], self.results[new]
        if earlier.points - later.points > CLEARLY_AHEAD:
            return True
        if later.talk > 0.5 and not self._is_short(old, new):
            return False  # a long turn says many things, and is less like any one of them
        if later.announces_change and later.coverage >= earlier.coverage > 0:
            return False
        is_plainer = earlier.coverage > WHOLE > later.coverage
        return self.alike[old, new] < ON_ONE_THING or (is_plainer and not later.announces_change)

    def _is_short(self, old: int, new: int) -> bool:
        return len(self.texts[old]) + len(self.texts[new]) <= SHORT_PAIR_CHARS

    @cached_property
    def _best_and_fifth(self) -> tuple[float, float]:
        points = sorted(self.judged.points.tolist(), reverse=True)
        return max(result.points for result in self.results), points[: NEW // 2][-1]

    def signals(self, old: int, new: int) -> dict[str, float]:
        """What is known of a pair without reading it."""
        earlier, later, alike = self.results[old], self.results[new], self._possible[old, new]
        closest = max(0, *(each for (other, _), each in self._possible.items() if other == old))
        (best, fifth), talk = self._best_and_fifth, later.talk
        return {
            "bias": 1,
            "talk": talk,
            "unlike": max(UNLIKE - alike, 0) * (1 - talk),
            "not_the_closest": (alike - closest) * (1 - talk),
            "by_the_user": talk * (later.author == cues.USER),
            "in_a_request": talk * (self.query.mode == Mode.REQUEST),
            "old_rank": math.log1p(old),
            "old_behind": best - earlier.points,
            "new_stands_out": min(max(later.points - fifth, -3), 3),
            "announces_change": later.announces_change,
            "both_have_values": bool(earlier.traits & later.traits & VALUES),
            "same_hour": (later.worded_at - earlier.worded_at < 3_600) * (1 - talk),
        }

    def read(self, old: int, new: int) -> dict[str, float]:
        """What the wording of a pair adds."""
        valued = self.results[old].traits & VALUES and self.results[new].traits & VALUES
        earlier, later = (self.claims_of(old), self.claims_of(new)) if valued else ([], [])
        tokens = [self.judged.details.tokens[self.places[index]] for index in (old, new)]
        short = all(0 < len(each) <= MOST_WORDS * late_interaction.ROW_BYTES for each in tokens)
        answered = late_interaction.closest(tokens[0], tokens[1:])[0].mean() if short else 0
        differing = (
            min(self._on_the_query(first), self._on_the_query(second))
            for first in earlier
            for second in later
            if claims.kinds_that_differ([first], [second])
        )
        return {
            "answers_differ": max(differing, default=0),
            "compared": short,
            "old_words_answered": answered,
        }

    def _on_the_query(self, claim: claims.Claim) -> float:
        weighted = zip(self.query.terms, self.judged.chosen.term_weights.tolist(), strict=True)
        return sum(weight for term, weight in weighted if term in claim.words)

    def likely(self) -> dict[Pair, float]:
        """The log of the odds, for pairs in which the new one may be the old one's successor."""
        odds = {pair: _odds(self.signals(*pair)) for pair in self.candidates()}
        return {p: each + _odds(self.read(*p)) for p, each in odds.items() if each > UNLIKELY}

    def proven(self, likely: dict[Pair, float]) -> list[Pair]:
        close: list[Pair] = []
        olds, news = np.nonzero(self.alike >= ALIKE)
        for index in np.argsort(-self.alike[olds, news], kind="stable").tolist():
            old, new = int(olds[index]), int(news[index])
            # A long text says many things, and one later value doesn't outdate it.
            if self.may_replace(old, new) and len(self.texts[old]) < claims.READ_CHARS:
                close.append((old, new))
                if len(close) == MOST_COMPARED:
                    break
        pairs = dict.fromkeys([*close, *likely])
        return [pair for pair in pairs if self._is_proven(*pair, odds=likely.get(pair, 0))]

    def _is_proven(self, old: int, new: int, *, odds: float) -> bool:
        # Reading is slow, and long turns of a conversation that are just alike prove nothing.
        if not (
            self.results[new].announces_change
            or self.results[new].talk < 0.5
            or self.alike[old, new] >= NEARLY_THE_SAME
            or self._is_short(old, new)
        ):
            return False
        both = self.claims_of(old), self.claims_of(new)
        return claims.replaces(*both) or (odds > SURE and claims.switches_subject(*both))


def _odds(signals: dict[str, float]) -> float:
    table = weights.TABLE["successor"]
    return float(sum(table[name] * value for name, value in signals.items()))


def asks_for_the_present(query: Query) -> bool:
    return query.time == Time.NOW and query.mode != Mode.OVERVIEW and not query.periods


def resolve(judged: Judged, results: Sequence[Ranked], texts: Sequence[str]) -> list[Ranked]:
    """`results` in their final order, with `outdated_by`. `texts` are their contents."""
    if not results:
        return []
    query, details, found = judged.chosen.query, judged.details, Conflicts(judged, results, texts)
    about_the_past = query.time == Time.EARLIER
    likely = found.likely() if about_the_past or asks_for_the_present(query) else {}
    proven = found.proven(likely)
    if max(result.score for result in results) < MIN_SCORE:
        guessed = []
    elif about_the_past:
        guessed = [pair for pair, odds in likely.items() if odds > LIKELY_IN_THE_PAST]
    else:
        guessed = [
            p for p, odds in likely.items() if odds > LIKELY and not found.keeps_its_lead(*p)
        ]

    results = list(results)
    # In order of time, so that the last of three values ends up above both others.
    for old, new in sorted({*proven, *guessed}, key=lambda p: (found.results[p[1]][:2], p[0])):
        if results[new].place in details.disputed:
            continue
        if (old, new) in proven:
            results[old] = replace(results[old], outdated_by=results[new].row)
        ends = (period.end <= found.results[new].worded_at for period in query.periods)
        first, second = (
            (old, new) if about_the_past or (query.periods and all(ends)) else (new, old)
        )
        ahead = min(results[second].score * JUST_AHEAD, (1 + results[second].score) / 2)
        # What a caller has said about this very query stands.
        is_judged = {results[old].place, results[new].place} & details.judgements.keys()
        if ahead > results[first].score and not is_judged:
            guess = None if (old, new) in proven else (results[old].row, results[new].row)
            results[first] = replace(_scored(results[first], ahead), guess=guess)
    results = [
        _scored(each, each.score * related_boost(each.score))
        if each.place in details.related
        else each
        for each in results
    ]
    return sorted(results, key=lambda result: -result.score)


def _scored(result: Ranked, score: float) -> Ranked:
    if result.explain:
        factors = result.explain["factors"]
        factors["currency"] = round(factors.get("currency", 1) * score / result.score, 4)
    return replace(result, score=score)
