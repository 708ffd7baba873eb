"""The YAML or TOML at the top of a note."""

import json
import re
import tomllib
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import yaml

from memories import limits
from memories.transfer.readers.source import Values, storable

_BLOCK = re.compile(
    r"\s*+^(---|\+\+\+)[ \t]*\n(.*?)^(?:\1|\.\.\.)[ \t]*(?:\n|\Z)", re.DOTALL | re.MULTILINE
)
# Cursor and Claude Code take `globs: *.ts` without quotes, where YAML sees a reference.
_UNQUOTED_GLOB = re.compile(r"""^( *(?:[\w-]+:|-) ++)((?!["'])[^*\n]*+\*.*)""", re.MULTILINE)
_NUMBER = re.compile(r"-?\d{1,15}(\.\d+)?")
_TAG = "tag:yaml.org,2002:"


class Unusable(ValueError):
    """Says why, as the end of a sentence."""


def split(text: str) -> tuple[str, str, str]:
    """The rule that opens the front matter, the front matter, and the rest of the note."""
    block = _BLOCK.match(text)
    return (block[1], block[2], text[block.end() :]) if block else ("", "", text)


def fields_of(rule: str, front: str) -> Values | None:
    """None if it is prose, as a note may well start with a rule and have another further down."""
    too_large = Unusable(f"has more than {limits.PROPERTIES_BYTES:,} bytes")
    if len(front) > limits.PROPERTIES_BYTES:
        raise too_large
    try:
        node = _parsed(rule, front)
    except (yaml.YAMLError, ValueError, RecursionError):
        raise Unusable(f"is not valid {'TOML' if rule == '+++' else 'YAML'}") from None
    if not isinstance(node, yaml.MappingNode):
        return None if front.strip() else {}
    fields: Values = _value(node, limits.PROPERTIES_DEPTH, iter(range(limits.PROPERTIES_BYTES)))
    if len(json.dumps(fields, ensure_ascii=False).encode()) > limits.PROPERTIES_BYTES:
        raise too_large
    return fields


def _parsed(rule: str, front: str) -> yaml.Node | None:
    if rule == "+++":  # JSON is YAML too, so TOML gets the same checks
        front = json.dumps(tomllib.loads(front), default=str, ensure_ascii=False)
    try:
        return yaml.compose(front, yaml.SafeLoader)
    except yaml.YAMLError:
        quoted = _UNQUOTED_GLOB.sub(lambda line: line[1] + json.dumps(line[2].strip()), front)
        return yaml.compose(quoted, yaml.SafeLoader)


def _value(node: yaml.Node, levels: int, allowance: Iterator[int]) -> Any:
    """The node as JSON. `allowance` caps the values, as YAML's anchors can multiply them."""
    if next(allowance, None) is None or not (levels or isinstance(node, yaml.ScalarNode)):
        raise Unusable("is too large or too deep")
    if isinstance(node, yaml.ScalarNode):
        return _scalar(node)
    if isinstance(node, yaml.SequenceNode):
        return [_value(each, levels - 1, allowance) for each in node.value]
    fields: Values = {}
    for key, each in node.value:
        if not isinstance(key, yaml.ScalarNode):
            raise Unusable("is a template, or has a name that isn't text")
        value = _value(each, levels - 1, allowance)
        if key.tag == f"{_TAG}merge" and isinstance(value, dict):
            fields = value | fields
        else:
            fields[storable(key.value)] = value
    return fields


def _scalar(node: yaml.ScalarNode) -> Any:
    """A value stays text if its type would respell it, as YAML does with `no`, 1.10 and 12:30."""
    kind, text = node.tag.removeprefix(_TAG), storable(node.value)
    if kind == "null":
        return None
    if kind == "bool" and text.lower() in ("true", "false"):
        return text.lower() == "true"
    if kind in ("int", "float") and _NUMBER.fullmatch(text):
        with suppress(ValueError):
            return number if str(number := json.loads(text)) == text else text
    return text
