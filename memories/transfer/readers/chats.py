"""The exports of ChatGPT and Claude: of each conversation, the words that the user last saw.

Neither format is documented, and both change. So a field may be missing or of another type, and
what is unknown is left out and named.
"""

import json
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from memories import limits
from memories.transfer.readers import chatfiles, dates, notes
from memories.transfer.readers.source import (
    BadLine,
    Line,
    Record,
    Source,
    Values,
    digest_of,
    folded,
    in_pieces,
    quoted,
    storable,
)

ROLES = {"user": "user", "human": "user", "assistant": "assistant"}
SPOKEN = ("text", "multimodal_text", "audio_transcription", "voice_note")
LEFT_OUT = "Left out, as only what was said is kept"
TITLE_CHARS = 1_000
# The parent of a first message in Claude's export.
NO_PARENT = "00000000-0000-4000-8000-000000000000"

# ChatGPT puts sources and widgets between these private characters, and earlier in brackets.
_WIDGET = re.compile("( ?)\ue200([^\ue200\ue201]*)\ue201")
_RESIDUE = re.compile(" ?【\\d+(?::\\d+)?†[^【】]*】|[\ue200-\ue206]")
_BOLD_LINE = re.compile(r"^\*\*([^*\n]+)\*\*$", re.MULTILINE)
_UNSHOWN = re.compile(r"```\nThis block is not supported on your current device yet\.\n```\n*")


@dataclass(slots=True)
class Turn:
    parent: str | None
    role: str | None
    # Empty where nothing was said.
    text: str
    at: datetime | None


@dataclass(slots=True)
class Conversation:
    id: Any
    title: Any
    at: datetime | None
    turns: dict[str, Turn]
    # The turn at which the user last looked, if the export says so.
    last_seen: str | None


def read_chatgpt(source: Source) -> Iterator[Record]:
    return _read(source, "chatgpt", "mapping", _of_chatgpt)


def read_claude(source: Source) -> Iterator[Record]:
    return _read(source, "claude", "chat_messages", _of_claude)


def read_claude_memory(source: Source) -> Iterator[Record]:
    """Claude's memories.json, as notes, so that a later export supersedes what has changed."""
    for line, account in chatfiles.conversations(source):
        account = _object(account)
        projects = _object(account.get("project_memories"))
        files = map(_object, _list(account.get("memory_files")))
        texts = {
            "Claude's memory.md": account.get("conversations_memory"),
            **{f"{id}/Claude's memory of a project.md": text for id, text in projects.items()},
            **{_text(file.get("path")).lstrip("/"): file.get("content") for file in files},
        }
        for name, text in texts.items():
            origin = storable(f"claude.ai/{_text(account.get('account_uuid'))}/{name}")
            with_headings = _BOLD_LINE.sub(r"## \1", storable(_text(text)))
            yield Record(line, "notes", notes.note(source, line, origin, with_headings, None)[0])


def _read(
    source: Source, product: str, field: str, convert: Callable[[Values, Source], Conversation]
) -> Iterator[Record]:
    for line, values in chatfiles.conversations(source):
        if not isinstance(values, dict | None) or (values and field not in values):
            raise BadLine(line, f"This is not a conversation, as it has no field '{field}'.")
        records = list(_records(line, convert(values or {}, source), product))
        if not records:
            source.note("Conversations skipped, as nothing was said in them", f"number {line}")
        yield from records


def _records(line: Line, talk: Conversation, product: str) -> Iterator[Record]:
    title = storable(_text(talk.title))[:TITLE_CHARS]
    thread = {"thread_id": talk.id or digest_of([title, str(talk.at), list(talk.turns)[:1]])}
    shared = {**thread, "source": product, "properties": {"title": title} if title else {}}
    seen = {id: _messages(id, talk.turns[id]) for id in _branch(talk)}
    unseen = (_messages(id, turn) for id, turn in talk.turns.items() if id not in seen)
    if left := [message["id"] for messages in unseen for message in messages]:
        taken = [message["id"] for messages in seen.values() for message in messages]
        yield Record(line, "branches", {**thread, "taken": taken, "left": left})
    at = talk.at
    for id, messages in seen.items():
        at = talk.turns[id].at or at
        for message in messages:
            dated = {**message, "created_at": at.isoformat()} if at else message
            yield Record(line, "messages", {**shared, "message": dated})


def _messages(id: str, turn: Turn) -> list[Values]:
    """The turn as a message, or as several if it is too long for one memory."""
    pieces = filter(str.strip, in_pieces(storable(turn.text).strip(), limits.CONTENT_BYTES))
    return [
        {"role": turn.role, "content": piece, "id": f"{id}/{number}" if number > 1 else id}
        for number, piece in enumerate(pieces if turn.role else (), 1)
    ]


