"""Merging duplicates: by the task where no fact can be lost, and otherwise on review."""

import json
from collections import defaultdict
from collections.abc import Hashable
from datetime import UTC, datetime
from uuid import UUID

import numpy as np
from django.db import transaction
from django.db.models import BigIntegerField, Case, Count, F, Func, Q, QuerySet, When, Window
from django.db.models.functions import TruncDate
from numpy.typing import NDArray

from memories import db, jsontext, limits
from memories.access import Caller
from memories.changes import selection
from memories.changes.change import Change, retried
from memories.errors import Conflict, Invalid
from memories.models import Memory, MemoryQuerySet, NearDuplicate
from memories.models.memory import live
from memories.text import sameness, traits
from memories.vocabulary import DISTILLED_TAG, Kind, Role
from memories.writing import merging

BATCH = 200
MUST_AGREE = ("namespace", "kind", "source", "author", "thread_id")


def consolidate(*, by: Caller, now: datetime) -> int:
    """Merge every memory into the oldest that says the same. Returns how many were merged."""
    suspects = _suspects(now)
    count = 0
    # Of a group that goes on into the next batch, those that survived this one.
    carried: dict[int, int] = {}
    for start in range(0, len(suspects), BATCH):
        rows = suspects[start : start + BATCH].tolist()
        groups = carried | dict(rows)
        merged, survivors = _merge_among(list(groups), by, now)
        count += merged
        carried = {seq: groups[seq] for seq in survivors if groups[seq] == rows[-1][1]}
    return count


def _mergeable(now: datetime) -> MemoryQuerySet:
    # Two live memories never agree in a key, nor in an entity's name.
    return Memory.objects.live(now).filter(
        _in_no_thread(), pinned=False, keep_apart=False, key=None, entity=None
    )


def _in_no_thread(path: str = "") -> Q:
    return Q(**{f"{path}thread_id": None}) | Q(**{f"{path}thread_id": ""})


def _in_no_dialogue(change: Change, memories: list[Memory]) -> list[Memory]:
    """Less questions and what directly follows one: a second "Yes." answers something else."""
    params = {
        "seqs": db.array(memory.seq for memory in memories),
        "namespaces": db.array(change.namespaces[memory.namespace] for memory in memories),
    }
    before = dict(db.rows(db.sql("preceding_texts"), params))
    return [
        m for m in memories if not (traits.asks(m.content) or traits.asks(before.get(m.seq, "")))
    ]


def _suspects(now: datetime) -> NDArray[np.int64]:
    """Rows of `seq` and group, for the memories whose outline occurs more than once."""
    group = Func(
        *MUST_AGREE,
        "properties",
        Case(When(kind=Kind.EPISODIC, then=TruncDate("created_at", tzinfo=UTC))),
        sameness.outline("content"),
        template="hashtextextended(ROW(%(expressions)s)::text, 0)",
        output_field=BigIntegerField(),
    )
    rows = (
        _mergeable(now)
        .annotate(group=group)
        .alias(size=Window(Count("*"), partition_by=F("group")))
        .filter(size__gt=1)
        .order_by("namespace", "group", "created_at", "seq")
        .values_list("seq", "group")
    )
    with transaction.atomic():
        return np.fromiter(rows.iterator(), np.dtype((np.int64, 2)))


def _signature(memory: Memory) -> Hashable:
    return (
        *(getattr(memory, name) for name in MUST_AGREE),
        json.dumps(memory.properties, sort_keys=True),
        memory.created_at.astimezone(UTC).date() if memory.kind == Kind.EPISODIC else None,
        sameness.essence(memory.content),
    )


