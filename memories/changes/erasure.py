"""Hard deletion: a memory goes with everything that could tell what it said."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Container, Iterable, Mapping, Sequence
from itertools import groupby
from typing import NamedTuple
from uuid import UUID

from django.db.models import F, OuterRef, Q, Subquery

from memories.changes import distilled, links, questions, succession, transitions, wording
from memories.changes.change import Change
from memories.changes.selection import in_parts, seqs_of
from memories.models import Connection, Event, Memory, MemoryQuerySet
from memories.vocabulary import ArchiveReason, EventType, Relationship

DESCRIPTION_ERASED = "the memory that described it was erased"
MENTIONS = Connection.objects.filter(relationship_type=Relationship.REFERENCES)


class Reach(NamedTuple):
    """The `seq` of the memories that go with some others."""

    earlier_values: set[int]
    twins: set[int]
    entities: set[int]
    facts: set[int]

    @property
    def seqs(self) -> list[int]:
        return sorted(self.earlier_values | self.twins | self.entities | self.facts)


def erase(
    change: Change,
    memories: Sequence[Memory],
    reason: str,
    *,
    earlier_values: bool = False,
    within: Container[int] | None = None,
    sparing: Q | None = None,
) -> int:
    """Delete locked memories for good, with their `reach`, and return how many went in all.

    It takes along only the memories whose `seq` is `within` those given, and none that it is
    `sparing`. Distilled facts go in any case, as they quote their turns.
    """
    if not memories:
        return 0
    along = reach([memory.seq for memory in memories], earlier_values=earlier_values).seqs
    along = [seq for seq in along if within is None or seq in within]
    dependants = change.take(Memory.objects.filter(seq__in=along).exclude(sparing or Q()))
    facts = change.take(distilled.resting_on([*memories, *dependants]))
    doomed = {memory.id: memory for memory in (*facts, *memories, *dependants)}
    ids = list(doomed)
    rows = Memory.objects.filter(pk__in=ids)
    # The stronger lock keeps a recall from giving one of them a posterior from here on.
    list(rows.select_for_update().order_by("seq").values_list("seq"))

    _remove_descriptions(change, doomed)
    questions.forget(doomed.values(), change.by)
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
    facts = _gathered(lambda part: seqs_of(distilled.resting_on(part)), doomed) - doomed
    return Reach(earlier, twins, _entities_of(doomed), facts)


def _gathered(find: Callable[[MemoryQuerySet], Iterable[int]], seqs: set[int]) -> set[int]:
    return {seq for part in in_parts(sorted(seqs)) for seq in find(part)}


def _twins_of(memories: MemoryQuerySet) -> Iterable[int]:
    twins = Memory.objects.filter(merged_into__in=memories.values("pk"))
    return twins.values_list("seq", flat=True)


def _entities_of(doomed: set[int]) -> set[int]:
    """The entities that only these memories reference, unless they are pinned or kept."""
    mentions: Counter[int] = Counter()
    for part in in_parts(sorted(doomed)):
        theirs = MENTIONS.filter(
            source__in=part,
            target__namespace=F("source__namespace"),
            target__entity__isnull=False,
            target__pinned=False,
            target__auto_forget=True,
        )
        for seq, from_entity in theirs.values_list("target__seq", "source__entity"):
            mentions[seq] += from_entity is None
    # Looking for one mention beyond those spares counting all of a popular entity's.
    by_memories = MENTIONS.filter(source__entity=None)
    shared = set()
    for count, group in groupby(sorted(mentions, key=mentions.__getitem__), mentions.get):
        beyond = by_memories.filter(target=OuterRef("pk")).values("id")[count:][:1]
        for part in in_parts(list(group)):
            shared.update(seqs_of(part.alias(more=Subquery(beyond)).filter(more__isnull=False)))
    return mentions.keys() - shared - doomed


def _remove_descriptions(change: Change, doomed: Mapping[UUID, Memory]) -> None:
    """From each entity that stays, remove the description that only these memories gave it."""
    given = defaultdict(list)
    for mention in MENTIONS.filter(source__in=doomed).exclude(description=""):
        given[mention.target_id].append(mention)
    for entity in change.take(Memory.objects.filter(pk__in=given.keys() - doomed.keys())):
        mentions = MENTIONS.filter(target=entity).order_by("id")
        first = mentions[0]
        erased = {mention.description for mention in given[entity.id] if mention.description}
        # Release 0.1.0 didn't note descriptions. An entity has the one of its first mention.
        if first.description is None and first.created_at == entity.created_at:
            original = {_first_description(entity)}
            erased = erased | original if first.source_id in doomed else erased - original
        kept = mentions.filter(description__gt="").exclude(source__in=doomed)
        for description in erased:
            if description and not kept.filter(description=description).exists():
                instead = kept.values_list("description", flat=True).first()
                _redescribe(change, entity, description, instead)


def _first_description(entity: Memory) -> str:
    edits = Event.objects.filter(memory_id=entity.id, old__has_key="content").order_by("id")
    text = edits.values_list("old__content", flat=True).first() or entity.content
    # The name itself may hold the separator.
    return ": ".join(text.split(": ")[1 + entity.entity.count(": ") :]) if entity.entity else ""


def _redescribe(change: Change, entity: Memory, description: str, instead: str | None) -> None:
    def rewritten(text: str) -> str:
        name = text.removesuffix(f": {description}")
        return f"{name}: {instead}" if instead and name != text else name

    for event in Event.objects.filter(memory_id=entity.id, old__has_key="content"):
        assert event.old
        event.old["content"] = rewritten(str(event.old["content"]))
        event.save(update_fields=["old"])
    if (content := rewritten(entity.content)) != entity.content:
        wording.reword(change, {entity: content})
        change.save([entity], even_without_vectors=True)
        change.record(entity, EventType.EDITED, DESCRIPTION_ERASED)
