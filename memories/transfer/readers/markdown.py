"""The text of a note as its sections, each with its headings and its links."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache
from typing import TYPE_CHECKING, NamedTuple
from urllib.parse import unquote

from memories import limits

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.rules_core import StateCore
    from markdown_it.rules_inline import StateInline
    from markdown_it.token import Token

# A longer heading is more likely a paragraph with a rule right under it, and stays in the text.
HEADING_CHARS = 300

# [[Note#Heading|label]]. In a table, the bar has a backslash before it.
_WIKI_LINK = re.compile(r"\[\[([^\[\]|\n]{1,1000}?)(?:\\?\|([^\[\]\n]{0,1000}))?\]\]")
_ELSEWHERE = re.compile(r"[a-z][a-z0-9+.-]*:|//", re.IGNORECASE)
_BLOCK_ID = re.compile(r"(?:^|\s)(\^[\w-]+)[ \t]*$", re.MULTILINE)

# A code block or a code span, in which nothing is a comment.
_CODE = (
    r"^[ \t>*-]*+(?P<fence>`{3,}+|~{3,}+)(?![^`\n]*`).*?(?:^[ \t>]*+(?P=fence)|\Z)|`++[^`\n]*+`*+"
)
OBSIDIAN_COMMENT = re.compile(rf"{_CODE}|%%.*?(?:(?P<closed>%%)|\Z)", re.DOTALL | re.MULTILINE)
HTML_COMMENT = re.compile(rf"{_CODE}|<!--.*?(?:(?P<closed>-->)|\Z)", re.DOTALL | re.MULTILINE)


class Link(NamedTuple):
    # Empty for the note itself.
    note: str
    # A heading, or a block's id with its caret. Empty for the note's start.
    anchor: str


@dataclass
class Section:
    # From the outermost heading down to the section's own.
    headings: list[str]
    level: int
    body: str = ""
    links: list[Link] = field(default_factory=list)

    @property
    def block_ids(self) -> list[str]:
        return _BLOCK_ID.findall(self.body)


def sections(text: str) -> list[Section]:
    """In order, starting with what comes before any heading. Some have no body."""
    lines, tokens = text.split("\n"), _parser().parse(text)
    found, start = [Section([], 0)], 0
    above: list[Section] = []
    for place, token in enumerate(tokens):
        # A heading in a quotation or a list belongs to that.
        is_heading = token.type == "heading_open" and token.level == 0
        if is_heading and token.map and len(words := _words(tokens[place + 1])) <= HEADING_CHARS:
            found[-1].body, start = _body(lines[start : token.map[0]]), token.map[1]
            level = int(token.tag[1])
            above = [section for section in above if section.level < level]
            outer = above[-1].headings if above else []
            above.append(Section([*outer, words], level))
            found.append(above[-1])
        found[-1].links += _links(token)
    found[-1].body = _body(lines[start:])
    return found


def without(comment: re.Pattern[str], text: str) -> str:
    """The text less its comments. One that is never closed stays, as it may be none."""
    return comment.sub(lambda found: "" if found["closed"] else found[0], text)


def wiki_links(text: str) -> list[Link]:
    return [_wiki_link(match[1]) for match in _WIKI_LINK.finditer(text)]


def _wiki_link(target: str) -> Link:
    note, *anchors = target.split("#")
    return Link(note.strip(), anchors[-1].strip() if anchors else "")


def _body(lines: list[str]) -> str:
    first = next((place for place, line in enumerate(lines) if line.strip()), len(lines))
    return "\n".join(lines[first:]).rstrip()


def _words(inline: "Token") -> str:
    shown = (
        " " if child.type.endswith("break") else child.content
        for child in inline.children or ()
        if child.type != "html_inline" or not child.content.startswith(("<a ", "</a>", "<!--"))
    )
    return " ".join("".join(shown).split())


def _links(inline: "Token") -> Iterator[Link]:
    for child in inline.children or ():
        if child.type == "wiki_link":
            yield _wiki_link(child.info)
        elif child.type in ("link_open", "image"):
            target = str(child.attrs.get("href", child.attrs.get("src")))
            if target and not _ELSEWHERE.match(target):
                note, _, anchor = target.partition("#")
                yield Link(unquote(note), unquote(anchor))


def _read_wiki_link(state: "StateInline", silent: bool) -> bool:
    if not (match := _WIKI_LINK.match(state.src, state.pos, state.posMax)):
        return False
    if not silent:
        token = state.push("wiki_link", "", 0)
        token.info, token.content = match[1], match[2] or match[1]
    state.pos = match.end()
    return True


def _shorten_paragraphs(state: "StateCore") -> None:
    """Links are only looked for so far into a paragraph, as the parser's time can be quadratic."""
    for token in state.tokens:
        token.content = token.content[: limits.CONTENT_BYTES]


@cache
def _parser() -> "MarkdownIt":
    from markdown_it import MarkdownIt  # here, as it would slow the start of every command

    # Tables are on, or the rule under a header could pass for a heading's underline.
    parser = MarkdownIt("commonmark").enable("table")
    parser.core.ruler.before("inline", "shorten", _shorten_paragraphs)
    parser.inline.ruler.before("link", "wiki_link", _read_wiki_link)
    return parser
