"""Promoting, archiving, restoring and deleting, for one memory by id or for a selection.

The functions for a selection work in batches of one transaction each, and return how many
memories they changed.
"""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from uuid import UUID

from django.db.models import Q

from memories.access import SHARED, Caller
from memories.changes import erasure, transitions
from memories.changes.change import Change, apply, batches, changing_one, retried
from memories.embedding.embeddings import Embeddings
from memories.errors import Invalid, NotFound
from memories.models import Memory, MemoryQuerySet
from memories.models.memory import no_such_memory
from memories.rules import forecast
from memories.vocabulary import ArchiveReason, Role, State
from memories.writing import placing

BY_HAND = "by hand"


def to_change(memory_id: UUID, by: Caller, field: str = "id") -> Memory:
    """The memory with this id, in any state, if the caller may change it."""
    by.require(Role.WRITE)
    return Memory.objects.visible_to(by).one(memory_id, field)


def holder(key: str, namespace: str | None, *, by: Caller, now: datetime) -> Memory:
    """The live memory under `key`, in `namespace` or else in the nearest one that has it.

    Unless it is named, the shared namespace counts only for a value that this actor wrote.
    """
    names = by.readable([namespace] if namespace else []) or []
    found = Memory.objects.live(now).filter(namespace__in=names, key=key)
    if not namespace and by.home != SHARED:
        found = found.filter(~Q(namespace=SHARED) | placing.written_by(by))
    for memory in sorted(found, key=lambda memory: names.index(memory.namespace)):
        return memory
    raise NotFound("key: there is no memory under this key.")


@retried
def promote(memory_id: UUID, *, by: Caller, now: datetime) -> Memory:
    with changing_one(to_change(memory_id, by), by=by, now=now) as (change, memory):
        if memory.state == State.ARCHIVED:
            raise no_such_memory(memory_id)
        transitions.promote(change, [memory], BY_HAND)
    return memory


@retried
def restore(memory_id: UUID, *, by: Caller, now: datetime) -> Memory:
    memory = to_change(memory_id, by)
    embeddings = Embeddings([memory] if memory.is_archived(now) else [])
    with changing_one(memory, by=by, now=now, embeddings=embeddings) as (change, memory):
        transitions.restore(change, [memory])
    return memory


@retried
def delete(
    memory_id: UUID, *, hard: bool, earlier_values: bool = False, by: Caller, now: datetime
) -> None:
    if earlier_values and not hard:
        raise Invalid.field("earlier_values", "It needs hard=true.")
    with changing_one(to_change(memory_id, by), by=by, now=now) as (change, memory):
        if hard:
            erasure.erase(change, [memory], ArchiveReason.DELETED, earlier_values=earlier_values)
        else:
            transitions.archive(change, [memory], ArchiveReason.DELETED)


def in_batches(
    memories: MemoryQuerySet,
    step: Callable[[Change, list[Memory]], int],
    *,
    by: Caller,
    now: datetime,
) -> int:
    by.require(Role.WRITE)
    parts = batches(memories.filter(by.granted()))
    return sum(apply(step, part, namespaces, by=by, now=now) for namespaces, part in parts)


def promote_all(memories: MemoryQuerySet, reason: str, *, by: Caller, now: datetime) -> int:
    step = partial(transitions.promote, reason=reason)
    return in_batches(memories.exclude(state=State.ARCHIVED), step, by=by, now=now)


def archive_all(
    memories: MemoryQuerySet, reason: ArchiveReason, *, by: Caller, now: datetime
) -> int:
    return in_batches(memories, partial(transitions.archive, reason=reason), by=by, now=now)


def erase_all(memories: MemoryQuerySet, reason: str, *, by: Caller, now: datetime) -> int:
    return in_batches(memories, partial(erasure.erase, reason=reason), by=by, now=now)


@dataclass(slots=True)
class Restored:
    """What became of the memories that came back."""

    live: int = 0
    superseded: int = 0
    lost_ttl: int = 0
    # When the first of them is forgotten, if nobody uses it.
    forgotten_at: datetime | None = None

    def add(self, returned: list[Memory], lost_ttl: int, now: datetime) -> None:
        live = [memory for memory in returned if memory.state == State.LIVE]
        self.live += len(live)
        self.superseded += len(returned) - len(live)
        self.lost_ttl += lost_ttl
        forecast.prepare(live, now)
        ends = filter(None, [self.forgotten_at, *map(forecast.forgotten_at, live)])
        self.forgotten_at = min(ends, default=None)


def restore_all(
    memories: MemoryQuerySet, *, noting: Restored | None = None, by: Caller, now: datetime
) -> int:
    by.require(Role.WRITE)
    count, had_ttl = 0, dict[Memory, bool]()

    def step(change: Change, part: list[Memory]) -> int:
        had_ttl.clear()
        had_ttl.update((memory, memory.ttl is not None) for memory in part)
        return transitions.restore(change, part)

    for namespaces, part in batches(memories.filter(by.granted()).archived(now)):
        count += apply(step, part, namespaces, by=by, now=now, embeddings=Embeddings(part))
        if noting:
            lost_ttl = sum(had and memory.ttl is None for memory, had in had_ttl.items())
            noting.add(list(had_ttl), lost_ttl, now)
    return count
