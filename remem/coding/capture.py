"""Stores what the user or the assistant said, from a hook's event."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import quote

from memories.text import capture
from remem.cli.remote import Remote
from remem.coding import hook

# Claude Code's and Codex's, Gemini's, Cursor's.
REPLY_FIELDS = ("last_assistant_message", "prompt_response", "text")
# What tells a turn from another with the same words: Codex's, Claude Code's, Cursor's, the others'.
TURN_FIELDS = ("turn_id", "prompt_id", "generation_id", "timestamp")


def store(event: dict[str, Any], remote: Remote) -> None:
    if (session := hook.session_of(event)) and (message := message_of(event)):
        thread = quote(session, safe="").replace(".", "%2E")
        remote.post(f"threads/{thread}/messages", {"messages": [message], "source": "remem hook"})


def message_of(event: dict[str, Any]) -> dict[str, str] | None:
    """The same event gives the same id, so the server stores it once."""
    if (event.get("hook_event_name") or event.get("hookEventName")) in hook.PROMPTS:
        role, text = "user", event.get("prompt") or ""
    else:
        role, text = "assistant", _reply(event)
    turn = next((event[name] for name in TURN_FIELDS if event.get(name)), None)
    return capture.message(role, text, turn)


def _reply(event: dict[str, Any]) -> str:
    for name in REPLY_FIELDS:
        if name in event:
            return event[name] or ""
    # VS Code's event has no text. Its transcript has a line of JSON for each thing that happened.
    reply = ""
    with suppress(OSError), Path(event.get("transcript_path") or "").open("rb") as transcript:
        for line in transcript:
            with suppress(ValueError, KeyError, TypeError):
                entry = json.loads(line)
                if entry["type"] == "user.message":
                    reply = ""
                elif entry["type"] == "assistant.message":
                    reply = entry["data"]["content"] or reply
    return reply
