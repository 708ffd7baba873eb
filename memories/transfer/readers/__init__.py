"""Reading a file of any known format into the records that `POST /import` takes."""

from collections.abc import Callable, Iterator

from memories.errors import Malformed
from memories.transfer import FORMAT
from memories.transfer.readers import jsonfile, own, servers, table
from memories.transfer.readers.source import BadLine, Record, Source, Tally, Values

TABLE_SUFFIXES = (".csv", ".tsv")


def _bodies(source: Source) -> Iterator[Record]:
    for line, body in jsonfile.objects(source):
        yield source.row(line, body)


READERS: dict[str, Callable[[Source], Iterator[Record]]] = {
    FORMAT: own.read,
    "jsonl": _bodies,
    "csv": table.read,
    "mem0": servers.read_mem0,
    "mcp-memory-service": servers.read_memory_service,
    "mcp-reference": servers.read_reference,
}


def read(source: Source, format: str) -> Iterator[Record]:
    source.rows = Tally()
    return READERS[format](source)


def recognise(source: Source) -> str:
    start = next((text.lstrip() for _, text in source.lines() if text.strip()), None)
    if start is None:
        raise Malformed("The file is empty.")
    if source.name.lower().endswith(TABLE_SUFFIXES) or not start.startswith(("{", "[")):
        return "csv"
    for line, first in jsonfile.objects(source):
        if format := _format_of(first):
            return format
        raise BadLine(
            line,
            "The format is not recognised: this has no field 'content' or 'memory'."
            f" Known formats: {', '.join(READERS)}.",
        )
    return "jsonl"


def _format_of(first: Values) -> str | None:
    if first.get("type") in ("header", "memory", "connection"):
        return FORMAT
    if first.get("type") in ("entity", "relation"):
        return "mcp-reference"
    if "memory" in first:
        return "mem0"
    if "content_hash" in first:
        return "mcp-memory-service"
    return "jsonl" if "content" in first else None
