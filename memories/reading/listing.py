"""Reading without searching: pages of memories, a memory's history, and counts."""

import base64
import json
import math
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any
from uuid import UUID

from django.db.models import BigIntegerField, Count, F, Q, Sum
from django.db.models.functions import Cast

from memories.access import Caller
from memories.errors import Invalid
from memories.filters import Filters
from memories.models import Event, Memory, MemoryQuerySet, Namespace
from memories.models.memory import no_such_memory
from memories.reading import counts, graph
from memories.rules import forecast
from memories.vocabulary import State, Tier

ORDERS = ("created_at", "accessed_at", "importance")
MOST_MERGED = 4


@dataclass(frozen=True, slots=True)
class Page:
    memories: list[Memory]
    total: int
    next_cursor: str | None


def in_state(memories: MemoryQuerySet, state: str, now: datetime) -> MemoryQuerySet:
    if state == State.SUPERSEDED:
        return memories.filter(state=state)
    return memories.live(now) if state == State.LIVE else memories.archived(now)


def page(
    filters: Filters,
    *,
    limit: int,
    offset: int = 0,
    cursor: str | None = None,
    sort_by: str = "created_at",
    state: str = State.LIVE,
    forgotten_before: datetime | None = None,
    by: Caller,
    now: datetime,
) -> Page:
    matching = in_state(filters.select(by).filter(silent=False), state, now)
    if forgotten_before:
        matching = forecast.forgotten_before(matching, forgotten_before, now)
    rest = matching.order_by(f"-{sort_by}", "-seq")
    if cursor:
        value, seq = _read_cursor(cursor, sort_by)
        rest = rest.filter(**{f"{sort_by}__lte": value}).exclude(**{sort_by: value}, seq__gte=seq)
    names = by.readable(filters.namespace) or []
    if sort_by == "created_at" and 1 < len(names) <= MOST_MERGED:
        # The index has each namespace in this order, and Postgres merges them only if asked so.
        first, *others = (rest.filter(namespace=name)[: offset + limit + 1] for name in names)
        rest = first.union(*others, all=True).order_by(f"-{sort_by}", "-seq")
    found = list(rest[offset : offset + limit + 1])
    next_cursor = _cursor(found[limit - 1], sort_by) if len(found) > limit else None
    if state == State.LIVE and not (forgotten_before or filters.conditions()):
        covered = Namespace.objects.filter(by.reading(filters.namespace, "name"))
        return Page(found[:limit], counts.live_in(covered, now, silent_too=False), next_cursor)
    return Page(found[:limit], matching.count(), next_cursor)


def _cursor(last: Memory, sort_by: str) -> str:
    position = json.dumps([sort_by, str(getattr(last, sort_by)), last.seq])
    return base64.urlsafe_b64encode(position.encode()).decode().rstrip("=")


def _read_cursor(cursor: str, sort_by: str) -> tuple[Any, int]:
    wrong = Invalid.field("cursor", "Use the next_cursor of a list with the same sort_by.")
    try:
        order, text, seq = json.loads(base64.urlsafe_b64decode(cursor + "=="))
        if order != sort_by or not isinstance(seq, int):
            raise wrong
        if sort_by != "importance":
            moment = datetime.fromisoformat(text)
            if moment.utcoffset() is None or moment.utcoffset():
                raise wrong
            return moment, seq
        if not math.isfinite(float(text)):
            raise wrong
        return float(text), seq
    except (ValueError, TypeError, OverflowError):
        raise wrong from None


def history(memory_id: UUID, *, by: Caller) -> list[Event]:
    """Oldest first. Of a memory that was hard-deleted, only that event is left."""
    events = list(Event.objects.filter(by.visible(), memory_id=memory_id).order_by("id"))
    if not events:
        raise no_such_memory(memory_id)
    return events


def stats(namespaces: Sequence[str], *, by: Caller, now: datetime) -> dict[str, Any]:
    memories = Filters(namespace=namespaces).select(by).filter(silent=False).live(now)
    counts = memories.aggregate(
        total_memories=Count("*"),
        short_term_memories=Count("seq", filter=Q(tier=Tier.SHORT)),
        long_term_memories=Count("seq", filter=Q(tier=Tier.LONG)),
        # In whole numbers, since a sum of floats depends on the order in which rows are read.
        importance_sum=Sum(Cast(F("importance") * 10**12, BigIntegerField()), default=0),
    )
    total = counts["total_memories"] or 1
    counts["avg_importance"] = int(counts.pop("importance_sum")) / (total * 10**12)
    return {**counts, "total_connections": graph.connections_in(namespaces, by=by, now=now).count()}
