"""What an erased memory has left in things that stay: shared entities, and judged questions."""

import secrets
from collections import defaultdict
from collections.abc import Iterable, Mapping
from uuid import UUID

from django.db.models import Exists, OuterRef

from memories.changes import links
from memories.changes.change import Change
from memories.models import Connection, Event, Feedback, Memory, Question
from memories.text.terms import document_terms
from memories.vocabulary import EventType, Relationship

DESCRIPTION_ERASED = "the memory that described it was erased"
MENTIONS = Connection.objects.filter(relationship_type=Relationship.REFERENCES)


def leave_entities(change: Change, doomed: Mapping[UUID, Memory]) -> None:
    """Take out of each entity that stays the description that only these memories gave it."""
    given = defaultdict(list)
    for mention in MENTIONS.filter(source__in=doomed).exclude(description=""):
        given[mention.target_id].append(mention)
    for entity in change.take(Memory.objects.filter(pk__in=given.keys() - doomed.keys())):
        mentions = MENTIONS.filter(target=entity).order_by("id")
        first = mentions[0]
        erased = {mention.description for mention in given[entity.id] if mention.description}
        # Release 0.1.0 didn't note descriptions. An entity has the one of its first mention.
        if first.description is None and first.created_at == entity.created_at:
            original = {_first_description(entity)}
            erased = erased | original if first.source_id in doomed else erased - original
        kept = mentions.filter(description__gt="").exclude(source__in=doomed)
        for description in erased:
            if description and not kept.filter(description=description).exists():
                instead = kept.values_list("description", flat=True).first()
                _redescribe(change, entity, description, instead)


def _first_description(entity: Memory) -> str:
    edits = Event.objects.filter(memory_id=entity.id, old__has_key="content").order_by("id")
    text = edits.values_list("old__content", flat=True).first() or entity.content
    # The name itself may hold the separator.
    return ": ".join(text.split(": ")[1 + entity.entity.count(": ") :]) if entity.entity else ""


def _redescribe(change: Change, entity: Memory, description: str, instead: str | None) -> None:
    def rewritten(text: str) -> str:
        name = text.removesuffix(f": {description}")
        return f"{name}: {instead}" if instead and name != text else name

    for event in Event.objects.filter(memory_id=entity.id, old__has_key="content"):
        assert event.old
        event.old["content"] = rewritten(str(event.old["content"]))
        event.save(update_fields=["old"])
    if (content := rewritten(entity.content)) != entity.content:
        entity.content, entity.reworded_at = content, change.now
        change.save([entity], even_without_vectors=True)
        change.record(entity, EventType.EDITED, DESCRIPTION_ERASED)
        links.forget_similarities(entity)


def leave_questions(doomed: Mapping[UUID, Memory]) -> None:
    """Delete the questions that only these were judged for, and blank those that quote them.

    A blank one keeps its vector, so what was learned about other memories goes on counting.
    """
    theirs = Feedback.objects.filter(memory__in=doomed, question__isnull=False)
    judged = defaultdict(list)
    for question_id, memory_id in theirs.values_list("question", "memory").distinct():
        judged[question_id].append(doomed[memory_id].content)
    others = Feedback.objects.filter(question=OuterRef("pk")).exclude(memory__in=doomed)
    Question.objects.filter(~Exists(others), pk__in=judged).delete()
    questions = list(Question.objects.filter(pk__in=judged).exclude(text=""))
    past = _terms(_past_wordings(doomed)) if questions else set()
    for question in questions:
        staying = Memory.objects.filter(feedback__question=question).exclude(pk__in=doomed)
        quoted = _terms([question.text]) & (_terms(judged[question.pk]) | past)
        if quoted - _terms(staying.values_list("content", flat=True)):
            question.text, question.digest = "", secrets.token_hex()
            question.save(update_fields=["text", "digest"])


def _past_wordings(doomed: Mapping[UUID, Memory]) -> list[str]:
    """A question on one value of a fact, or on an edited memory, may quote what came before."""
    edits = Event.objects.filter(memory_id__in=doomed, old__has_key="content")
    values = (memory for memory in doomed.values() if memory.key or memory.superseded_by)
    wordings = map(str, edits.values_list("old__content", flat=True))
    return [*wordings, *(memory.content for memory in values)]


def _terms(texts: Iterable[str]) -> set[str]:
    return {term for text in texts for term in document_terms(text)}
