"""Folding one memory into another, so that the survivor has and outlasts all that both had."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from typing import Any
from uuid import UUID

from django.db.models import Q, QuerySet

from memories import db
from memories.access import Caller
from memories.changes import transitions, wording
from memories.changes.change import Change, changing
from memories.models import Connection, Memory, NearDuplicate
from memories.rules import decay, forecast
from memories.vocabulary import MEMORY_PRIOR, ArchiveReason, EventType, Relationship, Tier

RAISED = "merged with a long-term memory"
HIGHEST = (
    *("importance", "salience", "health"),
    *("accessed_at", "last_recalled_at", "found_on", "flashbulb_until", "charged_until"),
)


def _connections_of(ids: Sequence[UUID]) -> QuerySet[Connection]:
    return Connection.objects.filter(Q(source__in=ids) | Q(target__in=ids))


def namespaces_around(ids: Sequence[UUID]) -> set[str]:
    """What a merge of these memories must lock: their namespaces, and those they connect to."""
    ends = _connections_of(ids).values_list("source__namespace", "target__namespace").distinct()
    own = Memory.objects.filter(pk__in=ids).values_list("namespace", flat=True)
    return {name for pair in ends for name in pair}.union(own)


@contextmanager
def changing_around(ids: Sequence[UUID], *, by: Caller, now: datetime) -> Iterator[Change]:
    """A change of those namespaces. It starts over if a connection came before it had them."""
    locked = namespaces_around(ids)
    while True:
        with changing(locked, by=by, now=now) as change:
            if (needed := namespaces_around(ids)) <= locked:
                yield change
                return
        locked |= needed


def joined_tags(survivor: Memory, twin: Memory) -> list[str]:
    return list(dict.fromkeys([*survivor.tags, *twin.tags]))


def joined_properties(survivor: Memory, twin: Memory) -> dict[str, Any]:
    """Where both have a value, the survivor's stands."""
    return {**twin.properties, **survivor.properties}


def absorb(survivor: Memory, twin: Memory, now: datetime) -> None:
    """Give the survivor the twin's values. `complete` then stores the merge."""
    decay.catch_up(survivor, now)
    decay.catch_up(twin, now)
    for name in HIGHEST:
        values = [getattr(memory, name) for memory in (survivor, twin)]
        setattr(survivor, name, max((v for v in values if v is not None), default=None))
    survivor.tags = joined_tags(survivor, twin)
    survivor.properties = joined_properties(survivor, twin)
    survivor.source = survivor.source or twin.source
    survivor.access_count += twin.access_count
    survivor.decay_factor = min(survivor.decay_factor, twin.decay_factor)
    survivor.pinned |= twin.pinned
    survivor.auto_forget &= twin.auto_forget
    _outlast_both(survivor, twin)
    twin.merged_into = survivor.id


def _outlast_both(survivor: Memory, twin: Memory) -> None:
    """Give the survivor the later expiry, or none if either has none."""
    expiry = max(filter(None, [survivor.expires_at, twin.expires_at]), default=None)
    if survivor.expires_at and twin.expires_at in (None, expiry):
        survivor.ttl, survivor.expires_at = twin.ttl, twin.expires_at
    # Without its ttl it could be forgotten before that would have run out.
    if expiry and (end := forecast.forgotten_at(survivor)) and end < expiry:
        survivor.auto_forget = False


def complete(change: Change, pairs: Sequence[tuple[Memory, Memory]]) -> int:
    """Store each survivor that has absorbed its twin, and archive the twins."""
    if not pairs:
        return 0
    heirs = {twin.id: survivor.id for survivor, twin in pairs}
    for survivor, twin in pairs:
        change.record(survivor, EventType.MERGED, f"took in {twin.id}")
    change.save(survivor for survivor, _ in pairs)
    raised = {survivor.id: survivor for survivor, twin in pairs if twin.tier == Tier.LONG}
    transitions.promote(change, list(raised.values()), RAISED)
    _copy_connections(change, heirs)
    wording.note_blamed_wordings([memory for pair in pairs for memory in pair])
    _copy_feedback(heirs)
    wording.settle_blame([survivor for survivor, _ in pairs])
    # Or they would leave the store when the archived twin does.
    for field in ("superseded_by", "merged_into"):
        dependants = change.take(Memory.objects.filter(**{f"{field}__in": heirs}))
        for memory in dependants:
            setattr(memory, field, heirs[getattr(memory, field)])
        change.save(dependants)
    _pass_on_decisions(heirs)
    return transitions.archive(change, [twin for _, twin in pairs], ArchiveReason.MERGED)


def pairs_of(ids: Collection[UUID]) -> QuerySet[NearDuplicate]:
    return NearDuplicate.objects.filter(Q(older__in=ids) | Q(newer__in=ids))


def _pass_on_decisions(heirs: dict[UUID, UUID]) -> None:
    """What an operator kept apart from a twin stays apart from its survivor."""
    decided = {}
    for pair in pairs_of(heirs).filter(dismissed=True):
        decided[frozenset(heirs.get(id, id) for id in (pair.older_id, pair.newer_id))] = pair.cosine
    pairs_of(heirs).delete()
    for ids, cosine in decided.items():
        if len(ids) == 2:
            older, newer = Memory.objects.filter(pk__in=ids).order_by("created_at", "seq")
            values = {"dismissed": True, "cosine": cosine}
            NearDuplicate.objects.update_or_create(
                {"dismissed": True}, values, older=older, newer=newer
            )


def _copy_feedback(heirs: dict[UUID, UUID]) -> None:
    """The marks, and what each profile has learned about the twins."""
    # No profile may be renamed or deleted between our reading its name and our commit.
    db.rows("SELECT 1 FROM remem_profile ORDER BY name FOR KEY SHARE")
    params = {"twins": list(heirs), "survivors": list(heirs.values()), **MEMORY_PRIOR._asdict()}
    db.execute(db.sql("inherit_feedback"), params)


def _copy_connections(change: Change, heirs: dict[UUID, UUID]) -> None:
    """A twin keeps its own too, in case it is restored."""
    connections = _connections_of([*heirs, *heirs.values()])
    alike = defaultdict(list)
    for old in connections.order_by("id"):
        ends = [heirs.get(end, end) for end in (old.source_id, old.target_id)]
        if old.relationship_type == Relationship.SIMILAR_TO:
            ends.sort()
        if ends[0] != ends[1]:
            alike[*ends, old.relationship_type].append(old)
    merged = [_as_one(group, heirs) for group in alike.values() if _moves(group, heirs)]
    Connection.objects.bulk_create(
        merged,
        batch_size=1000,
        update_conflicts=True,
        unique_fields=["source", "target", "relationship_type"],
        update_fields=["strength", "discovered", "description"],
    )


def _moves(connections: Sequence[Connection], heirs: dict[UUID, UUID]) -> bool:
    return any(each.source_id in heirs or each.target_id in heirs for each in connections)


def _as_one(alike: Sequence[Connection], heirs: dict[UUID, UUID]) -> Connection:
    # The survivor's own, if it has one, so that `similar_to` isn't stored in both directions.
    first = min(alike, key=lambda connection: _moves([connection], heirs))
    return Connection(
        source_id=heirs.get(first.source_id, first.source_id),
        target_id=heirs.get(first.target_id, first.target_id),
        relationship_type=first.relationship_type,
        strength=max(connection.strength for connection in alike),
        discovered=all(connection.discovered for connection in alike),
        description=next((each.description for each in alike if each.description), None),
        created_at=first.created_at,
    )
