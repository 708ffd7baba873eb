"""The session files of Claude Code and Codex: each prompt, and the reply that ended its turn.

That is what capture stores. Neither format is a stable interface, and a crash leaves half a line.
So a line that can't be read is named, and the rest is imported.
"""

import io
import json
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import IO, Any, NamedTuple

import zstandard

from memories.errors import Malformed
from memories.text import capture
from memories.transfer.readers import dates
from memories.transfer.readers.source import Line, Record, Source, Values, storable

# Codex compresses its older sessions.
SUFFIXES = (".jsonl", ".jsonl.zst")
LINES_TO_RECOGNISE = 100
# Claude Code files these under the user's role, though the user didn't write them.
NOT_TYPED = (
    *("<system-reminder>", "<ide_", "<bash-", "<local-command-"),
    "<command-name>",  # a built-in command such as /clear, which never reaches the model
)
INTERRUPTED = "[Request interrupted by user"
UNREADABLE = "Skipped, as they can't be read"

_CUSTOM_COMMAND = re.compile(r"<command-message>[^<]*</command-message>\s*<command-name>([^<]*)")
# What reading a line raises if it isn't JSON, or if a field is missing or of another type.
_BAD_LINE = (ValueError, LookupError, TypeError, AttributeError, RecursionError)


class Said(NamedTuple):
    line: Line
    role: str
    text: str
    turn: str | None
    timestamp: Any


@dataclass
class Session:
    """What has been read of one file."""

    client: str = ""
    id: str = ""
    folder: str = ""
    is_subagent: bool = False
    turn: str | None = None
    said: list[Said] = field(default_factory=list)
    # The assistant's latest words. They are its reply unless it goes on to call a tool.
    reply: Said | None = None

    def start(self, client: str, id: str, folder: str | None) -> None:
        self.client, self.id, self.folder = client, capture.thread_id(id), storable(folder or "")

    def add(self, role: str, text: str, line: Line, entry: Values) -> None:
        said = Said(line, role, capture.storable(text), self.turn, entry.get("timestamp"))
        if role == "user":
            self.end_turn()
            self.said.append(said)
        elif said.text:
            self.reply = said

    def end_turn(self) -> None:
        if self.reply:
            self.said.append(self.reply)
        self.reply = None


def recognises(source: Source) -> bool:
    with suppress(OSError, zstandard.ZstdError):
        for name, file in _files(source):
            if _session(islice(file, LINES_TO_RECOGNISE), name, Source(source.file)).id:
                return True
    return False


def read(source: Source) -> Iterator[Record]:
    for name, file in _files(source):
        try:
            session = _session(file, name, source)
        except (OSError, zstandard.ZstdError):
            source.note(UNREADABLE, name or source.name)
            continue
        if not (session.id or source.folder):
            raise Malformed("This is not a session file of Claude Code or Codex.")
        if not session.id:
            source.note("Skipped, as they hold no session", name)
        elif _is_wanted(session, source):
            yield from _records(session, source)


def _files(source: Source) -> Iterator[tuple[str, IO[bytes]]]:
    """Each file with its name in the folder. The oldest is first, so a fork follows its parent."""
    if not source.folder:
        source.file.seek(0)
        yield "", _unpacked(source.name, source.file.buffer)
        return
    found = (p for p in source.folder.rglob("*.jsonl*") if p.name.endswith(SUFFIXES))
    for path in sorted(filter(Path.is_file, found), key=lambda path: path.stat().st_mtime):
        name = storable(str(path.relative_to(source.folder)))
        try:
            with path.open("rb") as file:
                yield name, _unpacked(name, file)
        except OSError:
            source.note(UNREADABLE, name)


def _unpacked(name: str, file: IO[bytes]) -> IO[bytes]:
    if not name.endswith(".zst"):
        return file
    reader = zstandard.ZstdDecompressor().stream_reader(
        file, read_across_frames=True, closefd=False
    )
    return io.BufferedReader(reader)


def _is_wanted(session: Session, source: Source) -> bool:
    folder = Path(session.folder)
    in_project = folder.is_absolute() and any(map(folder.resolve().is_relative_to, source.projects))
    return not session.is_subagent and (in_project or not source.projects)


