"""The last step: of two results that give values for the same thing, the later one leads.

Where the wording proves it, the earlier is marked as outdated. Where it is only likely, as a small
fitted model judges, the two just change places. Nothing is ever hidden.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache

import numpy as np

from memories.ranking import cues, late_interaction, weights
from memories.ranking.inputs import Floats, Integers, Mask
from memories.ranking.query import Mode, Query, Time
from memories.ranking.score import MIN_SCORE, Ranked, related_boost
from memories.ranking.second_pass import Judged
from memories.text import claims, traits

# The best few results are looked at as old values, and this many as new ones.
OLD, NEW = 3, 10
# Any two results this close have their wording compared, the closest pairs first.
ALIKE, MOST_COMPARED = 0.6, 6
# Two turns that announce no change are read only if they are this close, or this short together.
NEARLY_THE_SAME, SHORT_PAIR_CHARS = 0.85, 200
# Odds below which a pair isn't worth reading, and above which "switched X to Y" marks one.
UNLIKELY, SURE = -2.5, 1.5
# A result this many points behind another isn't its successor, nor is one this close to it.
FURTHEST, SAME = 8.0, 0.999
# The least mean of a note's cosines with the query and with the old value.
UNRELATED, BESIDE_A_PLAIN_ANSWER = 0.28, 0.38
PLAIN_COVERAGE = 0.99  # a plain answer holds every term of the query
UNLIKE = 0.45  # notes less close than this are seldom about one thing
# Memories of more words than this aren't compared word by word.
MOST_WORDS = 40
JUST_AHEAD = 1.001
VALUES = traits.TELLS_TIME | traits.COUNTS


class Rivals:
    """For one list of results. Memories are named by their place in it."""

    def __init__(self, judged: Judged, results: Sequence[Ranked], texts: Sequence[str]) -> None:
        self.judged, self.texts = judged, texts
        self.places = np.array([result.place for result in results])
        self.rows = judged.chosen.rows[self.places]
        self.alike = judged.cosines[self.places][:, self.places]
        self.dates = judged.chosen.pool.created_at[self.rows]
        self.bits = judged.chosen.pool.traits[self.rows]
        self.possible = self._may_replace()
        self.claims = cache(self._claims)

    def _claims(self, place: int) -> list[claims.Claim]:
        return claims.claims(self.texts[place])

    def _may_replace(self) -> Mask:
        """Old by new: whether one is later, and from the same namespace and the same mouth."""
        pool, rows, dates = self.judged.chosen.pool, self.rows, self.dates
        # The pool's rows are in the order of writing.
        possible = np.where(dates[:, None] == dates, rows[:, None] < rows, dates[:, None] < dates)
        if pool.namespace is not None:
            possible &= pool.namespace[rows][:, None] == pool.namespace[rows]
        # Among notes, who wrote one down matters only if they speak of themselves.
        author = pool.author[rows]
        someone = (author != cues.USER) & (author != cues.ASSISTANT)
        personal = self.judged.chosen.talk[self.places] > 0.5
        personal |= someone & ((self.bits & traits.FIRST_PERSON) != 0)
        strangers = (author[:, None] != author) & (author[:, None] != 0) & (author != 0)
        return possible & ~(strangers & (personal[:, None] | personal))

    def signals(self, old: Integers, new: Integers) -> dict[str, Floats]:
        """For pairs of results, what is known without reading them."""
        judged, chosen = self.judged, self.judged.chosen
        bits, points = self.bits, judged.points[self.places]
        alike, talk = self.alike[old, new], chosen.talk[self.places[new]]
        closest = (self.alike * self.possible)[:, :NEW].max(axis=1)
        rest = np.sort(judged.points)[::-1][: NEW // 2][-1]
        return {
            "bias": np.ones(len(old)),
            "talk": talk,
            "unlike": np.maximum(UNLIKE - alike, 0) * (1 - talk),
            "not_the_closest": (alike - closest[old]) * (1 - talk),
            "by_the_user": talk * (chosen.pool.author[self.rows[new]] == cues.USER),
            "in_a_request": np.full(len(old), float(chosen.query.mode == Mode.REQUEST)) * talk,
            "old_rank": np.log1p(old),
            "old_behind": points.max() - points[old],
            "new_stands_out": np.clip(points[new] - rest, -3, 3),
            "announces_change": (bits[new] & traits.ANNOUNCES_CHANGE != 0) * 1.0,
            "both_have_values": (bits[old] & bits[new] & VALUES != 0) * 1.0,
            "same_hour": (self.dates[new] - self.dates[old] < 3_600) * (1 - talk),
        }

    def read(self, old: int, new: int) -> dict[str, float]:
        """What the wording of one pair adds."""
        valued = (self.bits[old] & VALUES) and (self.bits[new] & VALUES)
        earlier, later = (self.claims(old), self.claims(new)) if valued else ([], [])
        tokens = [self.judged.details.tokens[self.places[place]] for place in (old, new)]
        short = all(0 < len(each) <= MOST_WORDS * late_interaction.ROW_BYTES for each in tokens)
        return {
            "answers_differ": max(
                (
                    min(self._on_the_query(first), self._on_the_query(second))
                    for first in earlier
                    for second in later
                    if claims.kinds_that_differ([first], [second])
                ),
                default=0,
            ),
            "compared": short,
            "old_words_answered": late_interaction.closest(tokens[0], tokens[1:])[0].mean()
            if short
            else 0,
        }

    def _on_the_query(self, claim: claims.Claim) -> float:
        chosen = self.judged.chosen
        weighted = zip(chosen.query.terms, chosen.term_weights.tolist(), strict=True)
        return sum(weight for term, weight in weighted if term in claim.words)

    def candidates(self) -> tuple[Integers, Integers]:
        """A guess never passes over a name, a number or a foreign word that the query asks for."""
        chosen, points = self.judged.chosen, self.judged.points[self.places[:NEW]]
        query = chosen.query
        exact = [t in query.literal or not (t.isascii() and t.isalpha()) for t in query.terms]
        held = chosen.pool.frequencies[exact][:, self.rows[:NEW]] > 0
        lacks = (held[:, :OLD, None] & ~held[:, None]).any(axis=0) & (query.time != Time.EARLIER)
        # In a conversation, what was named once isn't named again.
        in_talk = chosen.talk[self.places[:NEW]] == 1
        lacks &= ~in_talk | chosen.signals["identifier"].any()
        near = (points[:OLD, None] - points < FURTHEST) & (self.alike[:OLD, :NEW] < SAME)
        if not in_talk.all():
            near &= self._related() | in_talk
        old, new = np.nonzero(self.possible[:OLD, :NEW] & near & ~lacks)
        return old, new

    def _related(self) -> Mask:
        """Old by new. A note needs more to pass a plain answer, unless it announces a change."""
        chosen, bits = self.judged.chosen, self.bits[:NEW]
        closeness = (self.alike[:OLD, :NEW] + chosen.pool.cosine[self.rows[:NEW]]) / 2
        is_plain = chosen.coverage[self.places[:NEW]] > PLAIN_COVERAGE
        has_value = (bits & VALUES != 0) & bool(chosen.query.wants & VALUES)
        weak = (closeness < BESIDE_A_PLAIN_ANSWER) | (has_value[:OLD, None] & ~has_value)
        outdone = is_plain[:OLD, None] & ~is_plain & (bits & traits.ANNOUNCES_CHANGE == 0) & weak
        return (closeness >= UNRELATED) & ~outdone

    def likely(self) -> dict[tuple[int, int], float]:
        """The log of the odds, for pairs in which the new one may be the old one's successor."""
        old, new = self.candidates()
        table = weights.TABLE["successor"]
        odds = sum(table[name] * values for name, values in self.signals(old, new).items())
        pairs = zip(old.tolist(), new.tolist(), np.atleast_1d(odds).tolist(), strict=False)
        return {
            (old, new): odds + sum(table[name] * v for name, v in self.read(old, new).items())
            for old, new, odds in pairs
            if odds > UNLIKELY
        }

    def proven(self, likely: dict[tuple[int, int], float]) -> list[tuple[int, int]]:
        pairs = np.argwhere(self.possible & (self.alike >= ALIKE)).tolist()
        # A long text says many things, and one later value doesn't outdate it.
        close = [(old, new) for old, new in pairs if len(self.texts[old]) < claims.READ_CHARS]
        close = sorted(close, key=lambda pair: -self.alike[pair])[:MOST_COMPARED]
        return [
            (old, new)
            for old, new in dict.fromkeys([*close, *likely])
            if self._is_worth_reading(old, new)
            and (
                claims.replaces(self.claims(old), self.claims(new))
                or (
                    likely.get((old, new), 0) > SURE
                    and claims.switches_subject(self.claims(old), self.claims(new))
                )
            )
        ]

    def _is_worth_reading(self, old: int, new: int) -> bool:
        """Reading is slow, and long turns of a conversation that are just alike prove nothing."""
        return bool(
            self.bits[new] & traits.ANNOUNCES_CHANGE
            or self.alike[old, new] >= NEARLY_THE_SAME
            or len(self.texts[old]) + len(self.texts[new]) <= SHORT_PAIR_CHARS
            or self.judged.chosen.talk[self.places[new]] < 0.5
        )


