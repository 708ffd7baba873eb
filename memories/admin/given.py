"""The memories in a record of what was given: as they read then, and what has become of each.

A record holds only ids and versions. The text comes from the memory and its history, so whatever
was erased there can't show here.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from heapq import nlargest
from typing import Any
from uuid import UUID

from django.db.models import QuerySet

from memories.admin import forecast_panel
from memories.models import Event, Memory, Recall
from memories.search import records
from memories.vocabulary import State


@dataclass(frozen=True, slots=True)
class Given:
    id: UUID
    # None if it was given without being searched for, as a pinned memory is.
    score: float | None
    # None once it is erased.
    memory: Memory | None
    # None if that wording isn't kept.
    text_then: str | None
    is_reworded: bool
    # What has become of it, each with a tone. Empty if nothing has.
    fates: list[tuple[str, str]]


def records_in(namespace: str, now: datetime) -> QuerySet[Recall]:
    """The records of calls in this namespace, or that gave some of its memories. Newest first."""
    return records.kept(now).filter(records.touching(namespace))


def records_of(memory: Memory, now: datetime) -> QuerySet[Recall]:
    """The records of the calls that gave this memory."""
    return records_in(memory.namespace, now).filter(memories__contains=[{"id": str(memory.id)}])


def attach(
    found: Sequence[Any], *, most: int | None = None, only: UUID | None = None, now: datetime
) -> None:
    """Set `given` on each record to its memories, and `more` to how many that leaves out.

    They can be kept to the `most` with the highest scores, or to `only` one.
    """
    chosen = [
        [entry for entry in record.memories if only is None or entry["id"] == str(only)]
        for record in found
    ]
    if most:
        chosen = [nlargest(most, each, key=lambda entry: entry["score"] or 0) for each in chosen]
    ids = {UUID(entry["id"]) for entries in chosen for entry in entries}
    memories = Memory.objects.defer("message").in_bulk(ids)
    wordings = _earlier_wordings([id for id, memory in memories.items() if memory.reworded_at])
    for record, entries in zip(found, chosen, strict=True):
        record.given = [_given(entry, memories, wordings, now) for entry in entries]
        record.more = len(record.memories) - len(entries)


def _earlier_wordings(ids: list[UUID]) -> dict[UUID, list[tuple[datetime, str]]]:
    """Each memory's wordings, oldest first, with the time at which each was replaced."""
    edits = Event.objects.filter(memory_id__in=ids, old__has_key="content").order_by("id")
    wordings = defaultdict(list)
    for memory_id, at, old in edits.values_list("memory_id", "at", "old"):
        wordings[memory_id].append((at, (old or {})["content"]))
    return wordings


def _given(
    entry: dict[str, Any],
    memories: dict[UUID, Memory],
    wordings: dict[UUID, list[tuple[datetime, str]]],
    now: datetime,
) -> Given:
    id, version = UUID(entry["id"]), datetime.fromisoformat(entry["version"])
    recorded = id, entry["score"]
    if (memory := memories.get(id)) is None:
        return Given(*recorded, None, None, False, [("Erased", "bad")])
    if not (memory.reworded_at and memory.reworded_at > version):
        return Given(*recorded, memory, memory.content, False, _state(memory, now))
    # The history keeps no earlier words of a message or an item.
    then = next((text for until, text in wordings.get(id, ()) if until > version), None)
    return Given(*recorded, memory, then, True, [("Reworded", "accent"), *_state(memory, now)])


def _state(memory: Memory, now: datetime) -> list[tuple[str, str]]:
    if memory.is_archived(now):
        return [(forecast_panel.why_archived(memory), "warn")]
    return [("Superseded", "warn")] if memory.state == State.SUPERSEDED else []
