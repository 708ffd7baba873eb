"""How distilled facts are tied to their turns, for the changes that must keep the two in step.

A fact `annotates` the turn that it quotes. It is also `derived_from` any earlier turn whose words
it took over from the fact that it replaced.
"""

import zlib
from collections.abc import Collection, Iterable, Sequence

from django.conf import settings
from django.db.models import Exists, OuterRef, Q

from memories.changes.change import Change
from memories.models import Connection, Distillation, Event, Memory, MemoryQuerySet
from memories.text.sameness import essence
from memories.vocabulary import DISTILLED_TAG, ArchiveReason, Kind, Relationship

# The property that holds the id of a fact's turn.
TURN_ID = "distilled_from"
# The reason in the history of a fact that left with its turn, by which it returns with it.
WITH_ITS_TURN = "archived with its turn"

# An edit can replace a fact's tags or its properties, and it still rests on its turn.
IS_FACT = Q(tags__contains=[DISTILLED_TAG]) | Q(properties__has_key=TURN_ID)
# A fact that someone has reworded or pinned is theirs, and neither the model nor an undo moves it.
UNTOUCHED = Q(tags__contains=[DISTILLED_TAG], properties__has_key=TURN_ID) & Q(
    reworded_at=None, pinned=False
)
# What may be a user's turn. One with a ttl is left out, as its facts would outlast it.
MAY_BE_READ = Q(
    thread_id__gt="", author__gt="", kind=Kind.EPISODIC, silent=False, key=None, ttl=None
) & ~Q(author__in=["assistant", "system"])
TIES = Connection.objects.filter(
    relationship_type__in=[Relationship.ANNOTATES, Relationship.DERIVED_FROM]
)


def checksum(fact: str) -> int:
    return zlib.crc32(essence(fact).casefold().encode())


def queue(change: Change, stored: Iterable[Memory]) -> None:
    """Have the model read the turns among these new memories, if there is a model."""
    if settings.REMEM_LLM and (ids := [memory.id for memory in stored if memory.thread_id]):
        turns = Memory.objects.filter(MAY_BE_READ, pk__in=ids).values_list("id", flat=True)
        rows = [Distillation(turn_id=id, waiting_since=change.now) for id in turns]
        Distillation.objects.bulk_create(rows)


def resting_on(turns: Collection[Memory] | MemoryQuerySet) -> MemoryQuerySet:
    """The facts, in any state, that hold words of these turns."""
    ties = TIES.filter(target__in=turns)
    return Memory.objects.filter(IS_FACT, pk__in=ties.values("source"))


def quoting(change: Change, memories: Sequence[Memory]) -> list[Memory]:
    """Lock the facts that quote one of these memories, other than those among them."""
    return change.take(_quoting(memories)) if any(m.thread_id for m in memories) else []


def archived_with(change: Change, memories: Sequence[Memory]) -> list[Memory]:
    """Lock those of the same facts that are in the archive only because their turn left."""
    if not any(memory.thread_id for memory in memories):
        return []
    # An import may have put words of its own in front of the reason.
    leaving = Event.objects.filter(
        memory_id=OuterRef("id"), at=OuterRef("archived_at"), reason__endswith=WITH_ITS_TURN
    )
    return change.take(_quoting(memories).filter(Exists(leaving)))


def _quoting(memories: Sequence[Memory]) -> MemoryQuerySet:
    ties = TIES.filter(target__in=memories, relationship_type=Relationship.ANNOTATES)
    facts = Memory.objects.filter(IS_FACT, pk__in=ties.values("source"))
    return facts.exclude(pk__in=[memory.id for memory in memories])


def release(turns: Iterable[Distillation], facts: list[Memory]) -> list[Distillation]:
    """Let go of facts that are being taken back, and return the turns that may be read again.

    A turn that is left with a checksum gave a fact that someone has removed or corrected. It is
    never read again, as the model could bring that fact back in other words.
    """
    successors = Memory.objects.filter(pk__in=[fact.superseded_by for fact in facts])
    corrections = set(successors.exclude(IS_FACT).values_list("id", flat=True))
    standing = {
        checksum(fact.content)
        for fact in facts
        if fact.archive_reason in (None, ArchiveReason.SUPERSEDED)
        and fact.superseded_by not in corrections
    }
    turns = list(turns)
    for turn in turns:
        turn.checksums = [each for each in turn.checksums if each not in standing]
    Distillation.objects.bulk_update(turns, ["checksums"])
    return [turn for turn in turns if not turn.checksums]


def read_again(change: Change, turn: Memory) -> list[Memory]:
    """Queue a turn whose words change. Returns its facts, locked, for the caller to erase."""
    facts = change.take(resting_on([turn]))
    for each in release(Distillation.objects.filter(turn=turn), facts):
        Distillation(turn_id=each.turn_id, waiting_since=change.now).save()
    return facts
