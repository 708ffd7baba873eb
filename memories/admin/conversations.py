"""The threads, one thread as a conversation, and the context block that a query would get."""

import json
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from django.http import Http404, HttpRequest, HttpResponse
from django.utils import timezone

from memories.access import EVERYTHING, Caller
from memories.admin.section import operator, page
from memories.admin.wording import excerpt
from memories.api.serializers.context import MOST_TOKENS
from memories.context import context
from memories.context.block import Block
from memories.filters import Filters
from memories.models import Memory
from memories.reading import threads
from memories.vocabulary import State

THREADS, MESSAGES = 50, 100
# Of a long message, the page shows this much. Its memory and the API have the rest.
LONGEST_SHOWN = 10_000


@dataclass(frozen=True, slots=True)
class Turn:
    memory: Memory
    is_assistants: bool
    # A message with more to it than words, as JSON.
    details: str


def _page_number(request: HttpRequest) -> int:
    typed = request.GET.get("p", "")
    return max(int(typed), 1) if typed.isdecimal() and len(typed) < 8 else 1


def listing(request: HttpRequest) -> HttpResponse:
    number, archived = _page_number(request), "archived" in request.GET
    latest = partial(
        threads.latest,
        [request.GET.get("namespace") or EVERYTHING],
        limit=THREADS,
        state=State.ARCHIVED if archived else State.LIVE,
        by=operator(request),
        now=timezone.now(),
    )
    found, total = latest(offset=(number - 1) * THREADS)
    if total and not found:
        number = -(-total // THREADS)
        found, total = latest(offset=(number - 1) * THREADS)
    paging = {"number": number, "has_next": number * THREADS < total}
    return page(
        request,
        "threads",
        title="Conversations",
        threads=found,
        total=total,
        archived=archived,
        **paging,
    )


def show(request: HttpRequest) -> HttpResponse:
    """The latest page first. Archived turns stand in their places, marked as such."""
    thread_id, namespace = request.GET.get("id", ""), request.GET.get("namespace", "")
    turns = threads.turns(thread_id, namespace, operator(request)).order_by("-seq")
    if not (thread_id and namespace and (total := turns.count())):
        raise Http404
    number = min(_page_number(request), -(-total // MESSAGES))
    if (around := request.GET.get("at", "")).isdecimal() and len(around) < 19:
        number = min(turns.filter(seq__gt=int(around)).count(), total - 1) // MESSAGES + 1
    found = turns[(number - 1) * MESSAGES : number * MESSAGES]
    return page(
        request,
        "thread",
        title=f"Conversation {excerpt(thread_id, 60)}",
        turns=[_turn(memory) for memory in found.iterator(10)][::-1],
        namespace=namespace,
        total=total,
        number=number,
        has_next=number * MESSAGES < total,
        longest=LONGEST_SHOWN,
    )


def _turn(memory: Memory) -> Turn:
    message = threads.as_message(memory)
    memory.message = None  # it may be large, and a page has many
    is_plain = message.get("content") == memory.content and not message.get("tool_calls")
    details = "" if is_plain else json.dumps(message, ensure_ascii=False, indent=2)
    return Turn(memory, message.get("role") in (None, "assistant"), details[: LONGEST_SHOWN + 1])


def block_for(values: dict[str, Any], by: Caller) -> Block:
    """From the checked values of the recall page's form."""
    wanted = context.Request(
        values["query"], filters=Filters.among(values), as_of=values.get("as_of")
    )
    if "max_tokens" in values:
        wanted = replace(wanted, max_tokens=min(values["max_tokens"], MOST_TOKENS))
    return context.preview(wanted, by=by, now=timezone.now()).block
