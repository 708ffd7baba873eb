"""The Rust server's answers to `GET /memories`, as the records of an export, so that ids stay."""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from uuid import UUID

from memories import limits
from memories.transfer.readers import fields, jsonfile
from memories.transfer.readers.fields import Row
from memories.transfer.readers.source import BadLine, Line, Record, Source, Tally, Values

ACTOR = "rust-server"
DEFAULTS: Values = {
    "memory_type": "long_term",
    "tags": [],
    "importance": 0.5,
    "decay_factor": 0.005,
    "health": 100,
    "emotional_valence": 0,
    "arousal": 0,
    "auto_forget": False,
    "pinned": False,
}


def is_row(values: Values) -> bool:
    metadata = values.get("metadata")
    return (
        isinstance(metadata, dict)
        and "created_at" in metadata
        and "created_at" not in values
        and values.get("memory_type") in ("short_term", "long_term")
        and _id(values.get("id")) is not None
    )


def read(source: Source) -> Iterator[Record]:
    """A connection may lead to a later row, so the connections go last."""
    # The namespace of each memory, by its id.
    homes: dict[str, str] = {}
    now = datetime.now(UTC)
    for line, values in jsonfile.objects(source):
        if (id := _id(values.pop("id", None))) is None:
            raise BadLine(line, "id: Must be a UUID.")
        if id in homes:
            source.note("Skipped, as an earlier row has the same id", f"line {line}")
            continue
        memory = _memory(_flat(source, line, values), now)
        homes[id] = memory["namespace"]
        yield Record(line, "memories", {"id": id, **memory})
    seen = Tally()
    for line, values in jsonfile.objects(source):
        if (id := _id(values["id"])) and not seen.add(id):
            yield from _connections(Row(source, line, values), id, homes, now)


def _id(value: object) -> str | None:
    try:
        return str(UUID(str(value)))
    except ValueError:
        return None


def _flat(source: Source, line: Line, values: Values) -> Row:
    if not isinstance(metadata := values.pop("metadata", None), dict):
        raise BadLine(line, "metadata: Must be an object.")
    row = Row(source, line, {**metadata, **values})
    if any(row.given("archived_at", "superseded_by")):
        raise BadLine(line, "This memory isn't live. To move such ones, use remem export.")
    return row


def _memory(row: Row, now: datetime) -> Values:
    memory = {field: row.typed(field) for field in DEFAULTS}
    memory = {field: DEFAULTS[field] if v is None else v for field, v in memory.items()}
    memory |= {field: row.label(field) for field in fields.TEXTS if field != "supersedes"}
    created_at = row.moment("created_at") or now
    short, salience = memory["memory_type"] == "short_term", row.typed("salience")
    moments = {
        "created_at": created_at,
        "updated_at": row.moment("updated_at") or created_at,
        "accessed_at": row.moment("accessed_at") or created_at,
        "last_recalled_at": row.moment("last_recalled_at"),
        "flashbulb_until": row.moment("flashbulb_until", past=False),
        "decayed_until": now,
    }
    ttl, end = row.typed("ttl"), row.moment("expires_at", past=False)
    if short and ttl is not None:
        memory["ttl"], moments["expires_at"] = _lifetime(row, ttl, created_at, end, now)
    return {
        **memory,
        **{field: moment.isoformat() for field, moment in moments.items() if moment},
        "content": row.text("content"),
        "namespace": memory["namespace"] or row.source.own_namespace(),
        "kind": row.typed("kind") or ("episodic" if short else "semantic"),
        "state": "live",
        "keep_apart": False,
        "salience": memory["importance"] if salience is None else salience,
        "access_count": row.take("access_count") or 0,
        "properties": row.properties(["connections", "forgotten_at"]),
        "history": [{"type": "created", "at": created_at.isoformat(), "actor": ACTOR}],
    }


def _lifetime(
    row: Row, ttl: object, created_at: datetime, end: datetime | None, now: datetime
) -> tuple[float, datetime]:
    """There, a ttl counts from the creation. The memory was still listed, so it arrives live."""
    if not (isinstance(ttl, int | float) and ttl >= 0):
        raise BadLine(row.line, "ttl: Must be a number of seconds.")
    seconds = min(max(ttl, 1), limits.TTL_SECONDS)
    end = end or min(created_at, now) + timedelta(seconds=seconds)
    if end <= now:
        row.source.note("The ttl has run out, and starts anew", f"line {row.line}")
        end = now + timedelta(seconds=seconds)
    return seconds, end


def _connections(row: Row, id: str, homes: dict[str, str], now: datetime) -> Iterator[Record]:
    listed = row.take("connections") or []
    if not (isinstance(listed, list) and all(isinstance(each, dict) for each in listed)):
        raise BadLine(row.line, "connections: Must be a list of objects.")
    for values in listed:
        link = Row(row.source, row.line, values)
        if (target := _id(link.take("target_id"))) not in homes or target == id:
            row.source.note("Connections skipped for want of another end", f"line {row.line}")
            continue
        connection = {
            "source_id": id,
            "source_namespace": homes[id],
            "target_id": target,
            "target_namespace": homes[target],
            "relationship_type": link.take("relationship_type"),
            "strength": link.take("strength"),
            "discovered": False,
            "created_at": (link.moment("created_at") or now).isoformat(),
        }
        yield Record(row.line, "connections", connection)
