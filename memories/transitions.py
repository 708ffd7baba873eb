"""The moves between tiers and states, on memories that an open change has locked."""

from collections.abc import Sequence
from datetime import datetime

from memories import db, decay
from memories.change import Change
from memories.models import Memory
from memories.models.memory import FULL_HEALTH
from memories.search import index
from memories.vocabulary import ArchiveReason, EventType, State, Tier

FIELDS = (
    *("state", "tier", "ttl", "expires_at", "entity", "keep_apart"),
    *("importance", "decayed_until", "health", "charged_until"),
    *("superseded_by", "superseded_at", "merged_into", "archived_at", "archive_reason"),
)


def promote(change: Change, memories: Sequence[Memory], reason: str) -> int:
    short = [memory for memory in memories if memory.tier == Tier.SHORT]
    for memory in short:
        memory.tier = Tier.LONG
        memory.ttl = memory.expires_at = None
        memory.decayed_until = memory.charged_until = change.now
        change.record(memory, EventType.PROMOTED, reason)
    db.update(short, FIELDS)
    return len(short)


def archive(change: Change, memories: Sequence[Memory], reason: ArchiveReason) -> int:
    """Archive those that aren't archived yet. For a merge, set `merged_into` first."""
    leaving = [memory for memory in memories if memory.state != State.ARCHIVED]
    event = EventType.MERGED if reason == ArchiveReason.MERGED else EventType.ARCHIVED
    for memory in leaving:
        decay.settle(memory, change.now)
        memory.state = State.ARCHIVED
        memory.archived_at, memory.archive_reason = change.now, reason
        change.record(memory, event, reason)
    db.update(leaving, FIELDS)
    index.remove(change, leaving)
    return len(leaving)


def supersede(
    change: Change, memory: Memory, successor: Memory, at: datetime | None = None
) -> None:
    """Mark `memory` as replaced, from `at` or else from the successor's date on."""
    decay.settle(memory, change.now)
    memory.state = State.SUPERSEDED
    memory.superseded_by, memory.superseded_at = successor.id, at or successor.created_at
    # The next mention of an entity's name makes a new one.
    memory.entity = None
    change.record(memory, EventType.SUPERSEDED, f"by {successor.id}")
    if not memory._state.adding:
        db.update([memory], FIELDS)
        index.retire(memory)


def holder_of(change: Change, namespace: str, key: str | None) -> Memory | None:
    """The live memory under `key`. One that has lapsed is archived, to free the slot."""
    if key is None:
        return None
    for holder in change.take(
        Memory.objects.filter(namespace=namespace, key=key, state=State.LIVE)
    ):
        if not holder.has_lapsed(change.now):
            return holder
        archive(change, [holder], ArchiveReason.EXPIRED)
    return None


def restore(change: Change, memories: Sequence[Memory]) -> int:
    """Bring back the archived and lapsed ones, so that no task takes them again at once."""
    returning = [memory for memory in memories if memory.is_archived(change.now)]
    index.remove(change, [memory for memory in returning if memory.state != State.ARCHIVED])
    # Newest first: of several that return to one key, that one gets it.
    for memory in sorted(returning, key=lambda m: (m.created_at, m.seq), reverse=True):
        successor = _successor(change, memory)
        change.record(memory, EventType.RESTORED, memory.archive_reason or ArchiveReason.EXPIRED)
        memory.keep_apart |= memory.archive_reason == ArchiveReason.MERGED
        memory.state, memory.health = State.LIVE, FULL_HEALTH
        memory.decayed_until = memory.charged_until = change.now
        memory.ttl = memory.expires_at = memory.archived_at = memory.archive_reason = None
        memory.merged_into = memory.superseded_by = memory.superseded_at = None
        if successor:
            supersede(change, memory, successor, _next_value_at(change, memory, successor))
        elif memory.key:
            db.update([memory], FIELDS)
    db.update(returning, FIELDS)
    index.add(change, returning)
    return len(returning)


def _successor(change: Change, memory: Memory) -> Memory | None:
    """The memory that has taken the place of a returning one, if any."""
    if memory.state != State.ARCHIVED:
        return None
    readable = Memory.objects.readable(change.now)
    if memory.superseded_by and (successor := readable.filter(pk=memory.superseded_by).first()):
        return successor
    return holder_of(change, memory.namespace, memory.key)


def _next_value_at(change: Change, memory: Memory, successor: Memory) -> datetime | None:
    """When the key took another value before the successor's, so that `as_of` never finds both."""
    if memory.key is None:
        return None
    between = Memory.objects.readable(change.now).filter(
        namespace=memory.namespace,
        key=memory.key,
        created_at__gt=memory.created_at,
        created_at__lt=successor.created_at,
    )
    return between.order_by("created_at").values_list("created_at", flat=True).first()
