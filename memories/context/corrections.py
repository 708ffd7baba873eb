"""Finding the later statements that may correct an earlier one.

Nothing here decides which of two statements holds. The model that reads the block does that, so
a doubtful later statement is given too.
"""

from collections.abc import Set

from memories.context.items import Item
from memories.context.likeness import Likeness

# Two texts are about one thing at the first cosine. From the second on, they are if they share
# half of their terms, or if the later one tells of a change to something rare in the earlier.
ALIKE, RELATED = 0.8, 0.45
# A term that the candidates mention no more often than this names one thing among them.
RARE = 6
# How many of the closest later statements are examined, and how many are taken.
MOST_EXAMINED, MOST_LATER = 6, 2
# A speaker's "sorry, I meant" can refer this many turns back.
RETRACTED_WITHIN = 4


def link(item: Item, among: Likeness, asked: Set[str] = frozenset()) -> None:
    """Fill in `later` of an item, and of the statements that this brings in."""
    waiting = [item]
    while waiting:
        if (each := waiting.pop()).later is None:
            found = [*_in_conversation(each), *_on_the_same_subject(each, among, asked)]
            each.later = list(dict.fromkeys(found))
            waiting += each.later


def _in_conversation(turn: Item) -> list[Item]:
    """Of the turns that follow one, those that dispute it, and how each dispute ended."""
    found: list[Item] = []
    # The place of the last turn in the dispute, and whether an objection awaits its reply.
    last, is_open = -1, False
    for place, each in enumerate(turn.after):
        objects = each.wording.objects and not each.by_assistant
        # Past a turn that tells or asks something, a "no" is about that one.
        between = turn.after[last + 1 : place]
        objects = objects and not any(e.informs or "?" in e.text for e in between)
        retracts = place - last <= RETRACTED_WITHIN and each.wording.retracts
        if objects or retracts or (is_open and each.informs):
            found.append(each)
            last, is_open = place, objects and (turn.by_assistant or not each.informs)
    is_unanswered = is_open and turn.by_assistant
    # An objection such as "no, look again" is worth a line only if nothing came of it.
    return [each for each in found if each.informs or (each is found[-1] and is_unanswered)]


def _on_the_same_subject(item: Item, among: Likeness, asked: Set[str]) -> list[Item]:
    later = [
        (other, cosine)
        for other, cosine in among.alike(item, RELATED)
        if other.order > item.order and _may_correct(other, item)
    ]
    found = []
    for other, cosine in later[:MOST_EXAMINED]:
        shared = item.terms & other.terms
        if other.informs and (
            cosine >= ALIKE
            or 2 * len(shared) >= max(len(item.terms), len(other.terms), 1)
            or any(among.mentions(term) <= RARE for term in shared & other.wording.changed - asked)
        ):
            found.append(other)
    return found[:MOST_LATER]


def _may_correct(later: Item, earlier: Item) -> bool:
    """In conversations, people correct themselves and the assistant."""
    both_spoken = later.is_turn and earlier.is_turn
    return not both_spoken or later.speaker == earlier.speaker or earlier.by_assistant
