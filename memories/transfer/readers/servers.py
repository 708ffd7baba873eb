"""The exports of other memory servers."""

import hashlib
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import timedelta
from typing import Any

from memories.transfer.readers import dates, jsonfile
from memories.transfer.readers.source import BadLine, Record, Source, Tally, Values, quoted
from memories.transfer.readers.table import split_tags

# What mem0 returns by default, and at most through its REST API.
MEM0_PAGES = (20, 1_000)
# Derived from the text, so of no use here.
DERIVED = ("hash", "content_hash", "score", "embedding", "created_at_iso", "updated_at_iso")


def read_mem0(source: Source) -> Iterator[Record]:
    count = 0
    for line, row in jsonfile.objects(source):
        count += 1
        content, id = _text(line, row, "memory"), row.pop("id", None)
        body = {
            "content": content,
            "source": "mem0",
            "namespace": _namespace(row.get("user_id"), source),
            "author": row.pop("actor_id", None),
            "thread_id": row.pop("run_id", None),
            "tags": row.pop("categories", None),
            "expires_at": _end_of_day(line, row, "expiration_date", source),
            **_clocks(line, row, source),
        }
        body["properties"] = _properties(line, {"mem0_id": id, **row})
        yield source.row(line, body, ["mem0", id, content])
    if count in MEM0_PAGES:
        source.warn(
            f"The file has exactly {count:,} memories, which is one page of mem0's get_all."
            " There may be more: ask mem0 for a larger page, and import that file too."
        )


def _namespace(user_id: object, source: Source) -> str | None:
    """The id itself if it is a valid name, and else one that no other id maps to."""
    from memories.access import NAME  # with Django, which would slow the start of every command

    if user_id in (None, ""):
        return None
    if NAME.fullmatch(name := str(user_id)):
        return name
    source.warn(
        "Some user_ids aren't valid as namespaces, and were respelled. The property user_id has"
        " each as it was."
    )
    readable = "-".join(re.findall("[A-Za-z0-9]+", name))[:100] or "user"
    return f"{readable}-{hashlib.sha256(name.encode(errors='replace')).hexdigest()[:12]}"


def _end_of_day(line: int, row: Values, name: str, source: Source) -> str | None:
    if row.get(name) in (None, ""):
        return None
    day = _moment(line, row[name], name, source).replace(hour=0, minute=0, second=0, microsecond=0)
    with suppress(OverflowError):  # 9999-12-31, which stands for never
        return (day + timedelta(days=1)).isoformat()
    return None


def read_memory_service(source: Source) -> Iterator[Record]:
    envelope: Values = {}
    count = 0
    for line, row in jsonfile.objects(source, envelope):
        count += 1
        content, tags = _text(line, row, "content"), row.pop("tags", None)
        for name in ("created_at", "updated_at"):
            row[name] = row.get(name) or row.get(f"{name}_iso")
        body = {
            "content": content,
            "source": "mcp-memory-service",
            "tags": _tags(line, tags) if isinstance(tags, str) else tags,
            **_clocks(line, row, source),
        }
        body["properties"] = _properties(line, row)
        # That server holds each text once.
        yield source.row(line, body, ["mcp-memory-service", content])
    about = envelope.get("export_metadata")
    announced = (about if isinstance(about, dict) else envelope).get("total_memories")
    if isinstance(announced, int) and announced != count:
        source.warn(f"The file announces {announced:,} memories, and holds {count:,}.")


def _tags(line: int, text: str) -> list[str]:
    try:
        return split_tags(text)
    except ValueError as error:
        raise BadLine(line, f"tags: {error}") from None


def read_reference(source: Source) -> Iterator[Record]:
    """The knowledge graph of the MCP reference server. Entities go first, with their types."""
    declared = Tally()
    for line, row in jsonfile.objects(source):
        if row.get("type") == "entity":
            declared.add(name := _text(line, row, "name"))
            yield Record(line, "entities", {"name": name, "entity_type": row.get("entityType")})
        elif row.get("type") != "relation":
            raise BadLine(line, "type: Must be entity or relation.")
    for line, row in jsonfile.objects(source):
        if row["type"] == "entity":
            observations = row.get("observations") or []
            if not (isinstance(observations, list) and all(type(o) is str for o in observations)):
                raise BadLine(line, "observations: Must be a list of strings.")
            for observation in filter(str.strip, observations):
                yield _about(source, line, f"{row['name']}: {observation}", [row["name"]])
            continue
        first, wording, second = (_text(line, row, n) for n in ("from", "relationType", "to"))
        for name in (first, second):
            if not declared.add(name):
                yield Record(line, "entities", {"name": name})
        # A connection has one of nine types, so the sentence is what keeps the wording.
        link = {"source": first, "target": second, "relationship_type": wording}
        yield _about(source, line, f"{first} {wording} {second}", [first, second], link)


def _about(source: Source, line: int, content: str, names: list[str], *links: Values) -> Record:
    graph = {"entities": [{"name": name} for name in names], "relationships": links}
    body = {"content": content, "source": "mcp-reference", "graph_extraction": graph}
    return source.row(line, body, ["mcp-reference", content])


def _text(line: int, row: Values, name: str) -> str:
    text = row.pop(name, None)
    if not (isinstance(text, str) and text.strip()):
        raise BadLine(line, f"{name}: Must be a string that isn't blank.")
    return text


def _moment(line: int, value: object, name: str, source: Source) -> Any:
    try:
        return dates.moment(value, source.date_order)
    except ValueError as error:
        raise BadLine(line, f"{name}: {error}") from None


def _clocks(line: int, row: Values, source: Source) -> Values:
    clocks = {
        name: _moment(line, value, name, source).isoformat()
        for name in ("created_at", "updated_at")
        if (value := row.pop(name, None)) not in (None, "")
    }
    return {"updated_at": clocks.get("created_at"), **clocks}


def _properties(line: int, rest: Values) -> Values:
    """The row's `metadata`, and beside it each field that has no place of its own here."""
    metadata = rest.pop("metadata", None) or {}
    if isinstance(metadata, str):
        with suppress(ValueError, RecursionError):
            metadata = json.loads(metadata)
    if not isinstance(metadata, dict):
        raise BadLine(line, f"metadata: {quoted(metadata)} is not an object.")
    kept = {name: v for name, v in rest.items() if v is not None and name not in DERIVED}
    return {**kept, **metadata}