def asks_for_the_present(query: Query) -> bool:
    return query.time == Time.NOW and query.mode != Mode.OVERVIEW and not query.periods


def resolve(judged: Judged, results: Sequence[Ranked], texts: Sequence[str]) -> list[Ranked]:
    """`results` in their final order, with `outdated_by`. `texts` are their contents."""
    if not results:
        return []
    query, details, rivals = judged.chosen.query, judged.details, Rivals(judged, results, texts)
    guessing = asks_for_the_present(query) or query.time == Time.EARLIER
    likely = rivals.likely() if guessing else {}
    proven = rivals.proven(likely)
    scores, outdated_by = [result.score for result in results], {}
    # Who asks about the past knows that something has changed.
    needed = -1 if query.time == Time.EARLIER else 0
    guessed = (p for p, odds in likely.items() if odds > needed and max(scores) >= MIN_SCORE)
    pairs = {*proven, *guessed}
    # In order of time, so that the last of three values ends up above both others.
    for old, new in sorted(pairs, key=lambda p: (rivals.dates[p[1]], rivals.rows[p[1]], p[0])):
        if results[new].place in details.disputed:
            continue
        if (old, new) in proven:
            outdated_by[old] = results[new].row
        ended = query.periods and max(period.end for period in query.periods) <= rivals.dates[new]
        first, second = (old, new) if query.time == Time.EARLIER or ended else (new, old)
        # What a caller has said about this very query stands.
        if not {results[old].place, results[new].place} & details.judgements.keys():
            ahead = min(scores[second] * JUST_AHEAD, (1 + scores[second]) / 2)
            scores[first] = max(scores[first], ahead)
    scores = [
        score * related_boost(score) if result.place in details.related else score
        for result, score in zip(results, scores, strict=True)
    ]
    changed = [_moved(r, scores[n], outdated_by.get(n)) for n, r in enumerate(results)]
    return sorted(changed, key=lambda result: -result.score)


def _moved(result: Ranked, score: float, outdated_by: int | None) -> Ranked:
    if score == result.score and outdated_by is None:
        return result
    if result.explain:
        result.explain["factors"]["currency"] = round(score / result.score, 4)
    return replace(result, score=score, outdated_by=outdated_by)
