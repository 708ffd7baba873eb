"""Reading the memories that one block may draw on, each as one item."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime

from django.utils.functional import cached_property

from memories import db
from memories.access import Caller
from memories.context.items import Item
from memories.context.request import Request
from memories.models import Memory, MemoryQuerySet
from memories.models.memory import true_at
from memories.search import engine, turns
from memories.search.engine import Hit
from memories.search.turns import MemoryRow

# How far after a turn its correction is looked for.
TURNS_AFTER = 4
MOST_CLOSEST = 8


@dataclass
class Reader:
    request: Request
    by: Caller
    now: datetime
    _items: dict[int, Item] = field(default_factory=dict)

    @cached_property
    def memories(self) -> MemoryQuerySet:
        """Those that are granted, pass the filters, and were true at the request's time."""
        found = self.request.filters.select(self.by).filter(silent=False)
        as_of = self.request.as_of
        return found.filter(true_at(as_of, self.now)) if as_of else found.live(self.now)

    def item(self, row: MemoryRow | Memory) -> Item:
        if row.seq not in self._items:
            self._items[row.seq] = Item(row)
        return self._items[row.seq]

    def item_of_hit(self, hit: Hit) -> Item:
        item = Item(hit.memory, hit.score, hit.similarity, hit.vector, hit.standing)
        return self._items.setdefault(hit.memory.seq, item)

    def read(self, memories: MemoryQuerySet, count: int) -> list[Item]:
        rows = memories.values_list(*MemoryRow._fields)[:count]
        return [item for row in rows if (item := self.item(MemoryRow(*row))).text]

    def read_pinned(self) -> list[Item]:
        """Newest first. Every block asks, so the usual case is spared the ORM's millisecond."""
        request, names = self.request, self.by.readable(self.request.filters.namespace)
        if names is None or request.as_of or request.filters.conditions():
            pinned = self.memories.filter(pinned=True).order_by("-created_at", "-seq")
            return self.read(pinned, request.most_items)
        params = {"names": names, "count": request.most_items}
        rows = db.rows(db.sql("pinned", columns=turns.COLUMNS), params)
        return [item for row in rows if (item := self.item(MemoryRow(*row))).text]

    def read_closest(self, item: Item, at_least: float) -> None:
        """Fill in `closest` by a search for the item itself, which reaches beyond the query's."""
        if item.vector is None or not isinstance(item.row, Memory):
            return
        found = engine.closest(
            item.row, item.vector, count=MOST_CLOSEST, at_least=at_least, now=self.now
        )
        allowed = self._passing({memory.seq for memory, _ in found})
        item.closest = tuple((self.item(m), cosine) for m, cosine in found if m.seq in allowed)

    def read_turns_around(self, items: Iterable[Item], after: int = TURNS_AFTER) -> None:
        """Fill in `before` and `after` of those that are turns of a conversation."""
        middles = {item.row.seq: item for item in items if item.is_turn and not item.has_neighbours}
        if not middles:
            return
        earlier, later = turns.around(
            list(middles), before=1, after=after, as_of=self.request.as_of, now=self.now
        )
        sides = (*earlier.values(), *later.values())
        allowed = self._passing({row.seq for side in sides for row in side})
        for seq, item in middles.items():
            item.before = next((self.item(row) for row in earlier[seq] if row.seq in allowed), None)
            item.after = tuple(self.item(row) for row in later[seq] if row.seq in allowed)
            item.has_neighbours = True
            # The turns on either side learn what follows them too, as far as it was read.
            run = (item, *item.after)
            for place, turn in enumerate((item.before, *run)):
                if turn and len(turn.after) < len(run) - place:
                    turn.after = run[place:]

    def _passing(self, seqs: set[int]) -> set[int]:
        """Of some live memories of the namespaces that are read, those that the request allows."""
        if not seqs or not (self.request.as_of or self.request.filters.conditions()):
            return seqs
        return set(self.memories.filter(seq__in=seqs).values_list("seq", flat=True))
