"""Hard deletion: a memory goes with everything that could tell what it said."""

from collections import Counter
from collections.abc import Callable, Collection, Container, Iterable, Sequence
from itertools import groupby
from typing import NamedTuple

from django.db.models import F, OuterRef, Q, Subquery

from memories.changes import erasure_cleanup, links, succession, transitions
from memories.changes.change import Change
from memories.changes.selection import in_parts, seqs_of
from memories.models import Connection, Event, Memory, MemoryQuerySet
from memories.vocabulary import ArchiveReason, EventType


class Reach(NamedTuple):
    """The `seq` of the memories that go with some others."""

    earlier_values: set[int]
    twins: set[int]
    entities: set[int]

    @property
    def seqs(self) -> list[int]:
        return sorted(self.earlier_values | self.twins | self.entities)


def erase(
    change: Change,
    memories: Sequence[Memory],
    reason: str,
    *,
    earlier_values: bool = False,
    within: Container[int] | None = None,
) -> int:
    """Delete locked memories for good, with their `reach` as far as that lies `within` some `seq`.

    Returns how many went in all.
    """
    if not memories:
        return 0
    along = reach([memory.seq for memory in memories], earlier_values=earlier_values).seqs
    along = [seq for seq in along if within is None or seq in within]
    dependants = change.take(Memory.objects.filter(seq__in=along))
    doomed = {memory.id: memory for memory in (*memories, *dependants)}
    ids = list(doomed)
    rows = Memory.objects.filter(pk__in=ids)
    # The stronger lock keeps a recall from giving one of them a posterior from here on.
    list(rows.select_for_update().order_by("seq").values_list("seq"))

    erasure_cleanup.leave_entities(change, doomed)
    erasure_cleanup.leave_questions(doomed)
    links.drop(Connection.objects.filter(Q(source__in=ids) | Q(target__in=ids)))
    change.delete(list(doomed.values()))

    Event.objects.filter(memory_id__in=ids).delete()
    change.events[:] = [event for event in change.events if event.memory_id not in doomed]
    for memory in doomed.values():
        change.record(memory, EventType.DELETED, reason)

    transitions.archive(change, succession.bypass(change, doomed), ArchiveReason.SUPERSEDED)
    return len(doomed)


def reach(chosen: Collection[int], *, earlier_values: bool = False) -> Reach:
    """What erasing the memories with these `seq` takes along."""
    doomed, earlier, twins = set(chosen), set[int](), set[int]()
    new = set(doomed)
    while new:
        older = _gathered(succession.earlier_values, new) - doomed if earlier_values else set()
        merged = _gathered(_twins_of, new) - doomed - older
        earlier |= older
        twins |= merged
        doomed |= (new := older | merged)
    return Reach(earlier, twins, _entities_of(doomed))


def _gathered(find: Callable[[MemoryQuerySet], Iterable[int]], seqs: set[int]) -> set[int]:
    return {seq for part in in_parts(sorted(seqs)) for seq in find(part)}


def _twins_of(memories: MemoryQuerySet) -> Iterable[int]:
    twins = Memory.objects.filter(merged_into__in=memories.values("pk"))
    return twins.values_list("seq", flat=True)


def _entities_of(doomed: set[int]) -> set[int]:
    """The entities that only these memories reference, unless they are pinned or kept."""
    mentions: Counter[int] = Counter()
    for part in in_parts(sorted(doomed)):
        theirs = erasure_cleanup.MENTIONS.filter(
            source__in=part,
            target__namespace=F("source__namespace"),
            target__entity__isnull=False,
            target__pinned=False,
            target__auto_forget=True,
        )
        for seq, from_entity in theirs.values_list("target__seq", "source__entity"):
            mentions[seq] += from_entity is None
    # Looking for one mention beyond those spares counting all of a popular entity's.
    by_memories = erasure_cleanup.MENTIONS.filter(source__entity=None)
    shared = set()
    for count, group in groupby(sorted(mentions, key=mentions.__getitem__), mentions.get):
        beyond = by_memories.filter(target=OuterRef("pk")).values("id")[count:][:1]
        for part in in_parts(list(group)):
            shared.update(seqs_of(part.alias(more=Subquery(beyond)).filter(more__isnull=False)))
    return mentions.keys() - shared - doomed
