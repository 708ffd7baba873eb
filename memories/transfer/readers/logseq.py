"""The pages of a Logseq graph, which are outlines: every block is a list item, headings too."""

import re
import textwrap
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from urllib.parse import unquote

from memories.transfer.readers import markdown
from memories.transfer.readers.source import Values, storable

_PROPERTY = re.compile(r"(?:- )?([\w.-]+)::(?: (.*))?$")
# What Logseq writes into a block for its own use, and doesn't show.
_HIDDEN = re.compile(
    r"\s*+((id|collapsed|heading|background-color|(logseq|card|query)[\w.-]*)::"
    r"|:LOGBOOK:|CLOCK: \[|:END:|-\s*$)"
)
_BLOCK = re.compile(r"([ \t]*+)-(?: |$)|(?=#)")
_HEADING = re.compile(r"[ \t]*+(?:- )?(#{1,6} .*)")
_FENCE = re.compile(r"[ \t]*+(?:- )?```[^`]*$")


@dataclass
class _Heading:
    section: markdown.Section
    indent: int
    lines: list[str]
    has_children: bool = False


def is_page(path: Path, text: str) -> bool:
    """In a graph, or an outline in a folder with the name that Logseq gives it."""
    if any((folder / "logseq/config.edn").exists() for folder in path.absolute().parents[:3]):
        return True
    is_outline = bool(re.match(r"\s*(-\s|-$|[\w-]+:: |#.*\n(\t|- #))", text))
    return is_outline and path.absolute().parent.name in ("pages", "journals")


def name_of(stem: str) -> str:
    """`A___B` is the page A/B, and `2022_03_09` the journal of Mar 9th, 2022."""
    with suppress(ValueError):
        if re.fullmatch(r"\d{4}_\d\d_\d\d", stem):
            day = date.fromisoformat(stem.replace("_", "-"))
            ending = {1: "st", 2: "nd", 3: "rd", 21: "st", 22: "nd", 23: "rd", 31: "st"}
            return f"{day:%b} {day.day}{ending.get(day.day, 'th')}, {day.year}"
    return storable(unquote(stem.replace("___", "/")))


def split(text: str) -> tuple[Values, str, str]:
    """The page's properties, the lines at its top that hold them, and the rest."""
    lines, fields, count = text.lstrip("\n").split("\n"), {}, 0
    while count < len(lines) and (found := _PROPERTY.match(lines[count].strip())):
        fields[found[1]] = (found[2] or "").replace("[[", "").replace("]]", "").strip()
        count += 1
    if "tags" in fields:  # a tag may hold spaces
        fields["tags"] = [tag.strip() for tag in re.split(",| (?=#)", fields["tags"])]
    shown = (line for line in lines[:count] if not _HIDDEN.match(line))
    return fields, "\n".join(shown), "\n".join(lines[count:])


def sections(text: str) -> list[markdown.Section]:
    """A heading covers the blocks that are indented under it, or else those that follow it."""
    above = [_Heading(markdown.Section([], 0), -1, [])]
    found = list(above)
    for line, indent in _shown_lines(text):
        heading = _heading_in(line) if indent is not None else None
        if indent is not None:
            while _ends(above[-1], indent, heading):
                above.pop()
            above[-1].has_children |= indent > above[-1].indent
        if indent is not None and heading:
            heading.headings = [*above[-1].section.headings, *heading.headings][-6:]
            above.append(_Heading(heading, indent, []))
            found.append(above[-1])
        else:
            above[-1].lines.append(line)
    for each in found:
        each.section.body = textwrap.dedent("\n".join(each.lines)).strip("\n").rstrip()
        each.section.links += [k for s in markdown.sections(each.section.body) for k in s.links]
    return [each.section for each in found]


def _shown_lines(text: str) -> Iterator[tuple[str, int | None]]:
    """Each line with its indent if it starts a block, and else with None."""
    in_code = False
    for line in text.split("\n"):
        if in_code or not _HIDDEN.match(line):
            block = None if in_code else _BLOCK.match(line)
            yield line, len((block[1] or "").expandtabs(2)) if block else None
        in_code ^= bool(_FENCE.match(line))


def _heading_in(line: str) -> markdown.Section | None:
    section = markdown.sections(found[1])[-1] if (found := _HEADING.match(line)) else None
    return section if section and section.headings else None


def _ends(above: _Heading, indent: int, heading: markdown.Section | None) -> bool:
    """Whether a block with this indent, which may be a heading itself, lies outside `above`."""
    if indent != above.indent:
        return indent < above.indent
    return heading.level <= above.section.level if heading else above.has_children
