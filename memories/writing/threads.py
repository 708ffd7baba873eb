"""Changing conversations: appending, compacting, taking a message back, removing a thread."""

from collections import defaultdict, deque
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from typing import Any

from django.db.models import Exists, Max, OuterRef

from memories.access import Caller
from memories.changes import distilled, erasure, transitions
from memories.changes.change import Change, changing, retried
from memories.embedding.embeddings import Embeddings
from memories.errors import Conflict, NotFound
from memories.models import Event, Memory, MemoryQuerySet
from memories.reading import threads
from memories.reading.threads import Appended, MessageName
from memories.text import history, messages
from memories.vocabulary import ArchiveReason, Role, State
from memories.writing import lifecycle
from memories.writing.drafts import Draft

# The reason in the history of each turn that `delete` archives, by which `restore` knows them.
WITH_ITS_THREAD = "archived with its thread"


@dataclass(frozen=True, slots=True)
class Sent:
    """A checked message, without its images and audio."""

    message: messages.Message
    id: str | None = None
    created_at: datetime | None = None


def append(
    thread_id: str,
    sent: Sequence[Sent],
    *,
    namespace: str | None = None,
    shared: Mapping[str, Any] | None = None,
    compact: bool = False,
    embeddings: Embeddings | None = None,
    by: Caller,
    now: datetime,
) -> list[tuple[Appended, bool]]:
    """Store all of them or none, each with the `shared` fields. Says of each whether it is new.

    With `compact` they replace the thread's history. What was said before can still be recalled.
    """
    by.require(Role.WRITE)
    by.require_namespace(namespace := namespace or by.home)
    common = {**(shared or {}), "namespace": namespace, "thread_id": thread_id}
    drafts = [Draft.to_remember({**common, **_fields(each)}, by, None) for each in sent]
    known = threads.by_message_id(_names(drafts))
    embeddings = embeddings or Embeddings()
    embeddings.prepare(
        (draft.given["content"], None)
        for draft in drafts
        if not draft.given["silent"] and _name(draft) not in known
    )
    if compact:
        return _compact(thread_id, namespace, drafts, embeddings, by, now)
    return _commit(drafts, embeddings, by, now) if drafts else []


def _fields(sent: Sent) -> dict[str, Any]:
    dated = {"created_at": sent.created_at} if sent.created_at else {}
    return {**messages.columns_of(sent.message), "message_id": sent.id, **dated}


def _name(draft: Draft) -> MessageName | None:
    id = draft.given["message_id"]
    return None if id is None else (draft.namespace, draft.given["thread_id"], id)


def _names(drafts: Sequence[Draft]) -> list[MessageName]:
    return [name for draft in drafts if (name := _name(draft))]


@retried
def _commit(
    drafts: Sequence[Draft], embeddings: Embeddings, by: Caller, now: datetime
) -> list[tuple[Appended, bool]]:
    with changing([drafts[0].namespace], by=by, now=now, embeddings=embeddings) as change:
        # Looked up again under the lock, as a retry may arrive while the first attempt runs.
        ids = [stored.id for stored in threads.by_message_id(_names(drafts)).values()]
        known = {memory.message_id: memory for memory in Memory.objects.filter(pk__in=ids)}
        results = []
        for place, memory in enumerate(_built(drafts, now)):
            first = known.setdefault(memory.message_id, memory) if memory.message_id else memory
            # An edited message can't be compared, as the words that it was sent with are gone.
            if first is not memory and not first.reworded_at and _gist(first) != _gist(memory):
                raise Conflict(
                    f"messages[{place}].id: the thread has a different message with this id, in"
                    f" memory {first.id}. Give this one an id of its own, or edit that memory."
                    if first.id in ids
                    else f"messages[{place}].id: a different message of this request has this id."
                )
            results.append((first, first is memory))
        appended = _insert(change, results)
        distilled.queue(change, (memory for memory, is_new in results if is_new))
        return appended


