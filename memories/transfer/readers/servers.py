"""The exports of mem0 and of mcp-memory-service."""

from collections.abc import Iterator
from contextlib import suppress
from datetime import timedelta

from memories.transfer.readers import fields, jsonfile
from memories.transfer.readers.fields import Row
from memories.transfer.readers.source import Record, Source, Tally, Values

# What mem0 returns by default, and at most through its REST API.
MEM0_PAGES = (20, 1_000)
# Derived from the text, so of no use here.
DERIVED = ("hash", "content_hash", "score", "embedding", "created_at_iso", "updated_at_iso")


def read_mem0(source: Source) -> Iterator[Record]:
    pages, seen = jsonfile.Pages(), Tally()
    for line, values in jsonfile.objects(source, pages):
        row = Row(source, line, values)
        content, id = row.text("memory"), row.take("id")
        if id is not None:
            row.kept["mem0_id"] = id
        body = {
            "content": content,
            "source": "mem0",
            "author": row.label("actor_id"),
            # The hosted service lists a run's id as session_id.
            "thread_id": row.label("run_id", "session_id"),
            "tags": row.typed("tags", "categories"),
            "expires_at": _end_of_day(row, "expiration_date"),
            **_clocks(row),
            **_mem0_owner(row, pages.around),
            "properties": row.properties(DERIVED),
        }
        # Pages overlap if memories are added while they are fetched.
        record = source.row(line, body, ["mem0", values.get("id", id), content])
        if id is not None and seen.add(repr((id, content, body.get("namespace")))):
            source.note("Skipped, as an earlier row has the same id and text", f"line {line}")
        else:
            yield record
    if pages.rows in MEM0_PAGES and pages.announced is None:
        source.warn(
            f"The file has exactly {pages.rows:,} memories, which is one page of mem0's get_all."
            " There may be more: ask mem0 for a larger page, and import that file too."
        )


def _mem0_owner(row: Row, page: Values) -> Values:
    if (user_id := row.rest.get("user_id")) in (None, ""):
        return row.owner(page)
    # Every release has read this very name as the namespace, whatever its value.
    row.kept["user_id"] = row.rest.pop("user_id")
    return fields.place_of(user_id, row.source)


def _end_of_day(row: Row, field: str) -> str | None:
    if moment := row.moment(field, past=False):
        day = moment.replace(hour=0, minute=0, second=0, microsecond=0)
        with suppress(OverflowError):  # 9999-12-31, which stands for never
            return (day + timedelta(days=1)).isoformat()
    return None


def read_memory_service(source: Source) -> Iterator[Record]:
    pages = jsonfile.Pages()
    for line, values in jsonfile.objects(source, pages):
        for name in fields.CLOCKS:
            values[name] = values.get(name) or values.get(f"{name}_iso")
        row = Row(source, line, values)
        body = {
            "content": (content := row.text("content")),
            "source": "mcp-memory-service",
            "tags": row.typed("tags"),
            **_clocks(row),
            **row.owner(pages.around),
            "properties": row.properties(DERIVED),
        }
        # That server holds each text once.
        yield source.row(line, body, ["mcp-memory-service", content])


def _clocks(row: Row) -> Values:
    clocks = row.clocks()
    return {"updated_at": clocks.get("created_at"), **clocks}