def _branch(talk: Conversation) -> list[str]:
    """The ids of the turns that lead to the one last seen, or else to the latest with no reply."""
    turns, id = talk.turns, talk.last_seen
    if id not in turns:
        answered = {turn.parent for turn in turns.values()}
        ends = [each for each in reversed(turns) if each not in answered] or list(turns)
        never = datetime.min.replace(tzinfo=UTC)
        id = max(ends, key=lambda end: turns[end].at or never, default=None)
    path: dict[str, None] = {}
    while id is not None and id in turns and id not in path:
        path[id] = None
        id = turns[id].parent
    return list(reversed(path))


def _of_chatgpt(values: Values, source: Source) -> Conversation:
    nodes = {id: _object(node) for id, node in _object(values.get("mapping")).items()}
    turns = {}
    for id, node in nodes.items():
        message = _object(node.get("message"))
        role = _role(_object(message.get("author")).get("role"), source)
        turns[id] = Turn(
            _text(node.get("parent")),
            ROLES.get(role),
            _said_in_chatgpt(message, role, source),
            _moment(message.get("create_time")),
        )
    id = _text(values.get("conversation_id")) or _text(values.get("id"))
    started, last_seen = _moment(values.get("create_time")), _text(values.get("current_node"))
    return Conversation(id, values.get("title"), started, turns, last_seen)


def _said_in_chatgpt(message: Values, role: str, source: Source) -> str:
    content, about = _object(message.get("content")), _object(message.get("metadata"))
    if role == "tool" or message.get("recipient") not in (None, "all"):
        source.note(LEFT_OUT, "tool calls and results")
        return ""
    if role not in ROLES or about.get("is_visually_hidden_from_conversation"):
        return ""
    if about.get("attachments"):
        source.note(LEFT_OUT, "attachments")
    if (kind := content.get("content_type", "text")) not in SPOKEN:
        source.note(LEFT_OUT, str(kind))
        return ""
    text = _words(content.get("parts"), "content_type", source)
    return _RESIDUE.sub("", _WIDGET.sub(_shown_of, text)) if role == "assistant" else text


def _shown_of(widget: re.Match[str]) -> str:
    """The words that ChatGPT shows for a widget: a name or a link's label, but no citation."""
    kind, _, payloads = widget[2].partition("\ue202")
    label = payloads.partition("\ue202")[0]
    if kind == "entity":
        with suppress(ValueError, LookupError, RecursionError):
            label = _text(_list(json.loads(label))[1])
    return widget[1] + label if kind in ("entity", "url", "link_title") else ""


def _of_claude(values: Values, source: Source) -> Conversation:
    messages = [_object(each) for each in _list(values.get("chat_messages"))]
    by_id = {_text(each.get("uuid")) or str(place): each for place, each in enumerate(messages)}
    turns: dict[str, Turn] = {}
    previous = None
    for id, message in by_id.items():
        # Older exports name no parents, and hold one branch in order.
        parent = _text(message.get("parent_message_uuid"))
        text = _words(message.get("content"), "type", source)
        if not message.get("content"):
            text = _UNSHOWN.sub("", _text(message.get("text")))
        if message.get("attachments") or message.get("files"):
            source.note(LEFT_OUT, "attachments")
        turns[id] = Turn(
            parent if parent in by_id or parent == NO_PARENT else previous,
            ROLES.get(_role(message.get("sender"), source)),
            text,
            _moment(message.get("created_at")),
        )
        previous = id
    last_seen = _text(values.get("current_leaf_message_uuid"))
    started = _moment(values.get("created_at"))
    return Conversation(_text(values.get("uuid")), values.get("name"), started, turns, last_seen)


def _role(value: Any, source: Source) -> str:
    if (role := folded(_text(value))) not in (*ROLES, "system", "tool", ""):
        source.note("Messages left out, as their role is unknown", quoted(value))
    return role


def _words(parts: Any, type_field: str, source: Source) -> str:
    texts = []
    for part in [parts] if isinstance(parts, str) else _list(parts):
        if not isinstance(part, dict):
            texts.append(_text(part))
        elif (kind := part.get(type_field, "text")) in SPOKEN:
            texts.append(_text(part.get("text")))
        else:
            source.note(LEFT_OUT, str(kind))
    return "\n\n".join(text.strip() for text in texts if text.strip())


def _moment(value: Any) -> datetime | None:
    with suppress(ValueError):
        return dates.moment(value, None)
    return None


def _object(value: Any) -> Values:
    return value if isinstance(value, dict) else {}


def _list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def _text(value: Any) -> str:
    return value if isinstance(value, str) else ""
