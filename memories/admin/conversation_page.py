"""One conversation: its turns, each tool's result beside its call, and what was given for them."""

from dataclasses import dataclass, field
from datetime import datetime

from django.db.models import Q
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.utils import timezone

from memories.admin import given, message_text, replies
from memories.admin.markup import turn_url
from memories.admin.section import operator, page
from memories.admin.wording import excerpt
from memories.models import Memory, MemoryQuerySet, Recall
from memories.reading import threads
from memories.text import history

MESSAGES = 100
# Of a long message, the page shows this much. Its memory and the API have the rest.
LONGEST_SHOWN = 10_000
MOST_RECORDS, MEMORIES_OF_A_RECORD = 200, 5


@dataclass(slots=True)
class Turn:
    memory: Memory
    is_reply: bool
    # Its tool calls and its thinking, and the whole message as JSON.
    beside_words: str
    as_sent: str
    call_ids: list[str]
    result_ids: list[str]
    # The turns with the results of its calls, each with a label.
    results: list[tuple[str, "Turn"]] = field(default_factory=list)
    # What the agent was given before it said this.
    records: list[Recall] = field(default_factory=list)


def named_in(request: HttpRequest) -> tuple[str, str]:
    """The namespace and the thread. They are in the query, as a thread's id can be any text."""
    namespace, thread_id = request.GET.get("namespace"), request.GET.get("id")
    if not (namespace and thread_id):
        raise Http404
    return namespace, thread_id


def show(request: HttpRequest) -> HttpResponse:
    """The latest page first. Archived turns stand in their places, marked as such."""
    (namespace, thread_id), now = named_in(request), timezone.now()
    whole = threads.turns(thread_id, namespace, operator(request)).order_by("-seq")
    if not (total := whole.count()):
        raise Http404
    number = _page_number(request, whole, total)
    found = whole[(number - 1) * MESSAGES : number * MESSAGES]
    turns = [_turn(memory) for memory in found.iterator(10)][::-1]
    if not turns:
        raise Http404
    records = _records(turns, whole, is_latest=number == 1, now=now)
    archived = whole.archived(now).count()
    return page(
        request,
        "thread",
        title=f"Conversation {excerpt(thread_id, 60)}",
        unanswered=_hand_out(records, turns),
        turns=_with_results_at_their_calls(turns),
        namespace=namespace,
        thread_id=thread_id,
        total=total,
        has_archived=archived > 0,
        has_live=archived < total,
        number=number,
        has_next=number * MESSAGES < total,
        longest=LONGEST_SHOWN,
    )


def go_to_turn(request: HttpRequest, seq: int) -> HttpResponse:
    turn = get_object_or_404(Memory, seq=seq)
    return redirect(turn_url(turn.namespace, turn.thread_id or "", seq))


def _page_number(request: HttpRequest, whole: MemoryQuerySet, total: int) -> int:
    """The page that is asked for by its number, or by the `seq` of a turn on it."""
    number, seq = (request.GET.get(name, "") for name in ("p", "at"))
    newer = 0
    if seq.isdecimal() and len(seq) < 19:
        newer = whole.filter(seq__gt=int(seq)).count()
    elif number.isdecimal() and len(number) < 8:
        newer = max(int(number) - 1, 0) * MESSAGES
    return min(newer, total - 1) // MESSAGES + 1


def _turn(memory: Memory) -> Turn:
    message = threads.as_message(memory)
    beside = message_text.beside_words(memory)
    turn = Turn(
        memory,
        replies.is_reply(memory),
        beside[: LONGEST_SHOWN + 1],
        message_text.as_sent(memory)[: LONGEST_SHOWN + 1] if beside else "",
        history.call_ids(message),
        history.result_ids(message),
    )
    memory.message = None  # it may be large, and a page has many
    return turn


def _with_results_at_their_calls(turns: list[Turn]) -> list[Turn]:
    outer: list[Turn] = []
    calls: dict[str, tuple[int, Turn]] = {}
    for turn in turns:
        # A turn in which the user also says something keeps its place.
        if turn.memory.silent and turn.result_ids and (call := calls.get(turn.result_ids[0])):
            number, caller = call
            is_one_of_several = number and len(turn.result_ids) == 1 < len(caller.call_ids)
            label = f"Result of call {number}" if is_one_of_several else "Result"
            caller.results.append((label, turn))
        else:
            outer.append(turn)
        if turn.call_ids:
            # Ollama's results have no id, and answer the latest calls.
            calls[""] = 0, turn
            calls |= {id: (number, turn) for number, id in enumerate(turn.call_ids, 1) if id}
    return outer


def _records(
    turns: list[Turn], whole: MemoryQuerySet, *, is_latest: bool, now: datetime
) -> list[Recall]:
    """Those of this page's time, oldest first. A session's start names no thread, but belongs."""
    first, last = turns[0].memory, turns[-1].memory
    within = given.records_in(first.namespace, now)
    sessions = within.filter(thread_id=first.thread_id).exclude(session=None).values("session")
    found = within.filter(Q(thread_id=first.thread_id) | Q(thread_id=None, session__in=sessions))
    if earlier := whole.filter(seq__lt=first.seq).values_list("created_at", flat=True).first():
        found = found.filter(at__gt=earlier)
    if not is_latest:
        found = found.filter(at__lte=last.created_at)
    records = list(found[:MOST_RECORDS])[::-1]
    given.attach(records, most=MEMORIES_OF_A_RECORD, now=now)
    return records


def _hand_out(records: list[Recall], turns: list[Turn]) -> list[Recall]:
    """Give each record to the agent's first turn after it. Returns those that none follows."""
    for turn in turns:
        if turn.is_reply or turn.call_ids:
            turn.records = [record for record in records if record.at <= turn.memory.created_at]
            records = records[len(turn.records) :]
    return records