@retried
def _merge_among(seqs: list[int], by: Caller, now: datetime) -> tuple[int, list[int]]:
    """How many were merged, and the `seq` of those that others may yet be merged into."""
    part = _mergeable(now).filter(seq__in=seqs)
    ids = list(part.values_list("id", flat=True))
    # Usually one for each signature. There are more where an operator has said to keep both.
    survivors: dict[Hashable, list[Memory]] = defaultdict(list)
    pairs = []
    with merging.changing_around(ids, by=by, now=now) as change:
        memories = _in_no_dialogue(change, change.take(part.filter(pk__in=ids)))
        apart = _kept_apart(ids)
        for memory in sorted(memories, key=lambda m: (m.created_at, m.seq)):
            alike = survivors[_signature(memory)]
            survivor = next((m for m in alike if memory.id not in apart[m.id]), None)
            if survivor is None:
                alike.append(memory)
            elif not obstacle(survivor, memory):
                merging.absorb(survivor, memory, now)
                apart[survivor.id] |= apart[memory.id]
                pairs.append((survivor, memory))
        return merging.complete(change, pairs), [m.seq for ms in survivors.values() for m in ms]


def _kept_apart(ids: list[UUID]) -> dict[UUID, set[UUID]]:
    apart = defaultdict(set)
    for older, newer in merging.pairs_of(ids).filter(dismissed=True).values_list("older", "newer"):
        apart[older].add(newer)
        apart[newer].add(older)
    return apart


def obstacle(survivor: Memory, twin: Memory) -> str | None:
    """Why the one can't take in the other."""
    if twin.key is not None:
        return f"The memory to archive holds the key '{twin.key}', which would be left empty."
    if twin.thread_id:
        return "The memory to archive is a turn of a thread, which must keep all of its turns."
    if twin.entity is not None:
        return "The memory to archive is an entity, which its next mention would bring back."
    if len(merging.joined_tags(survivor, twin)) > limits.TAGS:
        return f"Together they have more than {limits.TAGS} tags."
    joined = merging.joined_properties(survivor, twin)
    if joined != survivor.properties and len(jsontext.dumps(joined)) > limits.PROPERTIES_BYTES:
        return f"Together their properties have more than {limits.PROPERTIES_BYTES:,} bytes."
    return None


def to_review(now: datetime) -> QuerySet[NearDuplicate]:
    """The close pairs that await a decision, closest first."""
    return NearDuplicate.objects.filter(
        live(now, "older__"),
        live(now, "newer__"),
        _in_no_thread("older__") | _in_no_thread("newer__"),
        # A distilled fact is meant to say what its turn says.
        ~Q(older__tags__contains=[DISTILLED_TAG]) & ~Q(newer__tags__contains=[DISTILLED_TAG]),
        dismissed=False,
        older__keep_apart=False,
        newer__keep_apart=False,
    ).order_by("-cosine", "id")


@retried
def merge(
    survivor: Memory, twin: Memory, *, since: int | None = None, by: Caller, now: datetime
) -> Memory:
    """Merge two live memories on an operator's word, unless one has changed `since` an event."""
    by.require(Role.ADMIN)
    if survivor.id == twin.id or survivor.namespace != twin.namespace:
        raise Invalid.field("id", "A merge takes two memories of one namespace.")
    ids = [survivor.id, twin.id]
    with merging.changing_around(ids, by=by, now=now) as change:
        survivor, twin = (change.take_one(Memory.objects.live(now), id) for id in ids)
        both = Memory.objects.filter(pk__in=ids)
        if since is not None and selection.unchanged(both, since, by).count() < 2:
            raise Conflict("One of the two has changed since you saw it, so they weren't merged.")
        if reason := obstacle(survivor, twin):
            raise Conflict(reason)
        merging.absorb(survivor, twin, now)
        merging.complete(change, [(survivor, twin)])
    return survivor


def dismiss(pairs: QuerySet[NearDuplicate], *, by: Caller) -> int:
    """Keep both of each pair. It is offered again only if the content of either is edited."""
    by.require(Role.ADMIN)
    return NearDuplicate.objects.filter(pk__in=pairs.values("pk")).update(dismissed=True)
