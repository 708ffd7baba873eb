"""The export: JSON Lines from one snapshot, read and sent a part at a time."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from typing import Any
from uuid import UUID

from django.db import connection, transaction
from django.db.models import QuerySet

from memories import db, jsontext
from memories.access import EVERYTHING, Caller
from memories.models import Connection, Distillation, Event, Item, Memory, Section
from memories.transfer import FORMAT, VERSION
from memories.vocabulary import EventType

PART = 200
# The order of writing is that of the lines, and an import restarts the forgetting clock.
NOT_EXPORTED = ("seq", "charged_until", "silent")
EVENT_FIELDS = ("type", "at", "actor", "reason", "cause_id", "old")
SECTION_FIELDS = ("origin", "name", "digest", "labels", "removed")
ITEM_COLUMNS = ("path", "key", "value", "memory__silent")
# The ORM's name for each field of a record.
CONNECTION_COLUMNS = {
    name: name.replace("_namespace", "__namespace")
    for name in (
        *("source_id", "source_namespace", "target_id", "target_namespace"),
        *("relationship_type", "strength", "discovered", "description", "created_at"),
    )
}


def lines(namespaces: Sequence[str], *, by: Caller) -> Iterator[bytes]:
    """Checks the grants at once, and reads only when the first line is asked for."""
    names = namespaces or [by.home if by.is_bound else EVERYTHING]
    memories = Memory.objects.filter(by.reading(names)).order_by("seq")
    connections = Connection.objects.filter(
        by.reading(names, "source__namespace"), by.reading(names, "target__namespace")
    ).order_by("id")
    user = {} if by.user_id is None else {"user": by.user_id}
    records = _records({"format": FORMAT, "version": VERSION, **user}, memories, connections)
    return (jsontext.dumps(record) + b"\n" for record in records)


def _records(
    header: dict[str, Any], memories: QuerySet[Memory], connections: QuerySet[Connection]
) -> Iterator[Any]:
    with _snapshot():
        # The counts tell a reader whether the file was cut short.
        counts = {"memories": memories.count(), "connections": connections.count()}
        yield {"type": "header", **header, **counts}
        rows = _rows(memories, _memory_columns())
        while part := list(islice(rows, PART)):
            histories = _histories(ids := [memory["id"] for memory in part])
            extras = _extras(ids)
            for memory in part:
                history = histories[memory["id"], memory["namespace"]]
                yield {
                    "type": "memory",
                    **_with_message(memory),
                    **extras[memory["id"]],
                    "history": history,
                }
        for row in _rows(connections, CONNECTION_COLUMNS):
            yield {"type": "connection", **row}


def _with_message(memory: dict[str, Any]) -> dict[str, Any]:
    """Only a thread's message has these fields."""
    message, id = memory.pop("message"), memory.pop("message_id")
    if not memory["compacted"]:
        del memory["compacted"]
    return {**memory, "message": json.loads(message), "message_id": id} if message else memory


def _extras(ids: list[UUID]) -> dict[UUID, dict[str, Any]]:
    """What only a note's section has, an item, or a turn that has been distilled."""
    extras: dict[UUID, dict[str, Any]] = defaultdict(dict)
    for section in Section.objects.filter(pk__in=ids).values("pk", *SECTION_FIELDS):
        extras[section.pop("pk")]["section"] = section
    items = Item.objects.filter(pk__in=ids)
    for id, path, key, value, silent in items.values_list("pk", *ITEM_COLUMNS):
        item = {"path": path, "key": key, "value": json.loads(value), "index": not silent}
        extras[id]["item"] = item
    read = Distillation.objects.filter(pk__in=ids, waiting_since=None)
    for id, checksums in read.values_list("pk", "checksums"):
        extras[id]["distilled"] = checksums
    return extras


@contextmanager
def _snapshot() -> Iterator[None]:
    outermost = not connection.in_atomic_block
    with transaction.atomic():
        if outermost:
            with connection.cursor() as cursor:
                cursor.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY")
                cursor.execute(db.NO_TIME_LIMIT)
        yield


def _memory_columns() -> dict[str, str]:
    names = [field.name for field in Memory._meta.fields if field.name not in NOT_EXPORTED]
    return {"memory_type" if name == "tier" else name: name for name in names}


def _rows(query: QuerySet[Any], columns: dict[str, str]) -> Iterator[dict[str, Any]]:
    for row in query.values_list(*columns.values()).iterator(PART):
        yield dict(zip(columns, row, strict=True))


def _histories(ids: list[UUID]) -> dict[tuple[UUID, str], list[dict[str, Any]]]:
    events = Event.objects.filter(memory_id__in=ids).exclude(type=EventType.DELETED).order_by("id")
    histories = defaultdict(list)
    for event in events.values("memory_id", "namespace", *EVENT_FIELDS):
        histories[event.pop("memory_id"), event.pop("namespace")].append(event)
    return histories
