"""Reading conversations. A thread is the memories of one namespace that share a `thread_id`.

Its order is that of writing, whatever the dates say, so a tool's result never precedes its call.
"""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import accumulate, takewhile
from typing import Any, NamedTuple
from uuid import UUID

from django.db.models import Count, Func, IntegerField, Max, Min
from django.db.models.functions import Coalesce

from memories import db, limits
from memories.access import Caller
from memories.errors import Invalid
from memories.filters import Filters
from memories.models import Memory, MemoryQuerySet
from memories.text import history
from memories.text.messages import Message
from memories.vocabulary import State

# A namespace, a thread, and a message's id in it.
MessageName = tuple[str, str, str]

PAGE_BYTES = limits.BODY_BYTES
# The size of a stored value is known without reading it.
BYTES = Func(Coalesce("message", "content"), function="octet_length", output_field=IntegerField())
# The seq at which the whole reading began, and the one at which its next page does.
CURSOR = re.compile(r"(\d{1,18})-(\d{1,18})", re.ASCII)
# A message may have many megabytes, and most steps are short.
NEIGHBOURS_A_QUERY = 3


class Appended(NamedTuple):
    id: UUID
    state: str
    created_at: datetime


@dataclass(frozen=True, slots=True)
class Page:
    # By the ids of their memories, oldest first.
    messages: dict[UUID, Message]
    next_cursor: str | None


def turns(thread_id: str, namespace: str | None, by: Caller) -> MemoryQuerySet:
    """A thread's memories in any state. With no namespace, it lies where the caller writes."""
    by.require_readable(namespace := namespace or by.home)
    return Memory.objects.filter(namespace=namespace, thread_id=thread_id)


def page(
    thread_id: str,
    *,
    namespace: str | None = None,
    limit: int,
    last: int | None = None,
    cursor: str | None = None,
    as_sent: bool = False,
    by: Caller,
    now: datetime,
) -> Page:
    """Oldest first: from the start, from the `last` few, or from where a page has ended.

    Unless they are wanted `as_sent`, all pages together are a history that model APIs accept.
    """
    thread = turns(thread_id, namespace, by).filter(compacted=False).order_by("seq")
    readable = thread.readable(now)
    began = start = 0
    if cursor:
        if not (match := CURSOR.fullmatch(cursor)):
            raise Invalid.field("cursor", "Use the next_cursor of a page of this thread.")
        began, start = map(int, match.groups())
    if last:
        seqs = readable.filter(seq__gte=start).reverse().values_list("seq", flat=True)
        began = start = min(seqs[last - 1 : last], default=start)

    sizes = list(readable.filter(seq__gte=start).values_list("seq", BYTES)[: limit + 1])
    totals = accumulate(size for _, size in sizes[:limit])
    count = len(list(takewhile(lambda total: total <= PAGE_BYTES, totals)))
    found = list(readable.filter(seq__in=[seq for seq, _ in sizes[:count]]))
    next_cursor = f"{began}-{sizes[count][0]}" if len(sizes) > count else None
    if as_sent or not found:
        return Page({memory.id: as_message(memory) for memory in found}, next_cursor)
    return Page(_repaired(found, thread, began, is_first=not cursor, now=now), next_cursor)


def _repaired(
    found: list[Memory], thread: MemoryQuerySet, began: int, *, is_first: bool, now: datetime
) -> dict[UUID, Message]:
    """A page may begin or end amid a call and its results, so this reads beyond its edges."""
    before = list(_belonging_with(found[0], thread, backwards=True))
    after = list(_belonging_with(found[-1], thread, backwards=False))
    within = thread.archived(now).filter(seq__range=(found[0].seq, found[-1].seq))
    reasoning = within.filter(silent=True, message__contains='"type":"reasoning"')
    window = sorted([*before, *found, *reasoning, *after], key=lambda memory: memory.seq)
    kept = history.repair(
        [as_message(memory) for memory in window],
        left_out=[n for n, each in enumerate(window) if each.seq < began or each.is_archived(now)],
        from_start=is_first,
        awaits_results=not thread.filter(seq__gt=window[-1].seq).exists()
        and not window[-1].is_archived(now),
    )
    on_page = set(found)
    return {window[n].id: message for n, message in kept.items() if window[n] in on_page}


def _belonging_with(edge: Memory, thread: MemoryQuerySet, *, backwards: bool) -> Iterator[Memory]:
    """The messages on one side of `edge` that are part of the same step of the model."""
    known = as_message(edge)
    while True:
        beyond = (
            thread.filter(seq__lt=edge.seq).reverse()
            if backwards
            else thread.filter(seq__gt=edge.seq)
        )
        if not (neighbours := list(beyond[:NEIGHBOURS_A_QUERY])):
            return
        for edge in neighbours:
            message = as_message(edge)
            if not history.belong_together(*((message, known) if backwards else (known, message))):
                return
            yield edge
            known = message


def as_message(memory: Memory) -> Message:
    """As it was sent. A memory that was stored in another way speaks as its author."""
    if memory.message is not None:
        return dict(json.loads(memory.message))
    author = memory.author or "user"
    if (role := author.lower()) in ("user", "assistant", "system"):
        return {"role": role, "content": memory.content}
    return {"role": "user", "name": author, "content": memory.content}


def latest(
    namespaces: Sequence[str],
    *,
    limit: int,
    offset: int = 0,
    state: str = State.LIVE,
    by: Caller,
    now: datetime,
) -> tuple[list[dict[str, Any]], int]:
    """A page of the threads, by their last message, and how many there are."""
    memories = Filters(namespace=namespaces).select(by).filter(thread_id__gt="")
    memories = memories.archived(now) if state == State.ARCHIVED else memories.readable(now)
    threads = (
        memories.values("thread_id", "namespace")
        .annotate(count=Count("*"), first_at=Min("created_at"), last_at=Max("created_at"))
        .alias(last_seq=Max("seq"))
        .order_by("-last_at", "-last_seq")
    )
    found = [dict(thread) for thread in threads[offset : offset + limit]]
    is_last_page = len(found) < limit and (found or not offset)
    return found, offset + len(found) if is_last_page else threads.count()


def by_message_id(names: Sequence[MessageName]) -> dict[MessageName, Appended]:
    """Those that are stored, in any state."""
    if not names:
        return {}
    params = {"names": [" ".join(name) for name in names]}
    rows = db.rows(db.sql("by_message_id"), params, keep_plan=False)
    return {tuple(row[:3]): Appended(*row[3:]) for row in rows}
