"""Edits JSON with comments in place. Removing what was added leaves the text as it was."""

import json
import re
from dataclasses import dataclass
from typing import Any

Route = tuple[str | int, ...]

# A string or comment that is never closed matches too, or the search would be quadratic. It is
# left in the text, for the parser to refuse.
_STRING = r'"(?:[^"\\\n]|\\.)*+"?'
_COMMENTS = re.compile(rf"({_STRING})|//[^\r\n]*|/\*(?s:.*?)\*/|(/\*(?s:.*))")
_LAST_COMMAS = re.compile(rf"({_STRING}|[\[{{,]\s*+,)|,(?=\s*+[\]}}])")
_GAP = re.compile(r"[\s,:]*")
_DECODER = json.JSONDecoder()


@dataclass
class Span:
    lead: int  # where its key starts, or itself in a list
    start: int
    end: int
    key: str | int = 0


def _blanked(pattern: re.Pattern[str], text: str) -> str:
    """With spaces in place of each match, except those of a group."""
    return pattern.sub(lambda m: m[0] if m.lastindex else re.sub(r"[^\r\n]", " ", m[0]), text)


def is_blank(text: str) -> bool:
    return not _blanked(_COMMENTS, text).strip()


class Document:
    """Raises `ValueError` for a text that isn't JSON, comments and trailing commas aside."""

    def __init__(self, text: str) -> None:
        self._read(text)
        self.newline = "\r\n" if "\r\n" in text else "\n"
        indent = re.search(r'^([ \t]+)"', self._plain, re.MULTILINE)
        self.step = indent[1] if indent else "  "

    def _read(self, text: str) -> None:
        # Both keep every position of the text.
        self.text, self._code = text, _blanked(_COMMENTS, text)
        self._plain = _blanked(_LAST_COMMAS, self._code)
        self.value = json.loads(self._plain)

    def get(self, route: Route, default: Any = None) -> Any:
        value = self.value
        try:
            for key in route:
                value = value[key]
        except (KeyError, IndexError, TypeError):
            return default
        return value

    def source(self, route: Route) -> str:
        span = self._span(route)
        return self.text[span.start : span.end]

    def replace(self, route: Route, source: str) -> None:
        span = self._span(route)
        self._splice((span.start, span.end, source))

    def set(self, route: Route, value: Any) -> None:
        """Replace a value that is there."""
        self.replace(route, self._written(value, self._indent(self._span(route).lead)))

    def add(self, route: Route, key: str | None, value: Any) -> None:
        """Put a member at the end of an object, or with no key an item at the end of a list."""
        outer = self._span(route)
        members = self._members(outer)
        label = "" if key is None else f"{json.dumps(key)}: "
        close = outer.end - 1
        at = len(self.text[:close].rstrip())
        if members and "\n" not in self.text[outer.start : close]:
            new = f" {label}{json.dumps(value, ensure_ascii=False)}"
        else:
            margin = self._indent(outer.start)
            beside = members and "\n" in self.text[outer.start : members[-1].lead]
            indent = self._indent(members[-1].lead) if beside else margin + self.step
            new = f"{self.newline}{indent}{label}{self._written(value, indent)}"
            if not members and not self.text[outer.start + 1 : close].strip():
                self._splice((at, close, new + self.newline + margin))
                return
        if not members:
            self._splice((at, at, new))
        elif "," in self._code[members[-1].end : close]:
            self._splice((at, at, f"{new},"))
        else:
            self._splice((members[-1].end, members[-1].end, ","), (at, at, new))

    def remove(self, route: Route) -> None:
        outer, span = self._span(route[:-1]), self._span(route)
        start = len(self.text[: span.lead].rstrip())
        below_comment = not _blanked(_COMMENTS, f"{self.text[:start]}x").endswith("x")
        if below_comment and not re.match(r",?[ \t]*\r?\n", self.text[span.end :]):
            start = span.lead  # or the comment would swallow what follows
        cuts = [(start, span.end, "")]
        following = self._code[span.end : outer.end].lstrip()
        preceding = self._code[: span.lead].rstrip()
        if following.startswith(","):
            cuts.append((outer.end - len(following), outer.end - len(following) + 1, ""))
        elif preceding.endswith(","):
            cuts.insert(0, (len(preceding) - 1, len(preceding), ""))
        self._splice(*cuts)

    def _splice(self, *edits: tuple[int, int, str]) -> None:
        text = self.text
        for start, end, new in reversed(edits):
            text = text[:start] + new + text[end:]
        self._read(text)

    def _written(self, value: Any, indent: str) -> str:
        written = json.dumps(value, indent=self.step, ensure_ascii=False)
        return written.replace("\n", self.newline + indent)

    def _indent(self, at: int) -> str:
        line = self.text[self.text.rfind("\n", 0, at) + 1 : at]
        return line[: len(line) - len(line.lstrip(" \t"))]

    def _span(self, route: Route) -> Span:
        start = len(self._plain) - len(self._plain.lstrip())
        span = Span(start, start, len(self._plain.rstrip()))
        for key in route:  # of two members with one name, the last counts
            span = {member.key: member for member in self._members(span)}[key]
        return span

    def _members(self, outer: Span) -> list[Span]:
        def skip(at: int) -> int:
            return _GAP.match(self._plain, at).end()  # type: ignore[union-attr]

        members: list[Span] = []
        lead = skip(outer.start + 1)
        while lead < outer.end - 1:
            key, start = len(members), lead
            if self._plain[outer.start] == "{":
                key, end = _DECODER.raw_decode(self._plain, lead)
                start = skip(end)
            end = _DECODER.raw_decode(self._plain, start)[1]
            members.append(Span(lead, start, end, key))
            lead = skip(end)
        return members
