"""Fitting items into a budget, and laying them out as text in the order of time."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from datetime import date, datetime, tzinfo
from typing import NamedTuple
from uuid import UUID

from memories.context.items import USUAL_ITEMS, Item
from memories.context.likeness import Likeness
from memories.context.request import SMALLEST_ITEM
from memories.embedding import tokens
from memories.text import lines
from memories.text.excerpts import GAP, Excerpts

# However small the budget, a long item may take these tokens.
LEAST_ITEM = 80
# A text that is only this much over its share stays whole.
LEEWAY = 1.5
# The last few tokens are not worth cutting another text for.
LEAST_CUT = 20
# A list ends when this many of its items in a row don't fit.
MOST_MISSES = 4
# From this cosine on, two items may be about one thing, and so keep their order of time.
RELATED = 0.4
# Among more conversations and notes than this, the order of time is the easier one to follow.
MOST_REORDERED = 10


class Block(NamedTuple):
    text: str
    items: list[Item]
    tokens: int
    truncated: bool

    @property
    def memory_ids(self) -> list[UUID]:
        return [item.id for item in self.items]


@dataclass(eq=False, slots=True)
class Line:
    item: Item
    day: date
    head: str
    excerpts: Excerpts
    text: str = ""
    cost: int = 0
    is_cut: bool = False
    # What was set aside for headings and empty lines when it was taken.
    above: int = 0


@dataclass
class Page:
    """Takes items for as long as there is room, and pays for each line as it goes."""

    max_tokens: int
    max_bytes: int | None
    # The query's, by which a long text is cut.
    terms: Sequence[str]
    zone: tzinfo
    # Whether the reader has an item already.
    is_known: Callable[[Item], bool] = lambda _: False
    by_item: dict[Item, Line] = field(default_factory=dict)
    left_out: set[Item] = field(default_factory=set)
    spent: int = 0

    @property
    def room(self) -> int:
        return self.max_tokens - self.spent

    def cost(self, text: str) -> int:
        """Of a line. Bytes are charged as tokens, at the rate at which both bounds run out."""
        cost = tokens.count(text + "\n")
        if self.max_bytes:
            cost = max(cost, math.ceil((len(text.encode()) + 1) * self.max_tokens / self.max_bytes))
        return cost

    def take(self, items: Iterable[Item], share: float = 1) -> None:
        """The first of these that fit into a `share` of the room that is left."""
        limit, misses = self.spent + int(share * self.room), 0
        for item in items:
            if not self._missing(item):
                continue
            is_full = limit - self.spent < SMALLEST_ITEM
            if not is_full and self._add(item, limit):
                misses = 0
                continue
            self.left_out.add(item)
            if is_full or (misses := misses + 1) == MOST_MISSES:
                return

    def _missing(self, item: Item) -> list[Item]:
        """Of an item and its corrections, those that the reader doesn't have yet."""
        return [e for e in item.with_later() if e not in self.by_item and not self.is_known(e)]

    def _add(self, item: Item, limit: int) -> bool:
        """An item together with its corrections, or nothing. Its question comes if it fits."""
        group, spent = self._missing(item), self.spent
        for place, each in enumerate(group):
            if not self._add_line(each, (limit - self.spent) // (len(group) - place), limit):
                for added in group[:place]:
                    del self.by_item[added]
                self.spent = spent
                return False
        for question in (each.question for each in group):
            if question and question not in self.by_item and not self.is_known(question):
                self._add_line(question, limit - self.spent, limit)
        return True

    def _add_line(self, item: Item, fair: int, limit: int) -> bool:
        # A commit is cut from its start, so that it keeps its subject.
        terms = () if item.is_commit else self.terms
        excerpts = Excerpts(item.text, terms, self._cost_within_line)
        line = Line(item, day_of(item.stated_at, self.zone), self.head(item), excerpts)
        line.above = above = self.cost_above(line)
        usual = int(item.size * max(LEAST_ITEM, self.max_tokens // USUAL_ITEMS))
        if not self._write(line, usual, fair - above, limit - self.spent - above):
            return False
        self.spent += above
        self.by_item[item] = line
        return True

    def head(self, item: Item) -> str:
        return lines.head(item.id, item.labels)

    def cost_above(self, line: Line) -> int:
        """Of the heading of a new day, and the empty lines around a new conversation."""
        day = [each for each in self.by_item.values() if each.day == line.day]
        if not day:
            return self.cost(_heading(line))
        return _most_gaps([*day, line]) - _most_gaps(day)

    def _cost_within_line(self, text: str) -> int:
        return self.cost(" " + lines.inert(text).removeprefix(" ")) - 1

    def _write(self, line: Line, usual: int, fair: int, most: int) -> bool:
        """Give a line its text, and pay for it. A cut takes `most` only for a single sentence."""
        excerpts, around = line.excerpts, self.cost(line.head)
        whole = min(fair - around, int(LEEWAY * usual)) if line.item.may_be_cut else most - around
        if excerpts.fits(whole):
            body = excerpts.text
        elif not line.item.may_be_cut or (self.by_item and most - around < LEAST_CUT):
            return False
        else:
            gap = self._cost_within_line(GAP)
            body = excerpts.within(min(usual, fair - around - gap), most - around)
        is_cut = body != excerpts.text
        text = f"{line.head} {lines.inert(body)}" + f" {GAP}" * is_cut
        if not body or (cost := self.cost(text)) > most:
            return False
        self.spent += cost - line.cost
        line.text, line.cost, line.is_cut = text, cost, is_cut
        return True

    def regrow(self) -> None:
        """Share what is left among the cuts. The shortest goes first, and passes on its surplus."""
        cut = [line for line in self.by_item.values() if line.is_cut and line.item.grows]
        cut.sort(key=lambda line: len(line.item.text))
        for place, line in enumerate(cut):
            if self.room > LEAST_CUT:
                fair = line.cost + max(self.room // (len(cut) - place), LEAST_CUT)
                self._write(line, fair, fair, line.cost + self.room)

    def block(self, shown: Sequence[Line], texts: Sequence[str]) -> Block:
        text = "\n".join(texts) if shown else ""
        truncated = bool(self.left_out - self.by_item.keys()) or any(e.is_cut for e in shown)
        return Block(text, [line.item for line in shown], tokens.count(text), truncated)


class Timeline(Page):
    """The context block: between its tags, today's date, and then the items day by day."""

    def open(self, today: datetime) -> None:
        day = day_of(today, self.zone)
        self.opening = [lines.OPENING, f"Today is {day:%A}, {day.isoformat()}."]
        self.spent = sum(map(self.cost, [*self.opening, lines.CLOSING]))

    def close(self) -> Block:
        by_time = _by_conversation(self.by_item.values())
        reserved = sum(line.above for line in self.by_item.values())
        # Keeping a topic together repeats some headings, which there may be no room for.
        by_topic = _by_topic(by_time) if len(by_time) <= MOST_REORDERED else by_time
        is_affordable = self._cost_of_headings(by_topic) - reserved <= self.room
        groups = by_topic if is_affordable else by_time
        self.spent += self._cost_of_headings(groups) - reserved
        self.regrow()
        texts = [*self.opening]
        for above, group in zip(_above(groups), groups, strict=True):
            texts += [*above, *(line.text for line in group)]
        return self.block([line for group in groups for line in group], [*texts, lines.CLOSING])

    def _cost_of_headings(self, groups: list[list[Line]]) -> int:
        return sum(self.cost(text) if text else 1 for above in _above(groups) for text in above)


class Ranking(Page):
    """Search results as bare lines, best first, each with its date."""

    def head(self, item: Item) -> str:
        return lines.head(item.id, [day_of(item.stated_at, self.zone).isoformat(), *item.labels])

    def cost_above(self, line: Line) -> int:
        return 0

    def close(self) -> Block:
        self.regrow()
        shown = list(self.by_item.values())
        return self.block(shown, [line.text for line in shown])


def day_of(time: datetime, zone: tzinfo) -> date:
    # In the years 1 and 9999, another zone's time may lie outside the calendar.
    return (time.astimezone(zone) if 1 < time.year < 9999 else time).date()


def _heading(line: Line) -> str:
    return f"## {line.day.isoformat()}"


def _most_gaps(day: list[Line]) -> int:
    """An upper bound on the empty lines among the items of one day."""
    is_conversation = {line.item.group: line.item.is_turn for line in day}
    return min(len(is_conversation) - 1, 2 * sum(is_conversation.values()))


def _by_conversation(shown: Iterable[Line]) -> list[list[Line]]:
    """One group for each conversation on each day, and one for each other memory."""
    groups: dict[object, list[Line]] = {}
    for line in sorted(shown, key=lambda line: line.item.order):
        groups.setdefault((line.day, line.item.group), []).append(line)
    return list(groups.values())


def _by_topic(groups: list[list[Line]]) -> list[list[Line]]:
    """The same groups, with those that may be about one thing moved together."""
    place_of = {line.item: place for place, group in enumerate(groups) for line in group}
    topic = list(range(len(groups)))
    among = Likeness(list(place_of))
    for item, place in place_of.items():
        related = [*(item.later or ()), *(other for other, _ in among.alike(item, RELATED))]
        for far in {place_of[other] for other in related if other in place_of}:
            if topic[far] != topic[place]:
                first, second = sorted((topic[place], topic[far]))
                topic = [first if each == second else each for each in topic]
    return [groups[place] for place in sorted(range(len(groups)), key=topic.__getitem__)]


def _above(groups: list[list[Line]]) -> list[list[str]]:
    """The lines above each group: a new day, or an empty line to set a conversation apart."""
    found, before = [], None
    for first, *_ in groups:
        if before is None or before.day != first.day:
            found.append([_heading(first)])
        else:
            found.append([""] if before.item.is_turn or first.item.is_turn else [])
        before = first
    return found
