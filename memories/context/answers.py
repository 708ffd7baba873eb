"""Choosing what to show for a query: what informs, with its corrections, and no repeats."""

import heapq
from collections.abc import Iterator, Sequence
from itertools import count, pairwise

from django.conf import settings

from memories.context import corrections, relevance, repeats
from memories.context.facts import Facts
from memories.context.items import USUAL_ITEMS, Item
from memories.context.likeness import Likeness
from memories.context.reader import TURNS_AFTER, Reader
from memories.ranking.query import Mode, Query
from memories.search import engine
from memories.search.turns import MemoryRow
from memories.text import small_talk, traits

CANDIDATES = 100
# If the best result has this relevance, and its conversation this share of all the results' weight,
# that conversation is told to its end, unless it has too many further turns.
CLEAR, STANDS_ALONE, MOST_FURTHER_TURNS = 0.45, 0.25, 30
# Its conclusion, and its other turns, then get these shares of that relevance.
CONCLUSION, FURTHER_TURN = 0.7, 0.3
# The block ends where the rest is worth less than this share of the best item.
SHARE_OF_BEST = 0.2
# A turn passes this share of its relevance to the turn that it answers, or that answers it.
PASSED = 0.85
# A turn's worth is multiplied by this for each sign that it is only conversation.
DOUBT = 0.65
# The assistant talks at length about whatever comes up. Its turns start at this share of their
# relevance, and gain the more their conversation stands alone among the results.
ASSISTANT, ESSAY_CHARS = 0.6, 1_500
# The least worth of a short and of a long turn of the assistant.
REPLY_NEEDS = 0.08, 0.2
# A turn with few terms says little by itself, and one with many is more than conversation.
FEW_TERMS, MANY_TERMS = 3, 8
# The clearest results get the room of up to this many usual items, should they have to be cut.
LARGEST = 4
# A preference shares few words with the request that it should steer. So among the first few
# results it needs a lower score, and a short one needs no better result beside it.
WEAKEST_PREFERENCE, NEAR_THE_TOP, SHORT_PREFERENCE_CHARS = 0.06, 5, 120


class Answers:
    """Iterating gives the items best first. Each is examined only when its turn comes."""

    def __init__(self, text: str, reader: Reader) -> None:
        request = reader.request
        search = engine.Search(
            text,
            request.filters,
            CANDIDATES,
            as_of=request.as_of,
            timezone=request.zone,
            rerank=settings.REMEM_RERANK,
            only=MemoryRow._fields,
        )
        found = engine.run(search, by=reader.by, now=reader.now)
        candidates = [reader.item_of_hit(hit) for hit in found.hits]
        query = Query.parse(text, reader.now)
        self.reader, self.degraded = reader, found.degraded
        self.has_more = len(candidates) == CANDIDATES
        self.asked = small_talk.informative_terms(text)
        self.among = Likeness(candidates)
        self.relevance = relevance.of(candidates, query, self.asked)
        self.preferences = _preferences(candidates, query, is_answered=bool(self.relevance))

        leads = {item.group: value for item, value in reversed(self.relevance.items())}
        all_leads = sum(leads.values())
        self.focus = {group: lead / all_leads for group, lead in leads.items()}
        squares = sum(value**2 for value in self.relevance.values())
        for item, value in self.relevance.items():
            item.size = max(1, min(USUAL_ITEMS * value**2 / squares, LARGEST))

    def __iter__(self) -> Iterator[Item]:
        facts = Facts(self.among.items, self.reader)
        for place, found in enumerate(self._best_first()):
            # What corrects the best answer may be too unlike the query to be among the results.
            if not place and self.has_more:
                self.reader.read_closest(found, corrections.RELATED)
            for item in facts.shown_for(repeats.best_of(found, self.among), self.asked):
                if item is not found:
                    self.reader.read_turns_around([item])
                corrections.link(item, self.among, facts.turn_of.get(item))
                item.grows = True
                yield item

    def _best_first(self) -> Iterator[Item]:
        """A result's relevance bounds the worth of its statements, so they wait in a heap."""
        results, at_once = list(self.relevance), self.reader.request.most_items // 3 + 1
        waiting: list[tuple[float, int, Item]] = []
        numbers, best = count(), 0.0
        for place, result in enumerate([*results, None]):
            bound = self.relevance[result] if result else 0
            while waiting and -waiting[0][0] >= max(bound, SHARE_OF_BEST * best):
                yield heapq.heappop(waiting)[2]
            if not result or bound < SHARE_OF_BEST * best:
                break
            if result.is_turn and not result.has_neighbours:
                self.reader.read_turns_around(results[place : place + at_once])
            for statement, worth in self._worths(result, is_best=not place):
                best = max(best, worth)
                heapq.heappush(waiting, (-worth, next(numbers), statement))
        yield from self.preferences

    def _worths(self, result: Item, *, is_best: bool) -> Iterator[tuple[Item, float]]:
        """The statements to show for a result, each with what it is worth."""
        value, focus = self.relevance[result], self.focus[result.group]
        statements = _statements_for(result, self.asked)
        if is_best and value >= CLEAR and focus >= STANDS_ALONE:
            statements += self._further_turns(result)
        for item, share in statements:
            worth = value * share * _credit(item, focus)
            if not item.by_assistant or worth >= relevance.by_length(item, *REPLY_NEEDS):
                yield item, worth

    def _further_turns(self, turn: Item) -> list[tuple[Item, float]]:
        if len(turn.after) >= TURNS_AFTER:
            turn.has_neighbours = False
            self.reader.read_turns_around([turn], after=MOST_FURTHER_TURNS)
        if len(turn.after) >= MOST_FURTHER_TURNS:
            return []
        told = [
            each
            for before, each in pairwise((turn, *turn.after))
            if each.informs and not (each.by_assistant and repeats.echoes(each, before))
        ]
        conclusion = max(told[-3:], key=lambda each: len(each.terms), default=None)
        return [(e, CONCLUSION if e is conclusion else FURTHER_TURN) for e in reversed(told)]


