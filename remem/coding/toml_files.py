"""Puts Remem's server into Codex's TOML file, and takes it out again."""

import tomllib
from dataclasses import dataclass
from difflib import SequenceMatcher
from typing import Any

import tomlkit

from remem.coding.json_files import Before, is_ours

SERVERS, NAME = "mcp_servers", "remem"
# In the receipt: the whole file, if the user had a server of that name in it.
ORIGINAL = "original"
# Release 0.2.0 put this before each line of such a server.
SET_ASIDE = "# until `remem setup codex --undo`: "


@dataclass
class TomlEntries:
    server: dict[str, Any]

    def put(self, text: str, before: Before) -> str:
        found, rest = _read(text)
        if is_ours(found):  # what the user has added to it stays
            if all(found[key] == self.server[key] for key in ("command", "args")):
                return text
            return self.put(self.take(text, before), before)
        if found is not None:
            before[ORIGINAL], text = text, _without_server(text)
        return _checked(text + _table(self.server, after=text), rest)

    def take(self, text: str, before: Before) -> str:
        found, rest = _read(text)
        if not is_ours(found):
            return text
        original = before.pop(ORIGINAL, None)
        if original and self.put(original, {}) == text:
            return original
        left = text.removesuffix(_table(found, after=text)).removeprefix(_table(found, after=""))
        left = _without_server(text) if _read(left) != (None, rest) else left
        if original:
            left += _table(_read(original)[0], after=left)
        return _checked(left, rest).replace(SET_ASIDE, "")


def _read(text: str) -> tuple[Any, dict[str, Any]]:
    """Remem's server, and all else."""
    rest = tomllib.loads(text)
    if not isinstance(rest.setdefault(SERVERS, {}), dict):
        raise ValueError(f"{SERVERS} is not a table")
    return rest[SERVERS].pop(NAME, None), rest


def _table(server: dict[str, Any], after: str) -> str:
    """To append. Left to place a new table itself, tomlkit can put it above a top-level key."""
    table = "\n" * bool(after) + tomlkit.dumps({SERVERS: {NAME: server}})
    return table.replace("\n", "\r\n") if "\r\n" in after else table


def _without_server(text: str) -> str:
    """With a table, tomlkit deletes the comments above the next one. They are put back."""
    document: Any = tomlkit.parse(text)
    del document[SERVERS][NAME]
    old, new = text.splitlines(keepends=True), document.as_string().splitlines(keepends=True)
    lines = []
    for change, start, end, new_start, new_end in SequenceMatcher(None, old, new).get_opcodes():
        if change == "delete":
            lines += [line for line in old[start:end] if line.startswith("#")]
        lines += new[new_start:new_end]
    return "".join(lines)


def _checked(text: str, rest: dict[str, Any]) -> str:
    try:
        if _read(text)[1] == rest:
            return text
    except tomllib.TOMLDecodeError:
        pass
    raise ValueError(f"each server must be a table of its own, as in [{SERVERS}.{NAME}]")
