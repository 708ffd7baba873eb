"""How the clients differ in the events that they send to a hook, and in the answers they take."""

import os
import zlib

from memories.text.capture import thread_id

# Each client's names for three events. Claude Code, Codex and VS Code share the first.
STARTS = ("SessionStart", "sessionStart")
PROMPTS = ("UserPromptSubmit", "BeforeAgent", "beforeSubmitPrompt")
REPLIES = ("Stop", "AfterAgent", "afterAgentResponse")
# VS Code's. Claude Code and Codex start the session again after a compaction.
COMPACTION = "PreCompact"

# Above 10,000 characters in Claude Code, or 2,500 tokens of 4 bytes in Codex, the model gets only
# a part of the context. Gemini CLI has no limit, and the other clients get the same as those two.
MOST_BYTES, MOST_BYTES_IN_GEMINI = 10_000, 1_000_000
# Gemini CLI has no event after a compaction, but writes this reply into its transcript.
GEMINI_COMPACTED = b'"text":"Got it. Thanks for the additional context!"'
# Gemini CLI would turn the real brackets into `&lt;` and `&gt;`.
BRACKETS = str.maketrans("<>", "‹›")
BRACKETS_NOTE = "Above, ‹ and › stand for the ASCII less-than and greater-than signs."
# Claude Code lists only the first 1,000 UTF-16 units of a scheduled prompt.
SCHEDULED_CHARS = 400


def name_of(event: dict) -> str | None:
    return event.get("hook_event_name") or event.get("hookEventName")


def session_of(event: dict) -> str:
    names = ("session_id", "sessionId", "conversation_id")
    return next((thread_id(event[name]) for name in names if event.get(name)), "")


def client_of(event: dict, set_up: list[str]) -> str:
    """A guess, for a hook that is run without --client. `set_up` has the project's clients."""
    if name_of(event) in ("BeforeAgent", "AfterAgent") or "GEMINI_SESSION_ID" in os.environ:
        return "gemini"
    if "cursor_version" in event:  # with no hooks of its own, Cursor has found Claude Code's
        return "cursor" if "cursor" in set_up else "claude-code"
    return ""


def is_borrowed(event: dict, client: str) -> bool:
    """Whether another client runs Claude Code's hook, as Cursor and VS Code can."""
    from_vscode = "timestamp" in event and name_of(event) in (STARTS[0], PROMPTS[0], REPLIES[0])
    by_another = "cursor_version" in event or (from_vscode and "CLAUDECODE" not in os.environ)
    return client == "claude-code" and by_another


def checksum(prompt: str) -> int:
    """Recognises a scheduled prompt later, without keeping its words."""
    return zlib.crc32(prompt.strip()[:SCHEDULED_CHARS].encode(errors="replace"))


def gemini_compacted(event: dict, offset: int) -> tuple[bool, int]:
    """Whether its transcript shows a compaction after `offset`, and the transcript's size."""
    try:
        with open(event.get("transcript_path") or "", "rb") as transcript:
            transcript.seek(offset)
            return any(GEMINI_COMPACTED in line for line in transcript), transcript.tell()
    except OSError:
        return False, offset


def answer(name: str, client: str, context: str) -> dict:
    if name == "beforeSubmitPrompt":
        return {"continue": True}
    if not context:
        return {}
    if name == "sessionStart":
        return {"additional_context": context}
    if client == "gemini":
        context = context.replace("&lt;", "<")  # as the block writes the start of a tag
        inside = context.replace("<memories>", "").replace("</memories>", "")
        note = f"\n{BRACKETS_NOTE}" if "<" in inside or ">" in inside else ""
        context = context.translate(BRACKETS) + note
    usual = {"hookSpecificOutput": {"hookEventName": name, "additionalContext": context}}
    # VS Code's Copilot harness reads it at the top. Codex refuses an answer that has it there.
    return {**usual, "additionalContext": context} if client == "vscode" else usual
