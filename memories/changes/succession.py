"""When each value of a fact was true. Along a key or a chain of successors, no two times overlap.

A value is true from its `created_at` until its `superseded_at`. One that a successor of an
earlier date has replaced ends where it begins, and so was never true.
"""

from datetime import datetime
from uuid import UUID

from django.db.models import F, Q

from memories.changes.change import Change
from memories.models import Memory, MemoryQuerySet
from memories.vocabulary import State

ONCE_TRUE = Q(state=State.LIVE) | Q(state=State.SUPERSEDED, superseded_at__gt=F("created_at"))


def successors(change: Change, memory: Memory) -> list[Memory]:
    """The chain that follows `memory`, through the archive, up to the first that isn't in it."""
    chain = {memory.id: memory}
    while memory.superseded_by and memory.superseded_by not in chain:
        if not (found := change.take(Memory.objects.filter(pk=memory.superseded_by))):
            break
        chain[found[0].id] = memory = found[0]
        if memory.state != State.ARCHIVED:
            break
    return list(chain.values())[1:]


def other_values(memory: Memory) -> MemoryQuerySet:
    """What else its key holds, or held for some time."""
    if memory.key is None:
        return Memory.objects.none()
    values = Memory.objects.filter(ONCE_TRUE, namespace=memory.namespace, key=memory.key)
    return values.exclude(pk=memory.id)


def earlier_values(memories: MemoryQuerySet) -> set[int]:
    """The `seq` of those that these replaced, and of all that their keys held before them."""
    replaced = Memory.objects.filter(superseded_by__in=memories.values("pk"))
    columns = ("namespace", "key", "created_at", "seq")
    keyed = memories.filter(key__isnull=False).order_by("created_at", "seq")
    latest = {row[:2]: row[2:] for row in keyed.values_list(*columns)}
    past = Memory.objects.exclude(state=State.LIVE).filter(
        namespace__in={namespace for namespace, _ in latest}, key__in={key for _, key in latest}
    )
    before = {row[3] for row in past.values_list(*columns) if row[2:] < latest.get(row[:2], ())}
    return before.union(replaced.values_list("seq", flat=True))


def end(change: Change, memories: MemoryQuerySet, at: datetime) -> None:
    """See to it that none of these superseded memories, nor any before them, is true from `at`."""
    seen = set()
    while later := [m for m in change.take(memories.filter(superseded_at__gt=at)) if m not in seen]:
        seen.update(later)
        for memory in later:
            memory.superseded_at = max(at, memory.created_at)
        change.save(later)
        memories = Memory.objects.filter(superseded_by__in=[memory.id for memory in later])


def make_room(change: Change, memory: Memory) -> None:
    """Fit a live or superseded memory in among the other values of its key."""
    others, start = other_values(memory), memory.created_at
    if memory.superseded_at is None:
        return end(change, others, start)
    later = Q(state=State.LIVE) | Q(created_at__gt=start) | Q(created_at=start, seq__gt=memory.seq)
    if following := others.filter(later).order_by("created_at").first():
        memory.superseded_at = min(memory.superseded_at, max(following.created_at, start))
    if memory.superseded_at > start:
        end(change, others.exclude(later), start)


def join(change: Change, memory: Memory) -> list[Memory]:
    """A live memory has taken over another's past: end each value at the next, and return them."""
    past: dict[UUID, Memory] = {}
    found = change.take(other_values(memory) | Memory.objects.filter(superseded_by=memory.id))
    while found := [each for each in found if each.id not in past and each.id != memory.id]:
        past.update((each.id, each) for each in found)
        found = change.take(Memory.objects.filter(superseded_by__in=[each.id for each in found]))
    until = memory.created_at
    for value in sorted(past.values(), key=lambda m: (m.created_at, m.seq), reverse=True):
        value.superseded_at = max(value.created_at, min(value.superseded_at or until, until))
        if value.superseded_at > value.created_at:
            until = value.created_at
    change.save(past.values())
    return list(past.values())


def bypass(change: Change, doomed: dict[UUID, Memory]) -> list[Memory]:
    """Keep chains whole around memories that are erased. Returns their direct predecessors."""
    predecessors = change.take(Memory.objects.filter(superseded_by__in=doomed))
    # Of several that led to one erased end, the newest becomes the end.
    ends: dict[UUID, UUID] = {}
    for memory in sorted(predecessors, key=lambda m: (m.created_at, m.seq), reverse=True):
        path = [memory.superseded_by or memory.id]
        while path[-1] in doomed and (next := doomed[path[-1]].superseded_by) not in (None, *path):
            path.append(next or memory.id)
        successor = ends.setdefault(path[-1], memory.id) if path[-1] in doomed else path[-1]
        if successor != memory.id:
            memory.superseded_by = successor
    change.save(predecessors)
    return predecessors
