"""The record of what each recall and context call gave: writing it, reading it, and its end."""

from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta
from typing import Any, Protocol
from uuid import UUID

from django.db.models import Exists, Q, QuerySet

from memories.access import EVERYTHING, Caller, is_pattern
from memories.filters import Filters
from memories.models import Memory, Recall

KEPT_FOR = timedelta(days=14)
PURGE_BATCH = 5_000


class Versioned(Protocol):
    """A memory, or the few columns of it that a prompt shows."""

    @property
    def id(self) -> UUID: ...
    @property
    def namespace(self) -> str: ...
    @property
    def updated_at(self) -> datetime: ...


def new(
    kind: Recall.Kind,
    given: Sequence[tuple[Versioned, float | None]],
    filters: Filters,
    *,
    by: Caller,
    now: datetime,
) -> Recall:
    """The unsaved record of a call that gave these memories, each with its score."""
    namespace = owner(filters, by)
    return Recall(
        at=now,
        kind=kind,
        actor=by.actor,
        key_id=by.key_id,
        namespace=namespace,
        other_namespaces=sorted({memory.namespace for memory, _ in given} - {namespace}),
        thread_id=filters.thread_id or None,
        memories=[
            {"id": str(memory.id), "score": score, "version": memory.updated_at.isoformat()}
            for memory, score in given
        ],
    )


def owner(filters: Filters, by: Caller) -> str:
    """The namespace whose readers may see the record of this call."""
    named = [name for name in filters.namespace if not is_pattern(name)]
    return named[0] if named and not by.is_bound else by.home


def kept(now: datetime) -> QuerySet[Recall]:
    """Newest first. Those that only await the purge are left out."""
    return Recall.objects.filter(at__gt=now - KEPT_FOR).order_by("-id")


def listed(
    *,
    namespace: Sequence[str] = (),
    memory_id: UUID | None = None,
    thread_id: str | None = None,
    session: str | None = None,
    by: Caller,
    now: datetime,
) -> QuerySet[Recall]:
    """The records within the caller's grants, or on a bound connection those of its namespace."""
    found = kept(now).filter(by.reading(namespace or [by.home if by.is_bound else EVERYTHING]))
    if by.user_id is not None:
        # A user may read a granted namespace's memories, but not what others were given from it.
        found = found.filter(namespace=by.home)
    if memory_id:
        hidden = Memory.objects.filter(pk=memory_id).exclude(by.reading([EVERYTHING]))
        found = found.exclude(Exists(hidden))
        found = found.filter(memories__contains=[{"id": str(memory_id)}])
    if thread_id:
        found = found.filter(thread_id=thread_id)
    if session:
        found = found.filter(session=session)
    return found


def hide_ungranted(records: Iterable[Recall], by: Caller) -> None:
    """Drop from these records the memories that the caller may not know of."""
    mixed = [record for record in records if not all(map(by.reaches, record.other_namespaces))]
    ids = [entry["id"] for record in mixed for entry in record.memories]
    readable = Memory.objects.filter(by.reading([EVERYTHING]), pk__in=ids)
    allowed = set(map(str, readable.values_list("id", flat=True)))
    for record in mixed:
        record.memories = [entry for entry in record.memories if entry["id"] in allowed]


def of_session(session: str, filters: Filters, *, by: Caller, now: datetime) -> list[Recall]:
    """The records of a session since it last started over, oldest first."""
    own: dict[str, Any] = {"key_id": by.key_id, "namespace": owner(filters, by)}
    records = kept(now).filter(session=session, **own)
    latest_start = records.filter(started_over=True).values_list("id", flat=True).first()
    return list(records.filter(id__gte=latest_start or 0).reverse())


def touching(namespace: str) -> Q:
    """The records of a namespace, and those of the calls that drew on it."""
    # The first condition lets Postgres use the partial index.
    drew_on_it = ~Q(other_namespaces=[]) & Q(other_namespaces__contains=[namespace])
    return Q(namespace=namespace) | drew_on_it


def erase_namespace(name: str) -> None:
    Recall.objects.filter(touching(name)).delete()


def purge(now: datetime) -> None:
    """Delete the records that are past their time."""
    old = Recall.objects.filter(at__lte=now - KEPT_FOR)
    while Recall.objects.filter(pk__in=old.values("pk")[:PURGE_BATCH]).delete()[0]:
        pass
