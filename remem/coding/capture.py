"""The background process that stores what the user and the assistant say.

    hook → named pipe → mask → a file in the outbox → the server

A message stays in the outbox until the server has it, so none is lost while the server is away.
Receiving, masking and delivering each have a thread, so a hook never waits for the slower two.
"""

import json
import os
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any
from urllib.parse import quote

from memories.text import capture
from remem import datadir
from remem.coding import events, handoff
from remem.errors import Failure

IDLE_SECS, RETRY_SECS = 10, 2
# After this long without a new message, a server that is away is left to the next session.
PATIENCE_SECS = 600
# With these statuses the server refuses the message itself, so trying again would not help.
REFUSALS = (400, 409, 413, 422)
# Claude Code's and Codex's, Cursor's, and Gemini CLI's.
REPLY_FIELDS = ("last_assistant_message", "text", "prompt_response")
# What tells a turn from another with the same words: Codex's, Claude Code's, Cursor's, the others'.
TURN_FIELDS = ("turn_id", "prompt_id", "generation_id", "timestamp")


def main(home: Path, reader: int, writer: int) -> None:
    """The process holds `writer` open, or the pipe would end with each hook."""
    arrived = threading.Event()
    receiver = threading.Thread(target=_receive, args=(home, reader, arrived), daemon=True)
    receiver.start()
    # The lock keeps the order while the previous process is still ending.
    with suppress(FileNotFoundError), datadir.locked(home / "capture.lock"):
        _deliver_until_idle(home, arrived)
        with datadir.locked(home / handoff.PIPE_LOCK):  # the next hook starts a new process
            (home / handoff.PIPE).unlink()
        os.close(writer)
        receiver.join()
        if arrived.is_set():
            with suppress(Failure):
                deliver(home)


def _receive(home: Path, reader: int, arrived: threading.Event) -> None:
    def save(line: bytes) -> None:
        try:
            to_outbox(home, **json.loads(line))
        except Exception as error:  # noqa: BLE001
            # Only its type, since its message may quote the prompt.
            handoff.log(f"Cannot capture a message: {type(error).__name__}.")
        arrived.set()

    with open(reader, "rb") as pipe, ThreadPoolExecutor(max_workers=1) as in_order:
        for line in filter(bytes.strip, pipe):
            in_order.submit(save, line)


def _deliver_until_idle(home: Path, arrived: threading.Event) -> None:
    last_arrival, logged = time.monotonic(), None
    while home.exists() and time.monotonic() < last_arrival + PATIENCE_SECS:
        cause = None
        try:
            deliver(home)
        except Failure as failure:
            if (cause := str(failure)) != logged:
                handoff.log(f"Messages wait in the outbox: {cause}")
        logged = cause
        if arrived.wait(RETRY_SECS if cause else IDLE_SECS):
            arrived.clear()
            last_arrival = time.monotonic()
        elif not cause:
            return


def to_outbox(home: Path, event: dict[str, Any], time_ns: int, transcript_bytes: int) -> None:
    if (session := events.session_of(event)) and (message := message_of(event, transcript_bytes)):
        message["created_at"] = datetime.fromtimestamp(time_ns / 1e9, UTC).isoformat()
        outbox = home / handoff.OUTBOX
        outbox.mkdir(mode=0o700, exist_ok=True)
        datadir.replace_file(outbox / f"{time_ns}.json", json.dumps([session, message]))


def deliver(home: Path) -> None:
    """Send the outbox's messages, oldest first. This stops at the first that has to wait."""
    from remem.cli.remote import Refused
    from remem.coding.project import Project

    for file in sorted((home / handoff.OUTBOX).glob("*.json")):
        project = Project.load(home)
        project.enter()
        session, message = json.loads(file.read_bytes())
        thread = quote(session, safe="").replace(".", "%2E")
        body = {"messages": [message], "source": "remem hook"}
        try:
            project.connect(start=False).post(f"threads/{thread}/messages", body)
            file.unlink()
        except Refused as refusal:
            if refusal.status not in REFUSALS:
                raise
            kept = file.rename(home / f"refused-{file.name}")
            handoff.log(f"The server refuses the message in {kept}: {refusal}")


def message_of(event: dict[str, Any], transcript_bytes: int = 0) -> dict[str, str] | None:
    """The same event gives the same id, so the server stores it once."""
    if events.name_of(event) in events.PROMPTS:
        role, text = "user", event.get("prompt") or ""
    else:
        role, text = "assistant", _reply(event, transcript_bytes)
    turn = next((event[name] for name in TURN_FIELDS if event.get(name)), None)
    return capture.message(role, text, turn)


def _reply(event: dict[str, Any], transcript_bytes: int) -> str:
    # VS Code's event has no text, and Gemini CLI's repeats the chunks that were streamed.
    field = next((name for name in REPLY_FIELDS if name in event), None)
    if field in (None, "prompt_response"):
        with suppress(OSError):
            if reply := _last_reply(Path(event.get("transcript_path") or ""), transcript_bytes):
                return reply
    reply = event.get(field or "") or ""
    return "" if reply == "[no response text]" else reply


def _last_reply(transcript: Path, size: int) -> str:
    """From the first `size` bytes of either client's transcript, which is JSON Lines."""
    reply = ""
    with transcript.open("rb") as file:
        while file.tell() < size and (line := file.readline()):
            with suppress(ValueError, KeyError, TypeError):
                entry = json.loads(line)
                if entry["type"] in ("user.message", "user"):
                    reply = ""
                elif entry["type"] == "assistant.message":
                    reply = entry["data"]["content"] or reply
                elif entry["type"] == "gemini" and isinstance(entry["content"], str):
                    reply = entry["content"] or reply
    return reply


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]), int(sys.argv[3]))
