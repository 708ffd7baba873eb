"""Telling when a memory adds nothing to another one. In doubt, it adds something."""

import re

from memories.context.items import Item
from memories.context.likeness import Likeness

# The assistant's "Got it, I've noted that ..." adds at most this many terms of its own.
MOST_OWN_TERMS = 6
# Two statements can be repeats from the first cosine on. Below the second, their subjects differ.
NEARLY_THE_SAME, ABOUT_THE_SAME = 0.85, 0.75

# With one of these, the same words on another day tell of another event.
_RELATIVE_TIME = re.compile(
    r"\b(?:today|tonight|yesterday|tomorrow|just|earlier|ago|again"
    r"|(?:this|last|next) (?:morning|afternoon|evening|night|week|weekend|month|year))\b",
    re.IGNORECASE,
)


def echoes(reply: Item, statement: Item) -> bool:
    """Whether the assistant's reply only gives back what it was told."""
    if len(reply.terms - statement.terms) > min(max(len(reply.terms) / 2, 2), MOST_OWN_TERMS):
        return False
    told = statement.wording.text.lower()
    is_new = any(each not in told for each in reply.wording.particulars)
    return not is_new and reply.wording.negates <= statement.wording.negates


def best_of(item: Item, among: Likeness) -> Item:
    """Of an item and its repeats, the one to show: the latest that isn't the assistant's."""
    near = list(among.alike(item, ABOUT_THE_SAME))
    twins = [other for other, cosine in near if cosine >= NEARLY_THE_SAME]
    twins = [other for other in twins if _repeats(item, other, [each for each, _ in near])]
    return max([item, *twins], key=_claim)


def _claim(item: Item) -> tuple[object, ...]:
    return not item.by_assistant, item.order


def _repeats(one: Item, other: Item, near: list[Item]) -> bool:
    if not other.informs or one.wording.negates != other.wording.negates:
        return False
    if one.speaker != other.speaker and not (one.by_assistant or other.by_assistant):
        return False
    first, last = sorted((one, other), key=lambda item: item.order)
    dropped, kept = sorted((one, other), key=_claim)
    if dropped.by_assistant and not kept.by_assistant:
        return echoes(dropped, kept)
    if one.row.key != other.row.key or not dropped.wording.all_terms <= kept.wording.all_terms:
        return False
    if first.stated_at.date() != last.stated_at.date() and _RELATIVE_TIME.search(last.wording.told):
        return False
    # Whoever changes their mind and then changes it back doesn't repeat themselves.
    between = (each for each in near if first.order < each.order < last.order)
    return all(each.by_assistant or _gist(each) == _gist(last) for each in between)


def _gist(item: Item) -> tuple[frozenset[str], bool]:
    return item.wording.all_terms, item.wording.negates
