"""A memory as one line of a prompt, which stored text can neither leave nor imitate."""

import re
from collections.abc import Iterable
from uuid import UUID

OPENING, CLOSING = "<memories>", "</memories>"
ID_DIGITS = 8
LABEL_CHARS = 64

_LINE_BREAK = re.compile(r"[\n\r\v\f\x1c-\x1e\x85\u2028\u2029]+")
# Controls, and what hides or reorders text for a person while a model still reads it.
_UNSEEN = re.compile(
    r"[\x00-\x08\x0e-\x1b\x1f\x7f-\x84\x86-\x9f\xad\u034f\u061c\u180e\u200b\u200e\u200f"
    r"\u202a-\u202e\u2060-\u206f\ufeff\U000e0000-\U000e01ef]"
    # Joiners and variation selectors shape Persian, Indic scripts and emoji, but nothing in ASCII.
    r"|(?<=[ -~])[\u200c\u200d\ufe00-\ufe0f]+"
)
# The `<` of a chat template's control token, of any closing tag, and of an opening tag.
# `a < b`, `<stdio.h>` and `List<int>` stay as they are.
_TAG = re.compile(
    r"[<＜](?=[|｜]|\s{0,9}(?:[/／]|memories|system))"
    r"|(?<!\w)[<＜](?=[^\W\d][\w:-]{0,60}[\s/>＞])"
    r"|[<＜](?=\w{1,30}-[\w-]{1,30}[>＞])",
    re.IGNORECASE,
)
_ID = re.compile(r"\[([0-9a-f]{8})\]")
_NOT_IN_LABEL = re.compile(r"[\s:,()\[\]<>＜＞]+")


def inert(text: str) -> str:
    """On one line, with a pilcrow for each break, and no tag or id that could pass for ours."""
    if not (text.isascii() and text.isprintable()):
        text = _LINE_BREAK.sub(" ¶ ", _UNSEEN.sub("", text))
    return _ID.sub(r"(\1)", _TAG.sub("&lt;", text))


def head(id: UUID, labels: Iterable[str | None]) -> str:
    """What stands before the text, such as `[3f1c8a52] Ann, key home-city:`."""
    shown = ", ".join(filter(None, map(_label, labels)))
    return f"[{short(id)}] {shown}:" if shown else f"[{short(id)}]"


def short(id: UUID) -> str:
    return id.hex[:ID_DIGITS]


def _label(text: str | None) -> str:
    words = _NOT_IN_LABEL.sub(" ", _UNSEEN.sub("", text or "")).strip()
    return words if len(words) <= LABEL_CHARS else f"{words[: LABEL_CHARS - 1]}…"
