"""Reading the memories that one block may draw on, each as one item."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from uuid import UUID

from django.db.models import Q

from memories.access import Caller
from memories.context.items import Item
from memories.context.request import Request
from memories.models import MemoryQuerySet
from memories.models.memory import live
from memories.search import turns
from memories.search.engine import Hit
from memories.search.turns import MemoryRow
from memories.vocabulary import State

# How far after a turn its correction is looked for.
TURNS_AFTER = 6


@dataclass
class Reader:
    request: Request
    by: Caller
    now: datetime
    _items: dict[UUID, Item] = field(default_factory=dict)

    @cached_property
    def memories(self) -> MemoryQuerySet:
        """Those that are granted, pass the filters, and were true at the request's time."""
        found = self.request.filters.select(self.by).filter(silent=False)
        if not (as_of := self.request.as_of):
            return found.live(self.now)
        true_then = live(self.now) | Q(state=State.SUPERSEDED, superseded_at__gt=as_of)
        return found.filter(true_then, created_at__lte=as_of)

    def item(self, row: MemoryRow) -> Item:
        if row.id not in self._items:
            self._items[row.id] = Item(row)
        return self._items[row.id]

    def item_of_hit(self, hit: Hit) -> Item:
        item = self.item(MemoryRow.of(hit.memory))
        item.score, item.similarity, item.vector = hit.score, hit.similarity, hit.vector
        item.is_standing = hit.standing
        return item

    def read(self, memories: MemoryQuerySet, count: int) -> list[Item]:
        rows = memories.values_list(*MemoryRow._fields)[:count]
        return [item for row in rows if (item := self.item(MemoryRow(*row))).text]

    def read_turns_around(self, items: Iterable[Item]) -> None:
        """Fill in `before` and `after` of those that are turns of a conversation."""
        middles = {item.row.seq: item for item in items if item.is_turn and not item.has_neighbours}
        if not middles:
            return
        earlier, later = turns.around(
            list(middles), before=1, after=TURNS_AFTER, as_of=self.request.as_of, now=self.now
        )
        allowed = {row.seq for side in (earlier, later) for rows in side.values() for row in rows}
        if allowed and self.request.filters.conditions():
            allowed = set(self.memories.filter(seq__in=allowed).values_list("seq", flat=True))
        for seq, item in middles.items():
            item.before = next((self.item(row) for row in earlier[seq] if row.seq in allowed), None)
            item.after = [self.item(row) for row in later[seq] if row.seq in allowed]
            item.has_neighbours = True
            # The turns on either side learn what follows them too, as far as it was read.
            run = [item.before, item, *item.after]
            for place, turn in enumerate(run):
                if turn and not turn.has_neighbours and len(turn.after) < len(run) - place - 1:
                    turn.after = [each for each in run[place + 1 :] if each]