@retried
def _compact(
    thread_id: str,
    namespace: str,
    drafts: Sequence[Draft],
    embeddings: Embeddings,
    by: Caller,
    now: datetime,
) -> list[tuple[Appended, bool]]:
    """Messages that the history has already keep their memories, so none is recalled twice."""
    with changing([namespace], by=by, now=now, embeddings=embeddings) as change:
        old = change.take(threads.turns(thread_id, namespace, by).filter(compacted=False))
        by_gist: dict[str, deque[Memory]] = defaultdict(deque)
        for memory in old:
            memory.compacted = True
            if not memory.is_archived(now):
                by_gist[_gist(memory)].append(memory)

        taken_ids = {id for _, _, id in threads.by_message_id(_names(drafts))}
        results, last_seq = [], 0
        for memory in _built(drafts, now):
            # The order of a thread is that of its seqs, so only a later one can serve.
            same = by_gist[_gist(memory)]
            while same and same[0].seq <= last_seq:
                same.popleft()
            if same:
                kept = same.popleft()
                kept.compacted, kept.message = False, kept.message and memory.message
                results.append((kept, False))
            else:
                if memory.message_id in taken_ids:
                    memory.message_id = None
                taken_ids.add(memory.message_id or "")
                results.append((memory, True))
            last_seq = results[-1][0].seq
        change.save(old)
        return _insert(change, results)


def _built(drafts: Sequence[Draft], now: datetime) -> list[Memory]:
    seqs = transitions.next_seqs(len(drafts))
    return [draft.build(seq, now, []) for draft, seq in zip(drafts, seqs, strict=True)]


def _gist(memory: Memory) -> str:
    return history.gist(threads.as_message(memory))


def _insert(change: Change, results: list[tuple[Memory, bool]]) -> list[tuple[Appended, bool]]:
    transitions.insert(change, [memory for memory, is_new in results if is_new])
    return [(Appended(m.id, m.state, m.created_at), is_new) for m, is_new in results]


@retried
def pop(
    thread_id: str, *, namespace: str | None = None, by: Caller, now: datetime
) -> Memory | None:
    """Erase the last message, and return it."""
    by.require(Role.WRITE)
    by.require_namespace(namespace or by.home)
    turns = threads.turns(thread_id, namespace, by).filter(compacted=False).readable(now)
    if not turns.exists():
        return None
    with changing([namespace or by.home], by=by, now=now) as change:
        seqs = list(turns.order_by("-seq").values_list("seq", flat=True)[:1])
        last = change.take(Memory.objects.filter(seq__in=seqs))
        erasure.erase(change, last, ArchiveReason.DELETED)
    return last[0] if last else None


def delete(
    thread_id: str, *, namespace: str | None = None, hard: bool, by: Caller, now: datetime
) -> int:
    """Archive a thread, or erase it with what the archive has of it. Returns the count."""
    turns = _existing(thread_id, namespace, by)
    if hard:
        return lifecycle.erase_all(turns, ArchiveReason.DELETED, by=by, now=now)
    step = partial(transitions.archive, reason=ArchiveReason.DELETED, recorded_as=WITH_ITS_THREAD)
    return lifecycle.in_batches(turns, step, by=by, now=now)


def restore(thread_id: str, *, namespace: str | None = None, by: Caller, now: datetime) -> int:
    """Undo `delete`. A turn that was removed on its own stays out, however often this is called.

    A thread that left wholly in another way, such as a prune, gets back the turns that went last.
    """
    turns = _existing(thread_id, namespace, by)
    archived = turns.filter(state=State.ARCHIVED)
    leaving = Event.objects.filter(memory_id=OuterRef("id"), at=OuterRef("archived_at"))
    # An import may have put words of its own in front.
    wanted = archived.filter(Exists(leaving.filter(reason__endswith=WITH_ITS_THREAD)))
    if not wanted.exists() and not turns.exclude(state=State.ARCHIVED).exists():
        swept = archived.exclude(archive_reason=ArchiveReason.DELETED)
        wanted = swept.filter(archived_at=swept.aggregate(at=Max("archived_at"))["at"])
    return lifecycle.restore_all(wanted, by=by, now=now)


def _existing(thread_id: str, namespace: str | None, by: Caller) -> MemoryQuerySet:
    by.require(Role.WRITE)
    by.require_namespace(namespace or by.home)
    turns = threads.turns(thread_id, namespace, by)
    # Up to today's last message, so that one which is appended meanwhile stays.
    if (last := turns.order_by("-seq").values_list("seq", flat=True).first()) is None:
        raise NotFound(f"thread_id: there is no such thread in '{namespace or by.home}'.")
    return turns.filter(seq__lte=last)
