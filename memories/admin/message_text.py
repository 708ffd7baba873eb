"""What a stored message holds beside its words: tool calls, their arguments, and thinking."""

import json
from collections.abc import Iterator
from typing import Any

from memories.models import Memory

# These fields only hold a message together. The pages show them under "As it was sent".
STRUCTURE = {"role", "type", "id", "call_id", "tool_call_id", "tool_use_id", "toolCallId", "status"}
# A memory's content is made of these fields, as far as they fit.
WORDS = {"content", "text", "output"}


def beside_words(memory: Memory) -> str:
    """A line such as `name: weather` for each value that the memory doesn't show otherwise."""
    if memory.message is None:
        return ""
    return "\n".join(
        f"{name}: {text}"
        for name, text in _values(json.loads(memory.message), "")
        if text != memory.author and not (name in WORDS and text.strip()[:80] in memory.content)
    )


def as_sent(memory: Memory) -> str:
    return indented(memory.message) if memory.message else ""


def indented(json_text: str) -> str:
    return json.dumps(json.loads(json_text), ensure_ascii=False, indent=2)


def _values(value: Any, name: str) -> Iterator[tuple[str, str]]:
    if isinstance(value, dict):
        for field, inner in value.items():
            if field not in STRUCTURE:
                yield from _values(inner, field)
    elif isinstance(value, list):
        for inner in value:
            yield from _values(inner, name)
    elif value not in (None, ""):
        yield name, value if isinstance(value, str) else json.dumps(value)
