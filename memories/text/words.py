"""The words of a text, without what software put into it.

Three things reach a memory's content that nobody said: a context block that an app pasted into a
prompt, a model's thinking, and files written as `data:` URLs. They stay in the stored content,
but are neither indexed nor shown to a model.
"""

import re

# In these two patterns, a tag that is only mentioned, as in "strip <think> tags", doesn't match.
_BLOCK_TAGS = re.compile(
    r"(?P<opening><memories(?: [^<>\n]{0,200})?>(?=[ \t]*\r?\n))|^[ \t>]*</memories>", re.MULTILINE
)
_THINKING_TAGS = re.compile(
    r"""
    (?P<opening> ^[ \t]*<think(?:ing)?> | (?<![`"'])<think(?:ing)?>(?=[\w\r\n]) )
    | </think(?:ing)?>(?!`)
    """,
    re.MULTILINE | re.IGNORECASE | re.VERBOSE,
)
# A reply that ran out of tokens while the model was thinking.
_UNFINISHED_THINKING = re.compile(r"\s*<think(?:ing)?>[\w\r\n]", re.IGNORECASE)
# Some chat templates put the opening tag into the prompt, so the reply has only the closing one.
_END_OF_THINKING = re.compile(r"^</think>[ \t]*\r?$", re.MULTILINE)

_PARAMETERS = r"(?:;[\w.+=-]{1,100}){0,5}"
_MEDIA_TYPE = r"[\w.+-]{1,50}/[\w.+-]{1,100}"
# Base64 may be wrapped into lines, as in an email.
_WRAPPED_LINES = r"(?:[a-z0-9+/]{60,}+\r?\n(?=[a-z0-9+/]{60}|[a-z0-9+/]*+=))*+"
_DATA_URL = rf"""\bdata:(?:
    (?:{_MEDIA_TYPE})?{_PARAMETERS};base64, {_WRAPPED_LINES} [a-z0-9+/=%_-]{{4,}}+
    | {_MEDIA_TYPE}{_PARAMETERS}, (?: <svg(?:(?!</svg>|data:).)*+</svg> | [^\s"<>)]{{16,}}+ )
)"""
# Of a Markdown image, the description is kept.
_EMBEDDED_FILE = re.compile(
    rf"!\[(?P<description>[^\[\]\n]{{0,500}})\]\({_DATA_URL}\) | {_DATA_URL}",
    re.IGNORECASE | re.DOTALL | re.VERBOSE,
)


def words_of(text: str) -> str:
    """The text without context blocks, thinking and `data:` URLs. It may be empty.

    A text that has none of them is returned unchanged.
    """
    words = text
    if "<" in words:
        words = _without_thinking(_without_pairs(words, _BLOCK_TAGS))
    if "data:" in words.lower():
        words = _EMBEDDED_FILE.sub(r"\g<description>", words)
    return text if len(words) == len(text) else words.strip()


def _without_thinking(text: str) -> str:
    text = _without_pairs(text, _THINKING_TAGS)
    if _UNFINISHED_THINKING.match(text):
        return ""
    end = _END_OF_THINKING.search(text)
    is_in_code_block = end and text.count("```", 0, end.start()) % 2
    return text[end.end() :] if end and not is_in_code_block else text


def _without_pairs(text: str, tags: re.Pattern[str]) -> str:
    """Cut out everything from an opening tag to its closing tag. A tag with no partner stays."""
    kept: list[str] = []
    openings: list[int] = []
    position = 0
    for tag in tags.finditer(text):
        kept.append(text[position : tag.start()])
        position = tag.start()
        if tag["opening"]:
            openings.append(len(kept))
        elif openings:
            # The space keeps the words on either side apart.
            kept[openings.pop() :] = [" "]
            position = tag.end()
    return "".join([*kept, text[position:]])
