"""Editing a message: the words that the edit takes out go from its tool calls and thinking too."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from memories.text import messages
from memories.text.terms import STOP_WORDS, UNSPACED

REMOVED = "[removed]"
# Shorter words are too common to be anyone's secret, unless they have a digit.
SHORTEST = 4
# A word of this length is also recognised behind a flag or an escape, as in -pSECRET or %20SECRET.
SHORTEST_WITH_PREFIX, LONGEST_PREFIX = 6, 3

_WORD = re.compile(rf"([^\W_{UNSPACED}]+|[{UNSPACED}]+)")
# The keys that hold a tool's arguments, in which every value is the caller's own.
_ARGUMENTS = ("arguments", "args", "input")
# Outside those, a model API needs these values as they were.
_STRUCTURE = re.compile(
    r"(?:^|_)(?:id|type|role|name|status|state|signature|detail|format)$"
    r"|(?:Id|Type|Name|Signature)$|^encrypted"
)
# An attached file, which a changed letter would break.
_DATA_URL = re.compile(r"data:[\w.+/-]{0,200};base64,")


def reworded(stored: str, content: str) -> str | None:
    """A stored message with `content` in place of its words, or None if it has no words."""
    message = json.loads(stored)
    removed = _pieces(messages.content_of(message)) - _pieces(content)
    return messages.reworded(messages.dumps(_redacted(message, removed, False)), content)


def _pieces(text: str) -> set[str]:
    parts = _WORD.split(text)
    words = {word for word in map(str.casefold, parts[1::2]) if _is_telling(word)}
    return words | {pair for _, pair in _joined_pairs(parts)}


def _is_telling(word: str) -> bool:
    long_enough = len(word) >= SHORTEST - (not word.isalpha())
    return long_enough and word not in STOP_WORDS


def _joined_pairs(parts: list[str]) -> Iterator[tuple[int, str]]:
    """Each two words with only signs between them, as in 10.0 or x;7, and the first one's place."""
    for place in range(1, len(parts) - 2, 2):
        if not any(map(str.isspace, parts[place + 1])):
            yield place, "".join(parts[place : place + 3]).casefold()


def _redacted(value: Any, removed: set[str], in_arguments: bool) -> Any:
    if isinstance(value, dict):
        return {
            key: inner
            if not in_arguments and _STRUCTURE.search(key)
            else _redacted(inner, removed, in_arguments or key in _ARGUMENTS)
            for key, inner in value.items()
        }
    if isinstance(value, list):
        parts = ((part, _redacted(part, removed, in_arguments)) for part in value)
        # A model API refuses thinking that no longer fits its signature.
        return [new for old, new in parts if in_arguments or not _is_signed(old) or new == old]
    if isinstance(value, str):
        return _redacted_string(value, removed, in_arguments)
    if in_arguments and type(value) in (int, float):
        return value if _redacted_text(str(value), removed) == str(value) else REMOVED
    return value


def _is_signed(part: Any) -> bool:
    return isinstance(part, dict) and part.get("type") == "thinking" and "signature" in part


def _redacted_string(text: str, removed: set[str], in_arguments: bool) -> str:
    if in_arguments and text.lstrip().startswith(("{", "[")):
        # Arguments often come as JSON text, which must stay valid.
        with suppress(ValueError, RecursionError):
            old = json.loads(text)
            new = _redacted(old, removed, True)
            return text if new == old else json.dumps(new, ensure_ascii=False)
    return text if _DATA_URL.match(text) else _redacted_text(text, removed)


def _redacted_text(text: str, removed: set[str]) -> str:
    parts = _WORD.split(text)
    pairs = [place for place, pair in _joined_pairs(parts) if pair in removed]
    for place in range(1, len(parts), 2):
        if _is_among(parts[place].casefold(), removed):
            parts[place] = REMOVED
    for place in pairs:
        parts[place : place + 3] = "", "", REMOVED
    return "".join(parts)


def _is_among(word: str, removed: set[str]) -> bool:
    longest_prefix = max(0, min(LONGEST_PREFIX, len(word) - SHORTEST_WITH_PREFIX))
    return any(word[start:] in removed for start in range(longest_prefix + 1))
