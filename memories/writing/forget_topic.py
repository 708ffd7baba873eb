"""Forgetting by topic: the preview of what to erase. `deletion.erase_matching` does the erasing.

Unlike a search, it reads every memory: those in the archive, tool calls and earlier wordings too.
"""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any
from uuid import UUID

import numpy as np
from django.db.models import BinaryField, Count, Func, Q, Sum
from django.db.models.functions import Coalesce, Length

from memories import db
from memories.access import SHARED, Caller
from memories.changes import erasure
from memories.embedding import embedders, registry
from memories.errors import Invalid
from memories.filters import Filters
from memories.models import Connection, Event, Memory, MemoryQuerySet, Passage
from memories.text import messages, topics
from memories.text.topics import Reason, Text, Vectors
from memories.vocabulary import DISTILLED_TAG, Relationship, Role
from memories.writing import placing

# All of them are held in memory at once.
MOST_MEMORIES, MOST_CHARS = 50_000, 50_000_000
# The archive and earlier wordings have no stored vectors. Beyond this much, words alone match.
MOST_CHARS_TO_EMBED = 500_000
# Of a long one of those, this much is embedded. Its passing mentions are still found by words.
CHARS_EMBEDDED_EACH = 2_000
COLUMNS = ("seq", "namespace", "thread_id", "author", "message", "content", "item__value")
SHOWN = ("id", "content", "namespace", "state", "author", "thread_id", "created_at")
LABELS = ("tags", "key", "source", "properties")
# The fields that give a message its structure.
STRUCTURE = ("role", "type")


@dataclass(frozen=True, slots=True)
class Preview:
    # In the order of writing, each with the `reason` why it would go.
    memories: list[dict[str, Any]]
    # Whether the limit left out some, which are the least close.
    truncated: bool


@dataclass(slots=True)
class Wording:
    seq: int
    # What is embedded, and what is searched for words.
    content: str
    words: str
    thread: tuple[str, str] | None = None
    is_reply: bool = False
    is_earlier: bool = False


def preview(topic: str, filters: Filters, *, limit: int, by: Caller) -> Preview:
    """The memories that are about a topic. It changes nothing."""
    by.require(Role.WRITE)
    memories = Memory.objects.filter(_erasable(filters.namespace, by), *filters.conditions())
    _refuse_too_many(memories)
    wordings = [*_earlier_wordings(memories), *_present_wordings(memories)]
    if not wordings:
        return Preview([], truncated=False)

    subject = topics.subject_of(topic)
    vector = embedders.get().embed_query(subject).vectors[0]
    vectors = _vectors(wordings, memories, len(vector))
    texts = [Text(w.words, v, w.thread, w.is_reply) for w, v in zip(wordings, vectors, strict=True)]
    found = topics.about(subject, vector, texts, _embed)

    reasons: dict[int, Reason] = {}
    for place in sorted(found, key=lambda place: (wordings[place].is_earlier, -found[place][1])):
        reason = Reason.VERSION if wordings[place].is_earlier else found[place][0]
        reasons.setdefault(wordings[place].seq, reason)
    reasons |= _dependants(reasons)
    # The versions and sources of a memory may lie outside the filters, but not the namespaces.
    erasable = Memory.objects.filter(_erasable(filters.namespace, by), seq__in=reasons)
    present = set(erasable.values_list("seq", flat=True))
    kept = [seq for seq in reasons if seq in present][:limit]
    rows = erasable.filter(seq__in=kept).order_by("seq").values("seq", *SHOWN)
    shown = [{"reason": reasons[row.pop("seq")].value, **row} for row in rows]
    return Preview(shown, truncated=len(present) > limit)


def _erasable(namespaces: Sequence[str], by: Caller) -> Q:
    """By default what the caller reads and may change, but of `local` only what it wrote."""
    if namespaces:
        return by.writing(namespaces)
    return by.reading(()) & by.granted() & (~Q(namespace=SHARED) | placing.written_by(by))


def _refuse_too_many(memories: MemoryQuerySet) -> None:
    chars = Sum(Length(Coalesce("message", "item__value", "content")), default=0)
    size = memories.aggregate(count=Count("*"), chars=chars)
    if size["count"] > MOST_MEMORIES or size["chars"] > MOST_CHARS:
        raise Invalid.field(
            "body",
            f"A preview reads at most {MOST_MEMORIES:,} memories with {MOST_CHARS:,} characters."
            " Go through them in parts, with created_after and created_before.",
        )


