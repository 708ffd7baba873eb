"""Fitting memories into a budget of tokens as lines of text, with a share for each kind."""

from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import date, tzinfo
from typing import NamedTuple
from uuid import UUID

from memories.embedding import tokens
from memories.search.notes import Note
from memories.text import lines
from memories.text.excerpts import GAP, Excerpts

# At first an item gets the budget divided by this many, but at least these tokens. What is left
# in the end goes to those that were cut.
ITEMS, LEAST_ITEM = 12, 80
# A text that is only this much over its share stays whole.
LEEWAY = 1.5
# The last few tokens are not worth cutting another text for.
LEAST_CUT = 20
# A share ends when this many of its items in a row don't fit.
MOST_MISSES = 3


@dataclass(eq=False, slots=True)
class Item:
    note: Note
    # The heading to show it under.
    part: str = ""
    # Its share of the budget, beside that of a usual item.
    size: float = 1
    # Which of its sentences a cut should keep, before those that match the query.
    preferred: Callable[[str], bool] | None = None
    # What it replies to, which stands before it.
    question: "Item | None" = None
    # An outdated item stands under its successor. With none, the reader knows that already.
    outdated: bool = False
    successor: "Item | None" = None


@dataclass(slots=True)
class Share:
    items: deque[Item]
    weight: float = 1
    spent: int = 0
    misses: int = 0


@dataclass(eq=False, slots=True)
class Line:
    item: Item
    part: str
    excerpts: Excerpts
    head: str
    text: str = ""
    cost: int = 0
    is_cut: bool = False


class Block(NamedTuple):
    text: str
    memory_ids: list[UUID]
    tokens: int
    truncated: bool


def fill(
    shares: Sequence[Share],
    *,
    max_tokens: int,
    terms: Sequence[str],
    zone: tzinfo,
    parts: Sequence[str] = (),
    in_order_of_time: str | None = None,
) -> Block:
    """With `parts`, the lines stand under those headings, and between the block's two tags."""
    frame = [lines.OPENING, lines.CLOSING] if parts else []
    wanted = {item.note.id for share in shares for item in share.items}
    usual = max(LEAST_ITEM, max_tokens // max(1, min(len(wanted), ITEMS)))
    page = _Page(max_tokens - sum(map(_cost, frame)), usual, terms, zone)
    page.take_turns(shares)
    page.regrow()
    texts, shown = [], []
    for part in parts or [""]:
        found = [line for line in page.order if line.part == part]
        if part == in_order_of_time:
            found.sort(key=lambda line: (line.item.note.created_at, line.item.note.seq))
        texts += [_heading(part)] * bool(found and part) + [line.text for line in found]
        shown += found
    text = "\n".join([*frame[:1], *texts, *frame[1:]]) if texts else ""
    ids = [line.item.note.id for line in shown]
    truncated = bool(wanted.difference(ids)) or any(line.is_cut for line in shown)
    return Block(text, ids, tokens.count(text), truncated)


def _heading(part: str) -> str:
    return f"## {part}"


def _cost(line: str) -> int:
    return tokens.count(line + "\n")


def _count_inert(text: str) -> int:
    return tokens.count(" " + lines.inert(text).removeprefix(" "))


@dataclass
class _Page:
    room: int
    usual: int
    terms: Sequence[str]
    zone: tzinfo
    order: list[Line] = field(default_factory=list)
    # In the order in which they were taken.
    by_id: dict[UUID, Line] = field(default_factory=dict)

    def take_turns(self, shares: Sequence[Share]) -> None:
        """The share that has had the least goes next, so what one doesn't need the others get."""
        while waiting := [share for share in shares if share.items and share.misses < MOST_MISSES]:
            share, before = min(waiting, key=lambda each: each.spent / each.weight), self.room
            unserved = sum(
                not each.spent and not each.misses for each in waiting if each is not share
            )
            fits = self.add(share.items.popleft(), self.room // (1 + unserved), self.room)
            share.spent += before - self.room
            share.misses = 0 if fits else share.misses + 1

    def add(self, item: Item, fair: int, most: int) -> bool:
        """Within `fair` tokens, or `most` if its best sentence alone needs more."""
        line = self.by_id.get(item.note.id)
        if line is None:
            above = item.successor and self.by_id.get(item.successor.note.id)
            if item.successor and not above and not item.note.pinned:
                return True
            asked = item.question and self.by_id.get(item.question.note.id)
            if not (line := self.new_line(item, above.part if above else item.part, fair, most)):
                return False
            self.place(line, above or (asked if asked and asked.part == line.part else None))
        if item.question and item.question.note.id not in self.by_id and not item.outdated:
            question = self.new_line(item.question, line.part, fair - line.cost, self.room)
            if question:
                self.order.insert(self.order.index(line), question)
        return True

    def place(self, line: Line, after: Line | None) -> None:
        at = self.order.index(after) + 1 if after else len(self.order)
        while at < len(self.order) and self.order[at].item.outdated:
            at += 1
        self.order.insert(at, line)

    def new_line(self, item: Item, part: str, fair: int, most: int) -> Line | None:
        note = item.note
        is_first = part and not any(line.part == part for line in self.order)
        heading = _cost(_heading(part)) if is_first else 0
        day = _day(note, self.zone)
        head = lines.head(note.id, day, note.author, note.key, outdated=item.outdated)
        text = note.content.removeprefix(f"{note.author}: ").strip() or note.content
        line = Line(item, part, Excerpts(text, self.terms, _count_inert, item.preferred), head)
        share = int(item.size * self.usual)
        if not self.write(line, share, fair - heading, most - heading):
            return None
        self.room -= heading
        self.by_id[note.id] = line
        return line

    def write(self, line: Line, share: int, fair: int, most: int) -> bool:
        """Give a line its text, and pay for it."""
        excerpts, around = line.excerpts, _cost(line.head)
        if excerpts.fits(min(most - around, max(fair - around, 0), int(LEEWAY * share))):
            body = excerpts.text
        elif self.order and most - around < LEAST_CUT:
            return False
        else:
            around += _count_inert(GAP)
            body = excerpts.within(min(share, fair - around), most - around + _count_inert(GAP))
        is_cut = body != excerpts.text
        text = f"{line.head} {lines.inert(body)}" + f" {GAP}" * is_cut
        if not body or (cost := _cost(text)) > most:
            return False
        self.room -= cost - line.cost
        line.text, line.cost, line.is_cut = text, cost, is_cut
        return True

    def regrow(self) -> None:
        cut = [line for line in self.by_id.values() if line.is_cut and line.item.size >= 1]
        for place, line in enumerate(cut):
            if self.room > LEAST_CUT:
                more = max(self.room // (len(cut) - place), LEAST_CUT)
                self.write(line, line.cost + more, line.cost + more, line.cost + self.room)


def _day(note: Note, zone: tzinfo) -> date:
    # In the years 1 and 9999, another zone's time may lie outside the calendar.
    return (
        note.created_at.astimezone(zone) if 1 < note.created_at.year < 9999 else note.created_at
    ).date()
