"""The objects of a JSON Lines file or a JSON document, each with the line on which it starts."""

import json
import re
from collections.abc import Iterator
from typing import Any

from memories.transfer.readers.source import BadLine, Source, Values, quoted

# The names under which a document holds its rows.
LISTS = ("results", "memories")
_BETWEEN_VALUES = re.compile(r"[\s,:]*")


def objects(source: Source, envelope: Values | None = None) -> Iterator[tuple[int, Values]]:
    """JSON Lines are streamed. A document is read whole, and fills `envelope` with its fields."""
    for line, value in _of_lines(source) if _is_lines(source) else _of_document(source, envelope):
        if not isinstance(value, dict):
            raise BadLine(line, "Each row must be a JSON object.")
        yield line, value


def _is_lines(source: Source) -> bool:
    first = next((text for _, text in source.lines() if text.strip()), "{}")
    try:
        value = json.loads(first)
    except (ValueError, RecursionError):
        # A broken first line, or the first of many lines of one document.
        return source.name.lower().endswith((".jsonl", ".ndjson")) and len(first.strip()) > 1
    return isinstance(value, dict) and _list_in(value) is None


def _list_in(document: Values) -> str | None:
    return next((name for name in LISTS if isinstance(document.get(name), list)), None)


def _of_lines(source: Source) -> Iterator[tuple[int, Any]]:
    for line, text in source.lines():
        if text.strip():
            yield line, _parse(text.rstrip(), line)


def _parse(text: str, first_line: int) -> Any:
    try:
        return json.loads(text, object_pairs_hook=_without_repeats)
    except json.JSONDecodeError as error:
        cause = f"This is not valid JSON: {error.msg.removesuffix(' at')} at column {error.colno}."
        raise BadLine(first_line + error.lineno - 1, cause) from None
    except ValueError as error:
        raise BadLine(first_line, f"This is not valid JSON: {error}.") from None
    except RecursionError:
        raise BadLine(first_line, "The JSON is nested too deeply.") from None


def _without_repeats(pairs: list[tuple[str, Any]]) -> Values:
    values: Values = {}
    for name, value in pairs:
        if values.setdefault(name, value) is not value and values[name] != value:
            raise ValueError(f"the field {quoted(name)} is given twice, with different values")
    return values


def _of_document(source: Source, envelope: Values | None) -> Iterator[tuple[int, Any]]:
    text = "".join(line for _, line in source.lines())
    document = _parse(text, 1)
    start = len(text) - len(text.lstrip())
    if isinstance(document, dict) and (name := _list_in(document)):
        members = _members(text, start)
        start = next(at for (_, key), (at, _) in zip(members, members, strict=True) if key == name)
        if envelope is not None:
            envelope.update(document)
    elif not isinstance(document, list):
        yield text.count("\n", 0, start) + 1, document
        return
    line, counted_to = 1, 0
    for at, value in _members(text, start):
        line, counted_to = line + text.count("\n", counted_to, at), at
        yield line, value


def _members(text: str, start: int) -> Iterator[tuple[int, Any]]:
    """Within valid JSON, what the list or object at `start` holds, and where. Names count too."""
    decoder, end = json.JSONDecoder(), start + 1
    while (gap := _BETWEEN_VALUES.match(text, end)) and text[gap.end()] not in "]}":
        value, end = decoder.raw_decode(text, gap.end())
        yield gap.end(), value