def _preferences(candidates: Sequence[Item], query: Query, *, is_answered: bool) -> list[Item]:
    """The instructions and preferences to show, though they may be weak results."""
    if query.mode == Mode.REQUEST:
        least, considered = 0 if is_answered else WEAKEST_PREFERENCE, NEAR_THE_TOP
    elif is_answered:
        least, considered = WEAKEST_PREFERENCE, NEAR_THE_TOP
    else:
        least, considered = 2 * WEAKEST_PREFERENCE, 1
    return [
        item
        for item in candidates[:considered]
        if item.is_standing and (item.score or 0) >= least and not item.is_commit
        if len(item.text) <= SHORT_PREFERENCE_CHARS or (is_answered and not item.is_turn)
        if is_answered or not relevance.is_unrelated(item)
        if not item.is_turn or traits.holds_for_good(item.text)
    ]


def _statements_for(item: Item, asked: frozenset[str]) -> list[tuple[Item, float]]:
    """What to show for a result, with the share of its score: itself, and the other side's turn."""
    found: list[tuple[Item, float]] = []
    before = item.before if item.before and item.before.speaker != item.speaker else None
    is_echo = False
    if before and item.by_assistant and before.wording.is_for_now:
        return []
    if before and item.by_assistant and before.informs:
        found.append((before, PASSED))
        is_echo = repeats.echoes(item, before)
    if (before and _is_answer(item, before, asked)) or (item.informs and not is_echo):
        found.append((item, 1))
    reply = next((turn for turn in item.after[:2] if turn.speaker != item.speaker), None)
    if reply and item.wording.asked & asked and _is_answer(reply, item, asked):
        found.append((reply, PASSED))
    elif reply and reply.by_assistant and reply.wording.particulars:
        # As when it names the cause of a problem.
        found += [] if repeats.echoes(reply, item) else [(reply, PASSED)]
    return found


def _is_answer(turn: Item, question: Item, asked: frozenset[str]) -> bool:
    """Whether it answers that question. If it isn't clear without it, it takes it along."""
    if not question.wording.asked or not (turn.informs or small_talk.says_yes_or_no(turn.text)):
        return False
    if turn.by_assistant:
        is_unclear = bool(question.wording.asked & asked) and not turn.terms & asked
    else:
        is_unclear = len(turn.terms) <= FEW_TERMS and not turn.wording.is_personal
    if is_unclear or not turn.informs:
        turn.question = question
    return True


def _credit(item: Item, focus: float) -> float:
    """How likely it is to be worth keeping, from 0 to 1. What was stored on purpose is."""
    if not item.is_turn:
        return 1
    wording = item.wording
    if item.by_assistant:
        is_asked = bool(item.before and item.before.wording.asked)
        is_brief = len(item.terms) <= MANY_TERMS
        acknowledges = wording.opens_with_small_talk and is_brief and not is_asked
        doubts = [not wording.particulars, len(item.text) > ESSAY_CHARS, 2 * acknowledges]
        return min(1, ASSISTANT + focus) * DOUBT ** sum(doubts)
    if wording.particulars or len(item.terms) > MANY_TERMS:
        return 1
    doubts = [not wording.is_personal, len(item.terms) < FEW_TERMS, bool(wording.asked)]
    return DOUBT ** sum(doubts)
