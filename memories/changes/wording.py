"""Giving stored memories a new text. Every change of `content` goes through `reword`."""

import zlib
from collections.abc import Collection, Mapping
from uuid import UUID

from django.db.models import F, Q

from memories import db
from memories.changes import links
from memories.changes.change import Change
from memories.models import Connection, Feedback, Memory, MemoryPosterior, NearDuplicate
from memories.rules.posteriors import WEIGHTS
from memories.text.sameness import essence


def reword(change: Change, texts: Mapping[Memory, str]) -> None:
    """Set each locked memory's text, and drop what only held for the old one. The caller saves."""
    if not texts:
        return
    memories = list(texts)
    note_blamed_wordings(memories)
    for memory, text in texts.items():
        memory.content, memory.reworded_at = text, change.now
    settle_blame(memories)
    # Discovery finds the neighbours of the new text.
    touching = Q(source__in=memories) | Q(target__in=memories)
    links.drop(Connection.objects.filter(touching, discovered=True))
    NearDuplicate.objects.filter(Q(older__in=memories) | Q(newer__in=memories)).delete()


def note_blamed_wordings(memories: Collection[Memory]) -> None:
    """Tie each negative mark to its memory's present text, before an edit or a merge."""
    marks = list(Feedback.objects.filter(memory__in=memories, weight__lt=0, wording=None))
    checksums = _checksums(memories, marks)
    for mark in marks:
        mark.wording = checksums[mark.memory_id]
    db.update(marks, ["wording"])


def settle_blame(memories: Collection[Memory]) -> None:
    """Let a negative mark count only while its memory has the wording that earned it."""
    marks = list(Feedback.objects.filter(memory__in=memories, wording__isnull=False))
    checksums = _checksums(memories, marks)
    for mark in marks:
        weight = WEIGHTS[mark.signal] if mark.wording == checksums[mark.memory_id] else 0.0
        if weight != mark.weight:
            posterior = MemoryPosterior.objects.filter(memory=mark.memory_id, profile=mark.profile)
            posterior.update(beta=F("beta") + mark.weight - weight)
            mark.weight = weight
    db.update(marks, ["weight"])


def _checksums(memories: Collection[Memory], marks: list[Feedback]) -> dict[UUID, int]:
    """By id, for the memories that have a mark. Spacing and the like don't change a checksum."""
    marked = {mark.memory_id for mark in marks}
    return {m.id: zlib.crc32(essence(m.content).encode()) for m in memories if m.id in marked}
