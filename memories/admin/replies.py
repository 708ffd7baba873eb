"""The stored turns that followed a recall, and the replies that repeat a memory.

Such replies are memories themselves, so they keep a mistake alive after its source is corrected.
"""

import re
from collections.abc import Iterable
from datetime import datetime, timedelta
from functools import reduce
from operator import or_
from typing import Any, NamedTuple
from uuid import UUID

from django.db.models import Q
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404
from django.utils import timezone

from memories.admin import given
from memories.admin.section import page
from memories.models import Memory, Recall
from memories.text import messages
from memories.text.terms import document_terms
from memories.text.words import words_of

# If a call names no conversation, its reply is looked for within this time after it.
REPLY_WITHIN = timedelta(minutes=10)
# How many turns on either side of a call are read to find its question and its reply.
NEARBY = 10
MOST_RECORDS, MOST_TURNS = 200, 1_000
# A reply repeats a sentence if it has this share of its terms, and at least two.
REPEATED_SHARE = 0.5
# Only this much of a text is compared.
COMPARED_CHARS = 10_000

_SENTENCE_END = re.compile(r"[.!?](?=\s)|[。！？\n]")


class Exchange(NamedTuple):
    question: Memory | None
    reply: Memory | None


def is_reply(memory: Memory) -> bool:
    """Whether the assistant says something in it."""
    by_assistant = messages.is_assistants(memory.message) or memory.author == "assistant"
    return by_assistant and not memory.silent


def exchange_of(record: Recall) -> Exchange:
    """The first reply after a call in its conversation, and what the user had said last."""
    if not record.thread_id:
        return Exchange(None, None)
    spoken = Memory.objects.filter(_near(record), silent=False).order_by("seq")
    later = list(spoken.filter(created_at__gte=record.at)[:NEARBY])
    reply = next(filter(is_reply, later), None)
    # Some apps store the question before they recall, and others along with the reply.
    if asked := later[: later.index(reply) if reply else 1]:
        return Exchange(asked[-1], reply)
    before = spoken.filter(created_at__lt=record.at).last()
    return Exchange(before if before and not is_reply(before) else None, reply)


def _near(record: Recall) -> Q:
    """The condition for the turns among which a call's reply may be."""
    where = Q(namespace__in=[record.namespace, *record.other_namespaces])
    if record.thread_id:
        return where & Q(thread_id=record.thread_id)
    soon = Q(thread_id__gt="", created_at__lte=record.at + REPLY_WITHIN)
    # A coding agent's session has the id of its conversation.
    in_session = Q(thread_id=record.session) if record.session else Q()
    return Q(namespace=record.namespace) & (soon | in_session)


def statements_in(texts: Iterable[str]) -> list[set[str]]:
    """The terms of each sentence."""
    sentences = (each for text in texts for each in _SENTENCE_END.split(text[:COMPARED_CHARS]))
    return [terms for sentence in sentences if len(terms := set(document_terms(sentence))) > 1]


def terms_of(reply: Memory) -> set[str]:
    return set(document_terms(words_of(reply.content)[:COMPARED_CHARS]))


def repeats(said: set[str], statements: list[set[str]]) -> bool:
    return any(len(said & terms) >= max(REPEATED_SHARE * len(terms), 2) for terms in statements)


def show(request: HttpRequest, memory_id: UUID) -> HttpResponse:
    memory, now = get_object_or_404(Memory, pk=memory_id), timezone.now()
    records = list(given.records_of(memory, now)[:MOST_RECORDS])
    found, is_complete = _repeating(memory, records, now) if records else ([], True)
    return page(
        request,
        "replies",
        title="Replies that repeated it",
        memory=memory,
        replies=found,
        was_given=bool(records),
        cut_short=not is_complete or len(records) == MOST_RECORDS,
    )


def _repeating(memory: Memory, records: list[Any], now: datetime) -> tuple[list[Memory], bool]:
    """The replies after these calls that repeat a wording which they gave. And if all were read."""
    given.attach(records, only=memory.id, now=now)
    statements = statements_in({record.given[0].text_then or memory.content for record in records})
    after_a_call = reduce(or_, (_near(each) & Q(created_at__gte=each.at) for each in records))
    turns = Memory.objects.filter(after_a_call, silent=False).exclude(pk=memory.id)
    found, count = [], 0
    for turn in turns.order_by("-seq")[:MOST_TURNS].iterator(50):
        count += 1
        if is_reply(turn) and repeats(terms_of(turn), statements):
            found.append(turn)
    return found, count < MOST_TURNS