def _present_wordings(memories: MemoryQuerySet) -> Iterator[Wording]:
    for row in memories.order_by("seq").values(*COLUMNS, *LABELS).iterator():
        message = json.loads(row["message"]) if row["message"] else None
        role = messages.role_of(message) if message else row["author"]
        in_dialogue = row["thread_id"] and role not in ("system", "developer")
        # The content has none of a tool call's arguments, and perhaps only part of an item's value.
        values = [json.loads(row["item__value"] or "{}"), *(row[name] for name in LABELS)]
        others = {*_strings(message, STRUCTURE), *_strings(values)} - {row["content"]}
        words = "\n".join([*sorted(others), row["content"]])
        yield Wording(
            row["seq"],
            content=row["content"] if not message or messages.is_spoken(message) else "",
            words=words,
            thread=(row["namespace"], row["thread_id"]) if in_dialogue else None,
            is_reply=role != "user" if message else role == "assistant",
        )


def _earlier_wordings(memories: MemoryQuerySet) -> Iterator[Wording]:
    """An edit keeps the old values in the memory's history."""
    edits = Event.objects.filter(memory_id__in=memories.values("pk"), old__isnull=False)
    olds: list[tuple[UUID, Any]] = list(edits.order_by("id").values_list("memory_id", "old"))
    seqs = dict(memories.filter(pk__in={id for id, _ in olds}).values_list("id", "seq"))
    for id, old in olds:
        words = "\n".join(_strings([old.get(name) for name in ("content", *LABELS)]))
        if words and id in seqs:
            yield Wording(seqs[id], old.get("content") or "", words, is_earlier=True)


def _strings(value: Any, left_out: Sequence[str] = ()) -> Iterator[str]:
    """The texts within a JSON value, but for those in the fields that are `left_out`."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict):
        yield from _strings([v for name, v in value.items() if name not in left_out], left_out)
    elif isinstance(value, list):
        for each in value:
            yield from _strings(each, left_out)


def _vectors(wordings: list[Wording], memories: MemoryQuerySet, size: int) -> list[Vectors]:
    """Those of each wording's passages: from the index, or else embedded now, the newest first."""
    passages = Passage.objects.filter(
        seq__in=memories.values("seq"), model=registry.id_of(embedders.get())
    ).annotate(packed=Func("embedding", function="halfvec_send", output_field=BinaryField()))
    stored: dict[int, list[bytes]] = defaultdict(list)
    for seq, packed in passages.values_list("seq", "packed").iterator():
        stored[seq].append(bytes(packed))

    vectors: list[Vectors] = [np.zeros((0, size), np.float32)] * len(wordings)
    missing, room = {}, MOST_CHARS_TO_EMBED
    for place, wording in reversed(list(enumerate(wordings))):
        if wording.seq in stored and not wording.is_earlier:
            vectors[place] = db.matrix(b"".join(stored[wording.seq]), len(stored[wording.seq]))
        elif wording.content.strip() and room > 0:
            missing[place] = wording.content.strip()[:CHARS_EMBEDDED_EACH]
            # Even the shortest text takes the model as long as a sentence does.
            room -= max(len(missing[place]), 200)
    for place, embedded in zip(missing, _embed(list(missing.values())), strict=True):
        vectors[place] = embedded
    return vectors


def _embed(texts: Sequence[str]) -> list[Vectors]:
    return [each.vectors for each in embedders.get().embed_documents(texts)] if texts else []


def _dependants(found: dict[int, Reason]) -> dict[int, Reason]:
    """What else would still tell: earlier values, merged twins, entities, facts and their turns."""
    made_from = Connection.objects.filter(
        relationship_type__in=(Relationship.ANNOTATES, Relationship.DERIVED_FROM)
    )
    facts = made_from.filter(target__seq__in=found).values_list("source__seq", flat=True)
    distilled = made_from.filter(source__seq__in=found, source__tags__contains=[DISTILLED_TAG])
    more = dict.fromkeys(facts, Reason.DERIVED)
    more |= dict.fromkeys(distilled.values_list("target__seq", flat=True), Reason.STATEMENT)
    reach = erasure.reach({*found, *more}, earlier_values=True)
    more |= dict.fromkeys(reach.seqs, Reason.DERIVED)
    more |= dict.fromkeys(reach.earlier_values | reach.twins, Reason.VERSION)
    return {seq: reason for seq, reason in more.items() if seq not in found}
