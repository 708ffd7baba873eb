"""Asking for a context block, and reading it as a model would."""

import re

ITEM = re.compile(r"\[([0-9a-f]{8})\](?: (?:user|assistant|pinned|commit|distilled)[^:]*:)? (.*)")
HEADING = re.compile(r"## \d{4}-\d\d-\d\d|")


def context(api, query=None, **fields):
    return api.ok("POST", "memories/context", {"query": query, **fields})


def shown(api, query=None, **fields):
    """The texts of the items, in their order. A line of any other form fails the test."""
    answer = context(api, query, **fields)
    if not answer["text"]:
        assert answer["memory_ids"] == []
        return []
    first, today, *lines, last = answer["text"].split("\n")
    assert (first, today[:9], last) == ("<memories>", "Today is ", "</memories>")
    items = [ITEM.fullmatch(line) for line in lines if not HEADING.fullmatch(line)]
    assert [item[1] for item in items] == [id[:8] for id in answer["memory_ids"]]
    assert len(set(answer["memory_ids"])) == len(items)
    return [item[2] for item in items]


def chat(*texts, **fields):
    """The user and the assistant speak in turn."""
    roles = ("user", "assistant")
    return [{"role": roles[n % 2], "content": text, **fields} for n, text in enumerate(texts)]
