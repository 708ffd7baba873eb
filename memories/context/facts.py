"""Choosing between a distilled fact and the turn that it rests on, so that one is shown."""

from collections import defaultdict
from collections.abc import Iterable, Set
from contextlib import suppress
from uuid import UUID

from memories.changes.distilled import TURN_ID
from memories.context.items import Item
from memories.context.reader import Reader
from memories.models import Memory


class Facts:
    """The distilled facts among some items, with their turns."""

    def __init__(self, items: Iterable[Item], reader: Reader) -> None:
        self.turn_of: dict[Item, Item] = {}
        self.of_turn: dict[Item, list[Item]] = defaultdict(list)
        facts = {item.row.seq: item for item in items if item.is_distilled}
        if not facts:
            return
        sources = {}
        stored = Memory.objects.filter(seq__in=facts)
        for seq, source in stored.values_list("seq", f"properties__{TURN_ID}"):
            # Anyone may edit a memory's properties.
            with suppress(ValueError):
                sources[facts[seq]] = UUID(str(source))
        found = reader.read(reader.memories.filter(pk__in=sources.values()), len(sources))
        reader.read_turns_around(found)
        turns = {turn.id: turn for turn in found}
        for fact, source in sources.items():
            if turn := turns.get(source):
                self.turn_of[fact] = turn
                self.of_turn[turn].append(fact)

    def shown_for(self, item: Item, asked: Set[str]) -> list[Item]:
        """The facts, unless their turn has a name, a number or a queried word that they lack."""
        turn = self.turn_of.get(item, item)
        if not (facts := self.of_turn.get(turn)):
            return [item]
        text = " ".join(fact.text for fact in facts).lower()
        lacks_a_particular = any(each not in text for each in turn.wording.particulars)
        on_the_query = [fact for fact in facts if fact.terms & asked]
        if lacks_a_particular or (turn.terms & asked and not on_the_query):
            return [turn]
        return facts if item is turn else [item]
