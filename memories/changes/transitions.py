"""The moves between tiers and states, on memories that an open change has locked."""

from collections.abc import Sequence
from datetime import datetime, timedelta

from memories import db
from memories.changes import distilled, succession
from memories.changes.change import Change
from memories.models import Memory
from memories.models.memory import FULL_HEALTH
from memories.rules import decay
from memories.vocabulary import ArchiveReason, EventType, State, Tier


def promote(change: Change, memories: Sequence[Memory], reason: str) -> int:
    short = [memory for memory in memories if memory.tier == Tier.SHORT]
    for memory in short:
        memory.tier = Tier.LONG
        memory.ttl = memory.expires_at = None
        memory.decayed_until = memory.charged_until = change.now
        change.record(memory, EventType.PROMOTED, reason)
    change.save(short)
    return len(short)


def demote(change: Change, memory: Memory) -> None:
    if memory.tier == Tier.LONG:
        decay.catch_up(memory, change.now)
        memory.tier, memory.charged_until = Tier.SHORT, change.now
        change.record(memory, EventType.EDITED, old={"tier": Tier.LONG.value})
        change.save([memory])


def archive(
    change: Change, memories: Sequence[Memory], reason: ArchiveReason, *, recorded_as: str = ""
) -> int:
    """Archive those that aren't archived yet. For a merge, set `merged_into` first."""
    leaving = [memory for memory in memories if memory.state != State.ARCHIVED]
    event = EventType.MERGED if reason == ArchiveReason.MERGED else EventType.ARCHIVED
    for memory in leaving:
        decay.catch_up(memory, change.now)
        memory.state = State.ARCHIVED
        memory.archived_at, memory.archive_reason = change.now, reason
        change.record(memory, event, recorded_as or reason)
    change.save(leaving)
    _archive_facts_of(change, leaving, reason)
    return len(leaving)


def _archive_facts_of(change: Change, turns: Sequence[Memory], reason: ArchiveReason) -> None:
    if facts := distilled.quoting(change, turns):
        archive(change, facts, reason, recorded_as=distilled.WITH_ITS_TURN)


def supersede(
    change: Change, memory: Memory, successor: Memory, at: datetime | None = None
) -> None:
    """Mark `memory` as replaced, from `at` or else from the successor's date on."""
    at = at or successor.created_at
    if at < memory.created_at:
        succession.end(change, Memory.objects.filter(superseded_by=memory.id), at)
    decay.catch_up(memory, change.now)
    memory.state = State.SUPERSEDED
    memory.superseded_by, memory.superseded_at = successor.id, max(at, memory.created_at)
    # The next mention of an entity's name makes a new one.
    memory.entity = None
    change.record(memory, EventType.SUPERSEDED, f"by {successor.id}")
    if not memory._state.adding:
        change.save([memory])
        _archive_facts_of(change, [memory], ArchiveReason.SUPERSEDED)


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
    contested = [m for m in returning if m.state == State.ARCHIVED and _may_be_replaced(m)]
    alone = set(returning).difference(contested)
    with change.indexing_together():
        for memory in alone:
            _revive(change, memory)
        change.save(alone)
        # Newest first: of several that return to one key, that one gets it.
        for memory in sorted(contested, key=lambda m: (m.created_at, m.seq), reverse=True):
            _restore_among_other_values(change, memory)
    if facts := distilled.archived_with(change, [m for m in returning if m.state == State.LIVE]):
        restore(change, facts)
    return len(returning)


def _may_be_replaced(memory: Memory) -> bool:
    return bool(memory.key or memory.superseded_by or memory.merged_into)


def _revive(change: Change, memory: Memory) -> None:
    change.record(memory, EventType.RESTORED, memory.archive_reason or ArchiveReason.EXPIRED)
    memory.keep_apart |= memory.archive_reason == ArchiveReason.MERGED
    memory.state, memory.health = State.LIVE, FULL_HEALTH
    memory.decayed_until = memory.charged_until = change.now
    _resume_ttl(memory, change.now)
    memory.archived_at = memory.archive_reason = None
    memory.merged_into = memory.superseded_by = memory.superseded_at = None


def _resume_ttl(memory: Memory, now: datetime) -> None:
    """Give it the time that it had left when it was archived. A ttl that ran out is dropped."""
    left = (memory.expires_at or now) - (memory.archived_at or now)
    if memory.ttl and memory.expires_at and left > timedelta(0):
        # An edit in the archive can set a new ttl, which must not grow by the time spent there.
        memory.expires_at = now + min(left, timedelta(seconds=memory.ttl))
    else:
        memory.ttl = memory.expires_at = None


def _restore_among_other_values(change: Change, memory: Memory) -> None:
    """It returns superseded if its chain or its key has a value outside the archive."""
    # A memory that was restored before it may have become its successor.
    change.reread(memory)
    until = memory.superseded_at
    if memory.merged_into and not until:
        # A twin said what its survivor said, so whatever has replaced that one replaces it too.
        survivor = Memory.objects.filter(pk=memory.merged_into)
        replaced = survivor.values_list("superseded_by", "superseded_at").first()
        memory.superseded_by, until = replaced or (memory.superseded_by, None)
    chain = succession.successors(change, memory)
    if chain and chain[-1].has_lapsed(change.now):
        archive(change, chain[-1:], ArchiveReason.EXPIRED)
    holder = holder_of(change, memory.namespace, memory.key)
    _revive(change, memory)

    if chain and chain[-1].state != State.ARCHIVED:
        supersede(change, memory, chain[-1], until)
    elif holder:
        supersede(change, memory, holder, min(until or holder.created_at, holder.created_at))
    succession.make_room(change, memory)
    change.save([memory])
    if chain and (last := chain[-1]).state == State.ARCHIVED:
        # Should that one return too, it must find what has come back in its place.
        last.superseded_by, last.superseded_at = memory.id, max(last.created_at, memory.created_at)
        change.save([last])
        succession.end(change, Memory.objects.filter(superseded_by=last.id), memory.created_at)
    succession.end(change, Memory.objects.filter(superseded_by=memory.id), memory.created_at)


def next_seqs(count: int) -> list[int]:
    statement = "SELECT nextval('remem_memory_seq') FROM generate_series(1, %(count)s::integer)"
    return [seq for (seq,) in db.rows(statement, {"count": count})]


def insert(change: Change, memories: Sequence[Memory]) -> None:
    change.insert(memories)
    for memory in memories:
        change.record(memory, EventType.CREATED, "flashbulb" if memory.flashbulb_until else "")
