"""Finding the later statements that may correct an earlier one.

Nothing here decides which of two statements holds. The model that reads the block does that, so
a doubtful later statement is given too.
"""

from collections.abc import Set
from itertools import islice, takewhile

from memories.context import repeats
from memories.context.items import Item
from memories.context.likeness import Likeness
from memories.context.reader import TURNS_AFTER

# Two texts are about one thing at the first cosine. From the second on, they are if they share
# half of their terms, or if the later one tells of a change to something rare in the earlier.
ALIKE, RELATED = 0.8, 0.4
# A term that the candidates mention no more often than this names one thing among them.
RARE = 6
# A long text shares some rare term with anything, so it needs one more for each so many terms.
TERMS_FOR_EACH_RARE = 10
# Beside the latest statement on a subject, how many of the closest are examined, and taken.
MOST_EXAMINED, MOST_CHANGES = 4, 2


def link(item: Item, among: Likeness, source: Item | None = None) -> None:
    """Fill in `later` of an item, and of the statements that this brings in.

    What corrects the `source` of a distilled fact corrects the fact too.
    """
    waiting = [item, source] if source else [item]
    while waiting:
        if (each := waiting.pop()).later is None:
            found = _on_the_same_subject(each, among, is_result=each in (item, source))
            each.later = list(dict.fromkeys([*_in_conversation(each), *found]))
            waiting += each.later
    if source:
        later = [*(item.later or ()), *(source.later or ())]
        # A fact is stored after its turn and under its date, but doesn't correct it.
        is_own = {each for each in later if each.is_distilled and each.stated_at == item.stated_at}
        item.later = [each for each in dict.fromkeys(later) if each not in is_own]


def _in_conversation(turn: Item) -> list[Item]:
    """Of the turns that follow one, those that dispute it, and how each dispute ended."""
    found: list[Item] = []
    # The place of the last turn in the dispute, and whether an objection awaits its reply.
    last, is_open = -1, False
    for place, each in enumerate(turn.after):
        if place - last > TURNS_AFTER:
            break
        objects = each.wording.objects and not each.by_assistant
        # Past a turn that tells or asks something, a "no" is about that one.
        between = turn.after[last + 1 : place]
        objects = objects and not any(e.informs or "?" in e.text for e in between)
        if objects or each.wording.retracts or (is_open and each.informs):
            found.append(each)
            last, is_open = place, objects and (turn.by_assistant or not each.informs)
    is_unanswered = is_open and turn.by_assistant
    # An objection such as "no, look again" is worth a line only if nothing came of it.
    return [each for each in found if each.informs or (each is found[-1] and is_unanswered)]


def _on_the_same_subject(item: Item, among: Likeness, *, is_result: bool) -> list[Item]:
    """The later statements that tell of a change to its subject, or that state it anew."""
    later = (
        (other, cosine)
        for other, cosine in item.closest or among.alike(item, RELATED)
        if other.order > item.order and _may_correct(other, item)
    )
    examined = dict(islice(later, MOST_EXAMINED))
    if len(examined) == MOST_EXAMINED:
        very_alike = takewhile(lambda pair: pair[1] >= ALIKE, later)
        examined.update(sorted(very_alike, key=lambda pair: pair[0].order)[-1:])
    changes, restatements = [], []
    for other, cosine in examined.items():
        shared = item.terms & other.terms
        is_echo = other.by_assistant and not item.by_assistant and repeats.echoes(other, item)
        if is_echo or not other.informs:
            continue
        if _tells_of_a_change(other, shared, among):
            changes.append(other)
        elif cosine >= ALIKE or 2 * len(shared) >= max(len(item.terms), len(other.terms), 1):
            restatements.append(other)
    # The latest tells what holds. With all of them, a series of like notes would never fit.
    latest = sorted(restatements, key=lambda other: other.order)[-1:]
    return changes[:MOST_CHANGES] + restatements[: 1 if is_result else 0] + latest


def _tells_of_a_change(later: Item, shared: Set[str], among: Likeness) -> bool:
    needed = 1 + len(later.terms) // TERMS_FOR_EACH_RARE
    if len(shared) < needed:
        return False
    return sum(among.mentions(term) <= RARE for term in shared & later.wording.changed) >= needed


def _may_correct(later: Item, earlier: Item) -> bool:
    """In conversations, people correct themselves and the assistant."""
    both_spoken = later.is_turn and earlier.is_turn
    return not both_spoken or later.speaker == earlier.speaker or earlier.by_assistant