def _session(lines: Iterable[bytes], name: str, source: Source) -> Session:
    session = Session()
    for number, text in enumerate(lines, 1):
        line, was_started = Line(number, file=name), bool(session.id)
        try:
            entry = json.loads(text) if text.strip() else {}
            (_read_codex if "payload" in entry else _read_claude)(entry, line, session)
        except _BAD_LINE:
            source.note(UNREADABLE, f"line {line}")
        if session.id and not was_started and not _is_wanted(session, source):
            break
    session.end_turn()
    return session


def _read_claude(entry: Values, line: Line, session: Session) -> None:
    kind, attachment = entry.get("type"), entry.get("attachment") or {}
    if kind in ("user", "assistant"):
        content, about = entry["message"]["content"], entry
    elif attachment.get("type") == "queued_command":  # typed while the assistant was working
        content, about = attachment["prompt"], attachment
    else:
        return
    if not session.id:
        session.start("claude-code", entry["sessionId"], entry.get("cwd"))
    if entry.get("isSidechain") or entry.get("isApiErrorMessage"):
        return
    blocks = [{"type": "text", "text": content}] if isinstance(content, str) else content
    texts = [block["text"].strip() for block in blocks if block["type"] == "text"]
    if kind == "assistant":
        if entry["message"].get("model") != "<synthetic>":
            session.add("assistant", "\n".join(texts), line, entry)
        if any(block["type"] == "tool_use" for block in blocks):
            session.reply = None
    elif any(text.startswith(INTERRUPTED) for text in texts):
        session.reply = None
    elif texts:
        if not entry.get("isMeta"):  # a fork rewrites promptId in the turns that it copies
            session.turn = entry.get("turnPromptId") or entry.get("promptId")
        session.add("user", _typed(texts) if _is_by_user(about) else "", line, entry)


def _is_by_user(entry: Values) -> bool:
    """As opposed to a summary, a scheduled prompt, or a message from another agent."""
    by_claude = entry.get("isMeta") or entry.get("isCompactSummary")
    origin = entry.get("origin") or {"kind": "human"}
    return not by_claude and origin["kind"] == "human" and entry.get("promptSource") != "system"


def _typed(texts: list[str]) -> str:
    text = "\n".join(text for text in texts if not text.startswith(NOT_TYPED))
    if command := _CUSTOM_COMMAND.match(text):
        return f"{command[1]} {text.partition('<command-args>')[2].removesuffix('</command-args>')}"
    return text


def _read_codex(entry: Values, line: Line, session: Session) -> None:
    """Reads the events, since the model's own input holds instructions under the user's role."""
    payload = entry["payload"]
    if entry["type"] == "session_meta" and not session.id:  # a fork repeats its parent's
        session.start("codex", payload["id"], payload.get("cwd"))
        session.is_subagent = isinstance(by := payload.get("source"), dict) and "subagent" in by
    session.turn = payload.get("turn_id") or session.turn
    # Newer versions wrap a message in the event `item_completed`.
    item = payload["item"] if payload.get("type") == "item_completed" else payload
    kind = item.get("type") or ""
    if kind in ("user_message", "UserMessage"):
        session.add("user", _codex_text(item), line, entry)
    elif kind in ("agent_message", "AgentMessage") and entry["type"] == "event_msg":
        session.add("assistant", _codex_text(item), line, entry)
    elif kind == "turn_aborted" or kind.endswith("_call"):
        session.reply = None
    elif kind in ("task_complete", "turn_complete"):
        session.end_turn()


def _codex_text(item: Values) -> str:
    if "message" in item:
        return item["message"]
    return "".join(part["text"] for part in item["content"] if part["type"].lower() == "text")


def _records(session: Session, source: Source) -> Iterator[Record]:
    thread = {"thread_id": session.id, "source": session.client, "unless_captured": True}
    for said in session.said:
        # Older versions give turns no id.
        if message := capture.message(said.role, said.text, said.turn or said.timestamp):
            try:
                message["created_at"] = dates.moment(said.timestamp, source.date_order).isoformat()
            except ValueError:
                source.note("Dated now, as their time can't be read", f"line {said.line}")
            yield Record(said.line, "messages", {**thread, "message": message})
