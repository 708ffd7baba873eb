"""Reading a file of any known format into the records that `POST /import` takes."""

from collections.abc import Callable, Iterator
from pathlib import Path

from memories.errors import Malformed
from memories.transfer import FORMAT
from memories.transfer.readers import (
    chatfiles,
    chats,
    commits,
    fields,
    graph,
    jsonfile,
    notes,
    own,
    rust,
    servers,
    table,
    transcripts,
)
from memories.transfer.readers.source import BadLine, Record, Source, Tally, Values, folded

MARKDOWN = "markdown"
TABLE_SUFFIXES = (".csv", ".tsv")
ONLY_IN_JSON = ("graph_extraction", "import_id")


def _bodies(source: Source) -> Iterator[Record]:
    pages = jsonfile.Pages()
    for line, values in jsonfile.objects(source, pages):
        given = {name: value for name, value in values.items() if value is not None}
        as_they_are = {name: values.pop(name) for name in ONLY_IN_JSON if name in given}
        body = fields.body(fields.Row(source, line, values), pages.around)
        yield source.row(line, body | as_they_are, given)


READERS: dict[str, Callable[[Source], Iterator[Record]]] = {
    FORMAT: own.read,
    "jsonl": _bodies,
    "csv": table.read,
    "mem0": servers.read_mem0,
    "mcp-memory-service": servers.read_memory_service,
    "mcp-reference": graph.read,
    "rust": rust.read,
    MARKDOWN: notes.read,
    "chatgpt": chats.read_chatgpt,
    "claude": chats.read_claude,
    "claude-memory": chats.read_claude_memory,
    "git": commits.read,
    "transcripts": transcripts.read,
}


def read(source: Source, format: str) -> Iterator[Record]:
    source.rows = Tally()
    return READERS[format](source)


def recognise(source: Source) -> str:
    if chat_format := chatfiles.format_of(source):
        return chat_format
    if source.folder:
        return _format_of_folder(source, source.folder)
    if source.name.lower().endswith(notes.SUFFIXES):
        return MARKDOWN
    if source.name.lower().endswith(".org"):
        raise Malformed("Org pages aren't read. Convert it to Markdown, for example with pandoc.")
    return "transcripts" if transcripts.recognises(source) else recognise_rows(source)


def _format_of_folder(source: Source, folder: Path) -> str:
    """Notes come first, also in a repository, unless an option for another format was given."""
    has_notes = notes.holds_any(folder)
    if commits.is_repository(folder):
        if source.after or source.max_commits or not has_notes:
            return "git"
        source.warn("This reads the repository's notes. For its commits, add --format git.")
    elif (source.projects or not has_notes) and transcripts.recognises(source):
        return "transcripts"
    return MARKDOWN


def recognise_rows(source: Source) -> str:
    if not (start := jsonfile.first_line(source)):
        raise Malformed("The file is empty.")
    if source.name.lower().endswith(TABLE_SUFFIXES) or not start.startswith(("{", "[")):
        return "csv"
    for line, first in jsonfile.objects(source):
        if first.get("type") in ("queue-operation", "session_meta"):
            raise Malformed("This session file has no turns, or not one JSON object to a line.")
        if format := _format_of(first):
            return format
        if "export_url" in first:
            raise Malformed(
                "This only lists the download links of Claude's export. Open each export_url in"
                " your browser, and import the zips of conversations and the unpacked memories."
            )
        raise BadLine(
            line,
            "The format is not recognised: this has no field 'content' or 'memory', and holds no"
            " single list of rows."
            f" Known formats: {', '.join(READERS)}.",
        )
    return "jsonl"


def _format_of(first: Values) -> str | None:
    names = set(map(folded, first))
    # Another program's rows may have these types too.
    of_export = not names & {"content", "memory"} or {"history", "decayed_until"} <= first.keys()
    if of_export and first.get("type") in ("header", "memory", "connection"):
        return FORMAT
    if first.get("type") in (graph.ENTITY, graph.RELATION) and names & {"name", "from"}:
        return "mcp-reference"
    if "memory" in first or ("memory" in names and "content" not in names):
        return "mem0"
    if "content_hash" in first:
        return "mcp-memory-service"
    if "content" in names:
        return "rust" if rust.is_row(first) else "jsonl"
    return "mcp-reference" if graph.type_of(first) else None
