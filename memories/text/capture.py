"""What is stored of a coding agent's conversation.

The hook and the transcript readers both use these functions. A message therefore gets the same text
and id from either, and the server stores it once.
"""

import json

from memories import limits

# Clients put these into a prompt, though the user didn't write them. Claude Code sends the result
# of a background tool. Gemini CLI adds a hook's own context, and the files that the prompt names.
TOOL_RESULT = "<task-notification>"
HOOK_CONTEXT, HOOK_CONTEXT_END = "<hook_context>", "</hook_context>"
ATTACHED_FILES = "\n--- Content from referenced files ---"


def storable(text: str) -> str:
    """The text without NUL and lone surrogates, which the server refuses."""
    return text.encode(errors="replace").decode().replace("\0", "").strip()


def thread_id(session: str) -> str:
    return storable(session)[: limits.LABEL_CHARS]


def users_words(prompt: str) -> str:
    """The part of a prompt that the user wrote, which may be nothing."""
    prompt = storable(prompt)
    if prompt.startswith(HOOK_CONTEXT):
        prompt = prompt.partition(HOOK_CONTEXT_END)[2]
    return "" if prompt.startswith(TOOL_RESULT) else prompt.partition(ATTACHED_FILES)[0].strip()


def message(role: str, text: str, turn: str | None) -> dict[str, str] | None:
    """The message to store for a prompt or a reply, or None if it has no words.

    `turn` is the client's id for the prompt and its reply. It tells apart two messages with the
    same words.
    """
    # Imported here, because the hook loads this module at every prompt and stores nothing itself.
    import hashlib

    from memories.text import masking

    text = users_words(text) if role == "user" else storable(text)
    if not text:
        return None
    # Mask first and cut afterwards, or half of a secret would go unrecognised.
    text = masking.masked(text).encode()[: limits.CONTENT_BYTES].decode(errors="ignore")
    id = hashlib.sha256(json.dumps([role, turn, text]).encode()).hexdigest()[:32]
    return {"role": role, "content": text, "id": id}
